"""Reads each checkpoint's files of results, for any task: outcomes, or predictions of labels."""

import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of
from study.files.receiving import VALUE
from study.files.records import Kind, Records, Role, read_records
from study.files.text import label_text
from study.importing import cells, units
from study.importing.account import Account
from study.importing.matching import Matcher
from study.importing.request import EVERY_SPLIT, Request
from study.importing.runs import Files
from study.record.blobs import Arrays
from study.record.info import StudyInfo
from study.record.labelled import OUTPUTS, OutputKind, encode_labels
from study.record.splits import VAL, Split
from study.record.stored import StoredStudy
from study.scoring import labels
from study.scoring.examples import ExampleScorer, effective_size
from study.scoring.scoring import attach_missing

_OUTCOME_HINT = (
    "If it holds predictions, give --labels with the right ones, or --data with their data set."
)
OUTCOMES = Kind(
    "results",
    {
        "id": labels.ID,
        **labels.DESCRIBING_ROLES,
        "outcome": Role(["outcome", "correct is_correct"], required=True, hint=_OUTCOME_HINT),
    },
    wrappers=("samples", "outcomes"),
    allows_nan=True,
)
PREDICTIONS = Kind(
    "predictions",
    {
        "id": labels.ID,
        "split": labels.DESCRIBING_ROLES["split"],
        "prediction": Role(
            ["prediction pred predicted predicted_label y_pred", "output", VALUE],
            required=True,
            hint="If it holds each example's score, say --column outcome=NAME.",
        ),
    },
    wrappers=("samples", "results"),
    allows_nan=True,
)
ROLES = {*OUTCOMES.roles, *PREDICTIONS.roles, *labels.LABELS.roles}

_VALUE = re.compile(r"true|false|-?[\d.]+(e-?\d+)?")
_TRUTHS = {"true": 1.0, "false": 0.0}


