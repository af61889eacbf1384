"""Checks that a record's scores are those that its predictions earn. Nothing here writes."""

from collections.abc import Callable, Iterator

import pandas as pd

from study.errors import DamagedError
from study.record.blobs import Arrays
from study.record.outputs import outputs_in
from study.record.record import Record
from study.record.splits import WHOLE, Scores, score_name
from study.record.stored import StoredStudy
from study.scoring.scorer import Scorer
from study.scoring.scoring import OUTCOME_ROUNDING, agrees, first_difference, has_sealed_split


def wrong_open_scores(
    stored: StoredStudy, record: Record, score_open: Callable[[Arrays], Scores]
) -> Iterator[DamagedError]:
    """Yield each checkpoint whose open scores are not what `score_open` finds."""
    keys = pd.MultiIndex.from_frame(record.checkpoints[["trial", "epoch"]])
    on_record = record.scores.set_axis(keys)
    for output in outputs_in(stored.root):
        scores: Scores = {}
        for (split, measure), value in on_record.loc[output.trial, output.epoch].items():
            scores.setdefault(split, {})[measure] = value
        name = first_difference(scores, score_open(output.read(stored.root)))
        if name:
            problem = f"does not earn the {name} of {output.trial}, epoch {output.epoch}"
            yield DamagedError(stored.folder.path / output.blob.name, problem, output.remedy)


def wrong_sealed_scores(stored: StoredStudy, scorer: Scorer) -> Iterator[DamagedError]:
    """Yield each checkpoint whose sealed scores or outcomes are not what the scorer finds."""
    scored = stored.sighted.scored_with(stored.info.seal)
    for output in outputs_in(stored.root):
        fact = scored.get(output.checkpoint)
        predictions = output.read(stored.root)
        if not (fact and has_sealed_split(predictions, stored.info)):
            continue
        if not agrees(fact, *scorer.score(predictions), stored.sighted):
            yield _wrong(stored, output.trial, output.epoch)


def outcomes_that_miss_their_scores(stored: StoredStudy, record: Record) -> Iterator[DamagedError]:
    """Yield each checkpoint whose outcomes do not add up to its scores. This needs no labels."""
    if record.outcomes is None:
        return
    for split in record.test_sets:
        if record.info.splits[split].parent:
            continue
        scored = record.candidates.dropna(subset=score_name(split, WHOLE))
        if scored.empty:
            continue
        groups = record.examples(split)["group"]
        described = record.info.splits[split]
        for trial, epoch, score in scored[["trial", "epoch", score_name(split)]].to_numpy():
            outcomes = pd.Series(record.outcomes(trial, epoch, split)[groups.index], dtype=float)
            found = outcomes.mean()
            if described.aggregate != "mean":
                found = described.over_groups(outcomes.groupby(groups.to_numpy()).mean().to_numpy())
            rounding = OUTCOME_ROUNDING if described.is_percentage else 1e-6 * outcomes.abs().max()
            if abs(found - score) > rounding:
                yield _wrong(stored, trial, epoch)


def _wrong(stored: StoredStudy, trial: str, epoch: int) -> DamagedError:
    problem = f"has wrong scores for {trial}, epoch {epoch}"
    return DamagedError(stored.folder.sighted, problem, stored.folder.sync_remedy)
