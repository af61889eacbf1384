"""Turns the facts of the two roots into a `Record`."""

import json
from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import DamagedError, InputError, one_of
from study.places.address import map_at
from study.record.attachments import (
    VOCABULARY,
    Attachment,
    Attachments,
    decode_attachment,
    examples_of,
    labels_of,
)
from study.record.batches import (
    LOST_BATCH,
    column_of,
    ids_in,
    read_batches,
    read_trials,
    scores_in,
)
from study.record.blobs import Blob, decode_table
from study.record.facts import Scored
from study.record.info import Batch
from study.record.labelled import OUTPUTS, labels_in, split_of
from study.record.open_root import OpenRoot
from study.record.outputs import Output, outputs_in
from study.record.record import (
    CHECKPOINT_COLUMNS,
    LOGGED,
    PerExample,
    Progress,
    Record,
    score_table,
)
from study.record.root import Root
from study.record.runs import Run
from study.record.sighted_root import SightedRoot, decode_outcomes
from study.record.splits import Scores
from study.record.trials import TrialFacts

_TYPES = {"trial": "str", "epoch": int, "params": "str", "compute": "str"}
_READ_AT_ONCE = 64
_BATCHES_KEPT = 8
_NUMBERS = ["strength", "seconds", "finished_at", "loss"]


def read_record(root: OpenRoot, sighted: SightedRoot, linked: Record | None) -> Record:
    trials = [*(run.facts for run in root.trials), *read_trials(root)]
    scored = sighted.scored_with(root.info.seal)

    parts = [_table_of_runs(root.trials)]
    has_lost_scores = False
    for batch, table in zip(root.info.batches, read_batches(root), strict=True):
        try:
            table = table.join(_given_sealed_scores(batch, sighted))
        except DamagedError:
            # Without its whole sighted root, a study only reads as if it had not been scored.
            has_lost_scores = sighted.store.path.exists()
        parts.append(table.assign(id=ids_in(table) or None))
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    table = table.join(_table_of_scored(table["id"], scored))

    logged = [name for name in table.columns if name.startswith(LOGGED)]
    checkpoints = table.reindex(columns=[*CHECKPOINT_COLUMNS, "id", "loss", *logged])
    checkpoints = checkpoints.astype(_TYPES | dict.fromkeys([*_NUMBERS, *logged], float))
    attachments = Attachments(_readers(root) | _readers(sighted))
    has_predictions = VOCABULARY in attachments or root.info.details.get(OUTPUTS) == "predictions"
    return Record(
        info=root.info,
        progress=_progress(root, trials, has_lost_scores),
        trials={trial.trial: trial for trial in trials},
        checkpoints=checkpoints,
        scores=score_table(scores_in(table), table.index),
        outcomes=_outcomes(root, sighted, checkpoints, scored),
        predictions=_predictions(root) if has_predictions else None,
        attachments=attachments,
        linked=linked,
    )


def _table_of_runs(runs: list[Run]) -> pd.DataFrame:
    rows = []
    for run in runs:
        params = json.dumps(run.start.params)
        for checkpoint in run.checkpoints:
            row = {
                "trial": run.start.trial,
                "epoch": checkpoint.epoch,
                "id": run.id_of(checkpoint),
                "strength": run.start.params.get("strength"),
                "params": params,
                "seconds": checkpoint.seconds,
                "finished_at": checkpoint.finished_at,
                "compute": json.dumps(checkpoint.compute) if checkpoint.compute else None,
                "loss": checkpoint.loss,
            }
            for name, value in checkpoint.logged.items():
                row[LOGGED + name] = value
            rows.append(row | _as_columns(checkpoint.scores))
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["id"])


def _given_sealed_scores(batch: Batch, sighted: SightedRoot) -> pd.DataFrame:
    if batch.sealed_scores is None:
        return pd.DataFrame()
    return decode_table(sighted.read(batch.sealed_scores, LOST_BATCH))


def _table_of_scored(ids: pd.Series, scored: Mapping[str, Scored]) -> pd.DataFrame:
    rows = {
        row: _as_columns(scored[checkpoint].scores)
        for row, checkpoint in ids.dropna().items()
        if checkpoint in scored
    }
    return pd.DataFrame(list(rows.values()), index=list(rows))