class ExampleReader:
    """The `ResultReader` for runs that have no data set of ours."""

    def __init__(self, request: Request, earlier: StoredStudy | None, account: Account) -> None:
        self._request = request
        self._earlier = earlier
        self._account = account
        self._matcher = Matcher(request, account)

        has_labels = any("label" in table for table in self._matcher.labelled.values())
        self._takes_predictions = has_labels and not request.column("outcome")
        self._places: dict[str, int] = {}  # Of each prediction in the vocabulary.
        self._ranges: dict[str, list[tuple[float, float]]] = {}  # Of each checkpoint's values.
        self._column_name = ""
        self._splits: dict[str, Split] = {}

    @property
    def _examples(self) -> dict[str, pd.DataFrame]:
        return self._matcher.examples

    def read(self, files: Files) -> Arrays:
        read = [
            (split, self._records_in(path, split))
            for split, paths in files.items()
            for path in paths
        ]
        values_in = self._places_in if self._takes_predictions else self._outcomes_in
        values = np.concatenate([values_in(records) for _, records in read])
        by_split = self._matcher.by_split(read, values)
        for split, own in by_split.items():
            self._ranges.setdefault(split, []).append((float(own.min()), float(own.max())))
        if not self._takes_predictions:
            return by_split

        self._require_labels(by_split[VAL])
        texts = list(self._places)
        encoded = [encode_labels(split, places, texts) for split, places in by_split.items()]
        return {name: array for arrays in encoded for name, array in arrays.items()}

    def splits(self) -> dict[str, Split]:
        """Describe the splits, once every checkpoint has been read."""
        account = self._account
        account.roles["prediction" if self._takes_predictions else "outcome"] = self._column_name
        self._splits = {split: self._describe(split) for split in self._examples}
        units.require_groups_for_metric(list(self._splits.values()), self._request, account)
        account.problems += self._request.unknown_splits(self._splits)
        if self._request.sizes:
            account.problems.append("--test-size is for scores alone. These runs have each result.")
        if self._takes_predictions:
            self._check_predictions()
        return self._splits

    @cached_property
    def _scorer(self) -> ExampleScorer:
        return ExampleScorer(self._examples, self._splits)

    @property
    def _kind(self) -> OutputKind:
        return "predictions" if self._takes_predictions else "outcomes"

    def scorer(self) -> ExampleScorer:
        scorer = self._scorer
        if self._earlier and not self._is_as_before(self._earlier, scorer):
            raise InputError(
                f"{self._request.out} was imported with other examples, labels or groups. Give the "
                "same --labels, or import these runs into another folder."
            )
        return scorer

    def describe(self, info: StudyInfo) -> StudyInfo:
        return info.replace(data_name=f"imported {self._kind}", details={OUTPUTS: self._kind})

    def attach(self, stored: StoredStudy) -> None:
        attach_missing(stored.root, self._scorer.open_attachments())

    def _records_in(self, path: Path, column_split: str) -> Records:
        kind = PREDICTIONS if self._takes_predictions else OUTCOMES
        unused = ["split"] if column_split != EVERY_SPLIT else []
        if self._matcher.labelled:  # The labels say what group an example is in.
            unused += ["group", "cluster"]
        roles = {name: role for name, role in kind.roles.items() if name not in unused}
        return read_records(path, replace(kind, roles=roles), self._request.columns_in_files)

    def _places_in(self, records: Records) -> NDArray[Any]:
        """Return each prediction's place in the vocabulary."""
        self._column_name = records.names["prediction"]
        codes, texts = labels.coded(records, "prediction", label_text, may_be_empty=True)
        if not any(texts):
            raise InputError(f"{records.path}: all {len(records):,} predictions are empty.")
        places = [self._places.setdefault(text, len(self._places)) for text in texts]
        return np.asarray(np.array(places)[codes])

    def _outcomes_in(self, records: Records) -> NDArray[Any]:
        self._column_name = records.names["outcome"]
        column = pd.Series(records.columns["outcome"], dtype=object)
        if not set(map(type, column)) <= {int, float, bool}:
            texts = pd.Series(labels.texts_of(records, "outcome", label_text), dtype=object)
            column = texts.map(lambda text: _TRUTHS.get(text, text)).astype(object)
            column = cells.read_numbers(column, cells.decimal_mark([column], [])).values
        outcomes: NDArray[np.float64] = column.to_numpy(float)
        for row in np.flatnonzero(~np.isfinite(outcomes))[:1].tolist():
            cell = str(records.columns["outcome"][row])[:40]
            raise InputError(
                f"{records.place(row)}: its {self._column_name} is {cell!r}, not a number."
            )
        return outcomes

    def _describe(self, split: str) -> Split:
        examples = self._examples[split]
        groups = int(examples["group"].nunique())
        seen = units.Observed("accuracy", 0, 100, groups=groups)
        if not self._takes_predictions:
            lowest, highest_values = zip(*self._ranges[split], strict=True)
            seen = units.Observed(
                self._column_name, min(lowest), max(highest_values), groups=groups
            )
        described = units.describe_split(split, seen, self._request, self._account)
        highest = 1 if described.given_as_shares else 100
        is_outside = seen.lowest < 0 or seen.highest > highest
        if described.is_percentage and is_outside and not self._takes_predictions:
            self._account.problems.append(
                f"The outcomes on {split} should lie between 0 and {highest}, and run from "
                f"{seen.lowest:g} to {seen.highest:g}."
            )
        has_shares = any(0 < high <= 1 for _, high in self._ranges[split])
        is_in_percent = described.is_percentage and not described.given_as_shares
        if is_in_percent and has_shares and not self._takes_predictions:
            self._account.problems.append(
                f"The units differ: some checkpoints' outcomes on {split} are at most 1, and "
                f"others' reach {seen.highest:g}. Give them all in one unit."
            )
        worth = 0.0
        if described.is_percentage and not described.sealed:
            worth = effective_size(examples, described)
        return msgspec.structs.replace(described, size=len(examples), effective_size=worth)

    @cached_property
    def _val_labels(self) -> list[str]:
        return list(self._examples[VAL]["label"].unique())

    def _require_labels(self, places: NDArray[Any]) -> None:
        """Refuse a checkpoint that gives numbers or truth values, where the labels are others."""
        vocabulary = list(self._places)
        texts = [vocabulary[place] for place in pd.unique(places)]
        are_values = all(_VALUE.fullmatch(text) for text in texts)
        if len(texts) > 1 and are_values and set(texts).isdisjoint(self._val_labels):
            raise InputError(self._no_labels(texts))

    def _check_predictions(self) -> None:
        problems = self._account.problems
        if self._request.lower_is_better:
            problems.append("Predictions are scored by their accuracy, where higher is better.")
        if self._places.keys().isdisjoint(self._val_labels):
            problems.append(self._no_labels(list(self._places)))

    def _no_labels(self, predictions: list[str]) -> str:
        return (
            f"No prediction is one of val's labels. The predictions are {some_of(predictions)}, "
            f"and the labels {some_of(self._val_labels)}. Give each example's predicted label, "
            "and not its logit or probability."
        )

    def _is_as_before(self, earlier: StoredStudy, scorer: ExampleScorer) -> bool:
        record = earlier.record()
        before = record.examples(VAL).drop(columns="asked").to_dict("list")
        is_same_kind = earlier.info.details.get(OUTPUTS) == self._kind
        has_same_val = before == self._examples[VAL].to_dict("list")
        return is_same_kind and has_same_val and earlier.info.seal == scorer.seal
