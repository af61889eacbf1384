"""Makes a record from DataFrames, with no folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study import __version__
from study.errors import InputError, one_of
from study.record.attachments import Attachments, examples_of, labels_of
from study.record.batches import trials_of
from study.record.info import ANY_TASK, MethodFacts, StudyInfo
from study.record.record import CHECKPOINT_COLUMNS, PerExample, Progress, Record, score_table
from study.record.splits import ID_TEST, TRAIN, VAL, WHOLE, Split
from study.settings.schema import Entry, StudyFile


def record_from_frames(
    checkpoints: pd.DataFrame,
    scores: Mapping[str, pd.Series | pd.DataFrame],
    outcomes: Mapping[str, pd.DataFrame] | None = None,
    baseline: str | None = None,
    splits: Mapping[str, Split] | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> Record:
    """Make the record of runs that are known only as tables.

    `checkpoints` has the columns `method`, `seed`, `trial` and `epoch`. Any others are parameters.
    `scores` has the same rows for each split: a Series, or a DataFrame with a column for each
    measure. Every split but `train` and `val` is sealed. `outcomes` has the same rows for sealed
    splits, and a column for each example, with the points that it earned. `groups` gives those
    columns' groups, and `splits` describes any split whose scores are not plain percentages.
    """
    checkpoints = checkpoints.astype({"method": "str", "trial": "str"})
    table = checkpoints[["method", "seed", "trial", "epoch"]].assign(
        given_name=checkpoints["trial"],
        strength=checkpoints.get("strength", np.nan),
        params=_params_of(checkpoints),
    )
    trials = trials_of(table)
    if len({trial.trial for trial in trials}) < len(trials):
        raise InputError("Each trial needs a name of its own, also across methods and seeds.")

    columns = {}
    for split, values in scores.items():
        by_measure = values.to_frame(WHOLE) if isinstance(values, pd.Series) else values
        for measure in by_measure.columns:
            columns[split, measure] = by_measure[measure]

    described = splits_named(scores) | dict(splits or {})
    info = describe_runs("tables", table, described, baseline)
    return Record(
        info=info,
        progress=Progress(planned=len(trials), ended=len(trials), finished=True),
        trials={trial.trial: trial for trial in trials},
        checkpoints=table.reindex(columns=CHECKPOINT_COLUMNS),
        scores=score_table(columns, table.index),
        outcomes=_per_example(table, outcomes) if outcomes else None,
        attachments=_examples(outcomes or {}, groups or {}),
    )


def splits_named(names: Iterable[str]) -> dict[str, Split]:
    """Describe splits of which only the names are known. Without an id_test, val stands in."""
    given = list(names)
    splits = {name: Split(sealed=False) for name in (TRAIN, VAL) if name in given}
    splits[ID_TEST] = Split(sealed=True) if ID_TEST in given else Split(sealed=False, same_as=VAL)
    for name in given:
        splits.setdefault(name, Split(sealed=True))
    return splits


def describe_runs(
    name: str, checkpoints: pd.DataFrame, splits: dict[str, Split], baseline: str | None
) -> StudyInfo:
    """Return what is known of a study that we did not see trained. It has no id yet."""
    methods = list(checkpoints["method"].unique())
    if baseline is not None:
        one_of("method", baseline, methods)
    settings = StudyFile(
        name=name,
        methods=dict.fromkeys(methods, Entry()),
        seeds=sorted(checkpoints["seed"].unique().tolist()),
        sampler="random",  # Nothing says that one trial depended on another.
        tolerance=1.0 if VAL not in splits or splits[VAL].is_percentage else 0.0,
    )
    return StudyInfo(
        id="",
        version=__version__,
        task=ANY_TASK,
        settings=settings.model_dump(mode="json"),
        splits=splits,
        methods={method: MethodFacts(name=method) for method in methods},
        data_name="imported scores",
        baseline=baseline,
        is_known_blind=False,
        has_open_logs=False,
        has_weights=False,
    )


def _params_of(checkpoints: pd.DataFrame) -> list[str]:
    parameters = checkpoints.drop(columns=["method", "seed", "trial", "epoch"])
    rows = parameters.to_dict("records") or [{}] * len(checkpoints)
    return [json.dumps({name: row[name] for name in row if pd.notna(row[name])}) for row in rows]


def _per_example(checkpoints: pd.DataFrame, values: Mapping[str, pd.DataFrame]) -> PerExample:
    keys = zip(checkpoints["trial"], checkpoints["epoch"], strict=True)
    rows = dict(zip(keys, checkpoints.index, strict=True))

    def read(trial: str, epoch: int, split: str) -> NDArray[Any]:
        return np.asarray(values[split].loc[rows[trial, epoch]], np.float32)

    return read


def _examples(
    outcomes: Mapping[str, pd.DataFrame], groups: Mapping[str, Sequence[str]]
) -> Attachments:
    """List each split's examples. Each is a cluster of its own."""
    tables = {}
    for split, values in outcomes.items():
        ids = values.columns
        tables[examples_of(split)] = pd.DataFrame({"id": ids, "cluster": ids, "asked": True})
        labels = {"row": range(len(ids)), "group": groups.get(split, WHOLE)}
        tables[labels_of(split)] = pd.DataFrame(labels)
    return Attachments({name: table.copy for name, table in tables.items()})