def _as_columns(scores: Scores) -> dict[str, float]:
    return {
        column_of(split, measure): value
        for split, measures in scores.items()
        for measure, value in measures.items()
    }


def _progress(root: OpenRoot, trials: list[TrialFacts], has_lost_scores: bool) -> Progress:
    runs = root.runs.values()
    finish = root.finish
    has_lost_trials = finish is not None and finish.trials != len(root.trials)
    has_lost_epochs = any(run.lost_epochs() for run in root.trials)
    is_damaged = bool(root.unreadable) or has_lost_trials or has_lost_epochs or has_lost_scores
    ended = sum(trial.state != "running" for trial in trials)
    finished = finish is not None and ended == len(trials) and not is_damaged
    redoing = root.redoing
    standing = root.folder.standing()
    halt = root.halt
    stopped_by = halt.by if halt else "crash" if standing == "died" else None
    return Progress(
        planned=len(trials) if finished else max(root.info.planned_trials, len(trials)),
        ended=ended,
        finished=finished,
        is_running=standing == "running",
        stopped_by=None if finished or standing == "running" else stopped_by,
        budgets=halt.budgets if halt else {},
        failures={run.start.trial: run.error or "" for run in runs if run.state == "failed"},
        redoing=redoing.names if redoing and redoing.id not in root.info.redos else (),
        is_damaged=is_damaged,
    )


def _readers(root: Root) -> dict[str, Callable[[], Attachment]]:
    def read(blob: Blob) -> Attachment:
        return decode_attachment(root.read(blob), blob.name)

    return {name: partial(read, blob) for name, blob in root.attached.items()}


def _outcomes(
    root: OpenRoot, sighted: SightedRoot, checkpoints: pd.DataFrame, scored: Mapping[str, Scored]
) -> PerExample | None:
    """Return the way to each example's outcome, unless a scored checkpoint lacks them."""
    ids = checkpoints.dropna(subset="id").set_index(["trial", "epoch"])["id"]
    blobs = {key: scored[name].outcomes for key, name in ids.items() if name in scored}
    tests = {split for name in ids if name in scored for split in scored[name].scores}
    whole_splits = [name for name, split in root.info.splits.items() if not split.parent]
    has_examples = all(
        examples_of(split) in root.attached and labels_of(split) in sighted.attached
        for split in tests.intersection(whole_splits)
    )
    if not (blobs and all(blobs.values()) and has_examples):
        return None

    # An audit reads a method's checkpoints in turn, so of a bucket those are fetched in batches.
    in_order = [blob for _, blob in sorted(blobs.items()) if blob]
    size = 1 if isinstance(sighted.store.path, Path) else _READ_AT_ONCE
    places = {blob: divmod(place, size) for place, blob in enumerate(in_order)}

    @lru_cache(maxsize=_BATCHES_KEPT)
    def batch(number: int) -> list[bytes]:
        wanted = in_order[number * size : (number + 1) * size]
        return list(map_at(sighted.store.path, sighted.read, wanted))

    def outcomes(trial: str, epoch: int, split: str) -> NDArray[Any]:
        blob = blobs.get((trial, epoch))
        if blob is None:
            problem = f"has no sealed scores for {trial}, epoch {epoch}"
            raise DamagedError(sighted.store.path, problem, sighted.sync_remedy)
        number, place = places[blob]
        return decode_outcomes(batch(number)[place])[split]

    return outcomes


def _predictions(root: OpenRoot) -> PerExample:
    @cache
    def outputs() -> dict[tuple[str, int], Output]:
        return {(output.trial, output.epoch): output for output in outputs_in(root)}

    def predictions(trial: str, epoch: int, split: str) -> NDArray[Any]:
        if (trial, epoch) not in outputs():
            raise InputError(f"{trial} has no predictions for epoch {epoch}.")
        by_split = outputs()[trial, epoch].read(root)
        labelled = labels_in(
            by_split, one_of("predicted split", split, set(map(split_of, by_split)))
        )
        return by_split[split] if labelled is None else np.array(labelled[1], object)[labelled[0]]

    return predictions
