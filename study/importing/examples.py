"""Reads each checkpoint's files of results, for any task: outcomes, or predictions of labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of
from study.files.layouts import VALUE
from study.files.records import Kind, Records, Role, read_records
from study.importing import cells, names, units
from study.importing.account import Account
from study.importing.request import EVERY_SPLIT, NEEDED_SPLITS, USUAL_SPLITS, Request
from study.importing.runs import Files
from study.record.attachments import VOCABULARY
from study.record.blobs import Arrays
from study.record.info import StudyInfo
from study.record.splits import VAL, WHOLE, Split
from study.record.stored import StoredStudy
from study.scoring import labels
from study.scoring.examples import ExampleScorer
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
            ["prediction pred predicted predicted_label y_pred", "output answer", VALUE],
            required=True,
            hint="If it holds each example's score, say --column outcome=NAME.",
        ),
    },
    wrappers=("samples", "results"),
    allows_nan=True,
)
ROLES = {*OUTCOMES.roles, *PREDICTIONS.roles, *labels.LABELS.roles}

_TRUTHS = {"true": 1.0, "false": 0.0}


class ExampleReader:
    """The first checkpoint settles which examples count, and every other must have the same."""

    def __init__(self, request: Request, earlier: StoredStudy | None, account: Account) -> None:
        self._request = request
        self._earlier = earlier
        self._account = account
        self._columns = request.columns_in_files
        self._labelled: dict[str, pd.DataFrame] = {}
        if request.labels:
            by_split = labels.read_labels(request.labels, self._columns)
            names_of = self._split_names(list(by_split))
            self._labelled = {names_of[name]: table for name, table in by_split.items()}

        has_labels = any("label" in table for table in self._labelled.values())
        self._takes_predictions = has_labels and not self._columns.get("outcome")
        self._places: dict[str, int] = {}  # Of each prediction in the vocabulary.
        if earlier and VOCABULARY in earlier.root.attached:
            texts = earlier.record().attachments.value(VOCABULARY, list[str]) or []
            self._places = {text: place for place, text in enumerate(texts)}

        self._examples: dict[str, pd.DataFrame] = {}
        self._ranges: dict[str, list[float]] = {}  # Of each split's outcomes.
        self._column_name = ""
        self._last_ids: dict[str, tuple[list[Any], NDArray[np.object_]]] = {}
        self._splits: dict[str, Split] = {}

    def read(self, files: Files) -> Arrays:
        parts: dict[str, list[pd.DataFrame]] = {}
        for column_split, paths in files.items():
            for path in paths:
                for split, table in self._read_file(path, column_split):
                    parts.setdefault(split, []).append(table)
        for split in dict.fromkeys([*NEEDED_SPLITS, *self._examples]):
            if split not in parts:
                raise InputError(f"it has no result on {split}, which every checkpoint needs.")

        tables = {split: _once_each(pd.concat(own), split) for split, own in parts.items()}
        if not self._examples:
            self._examples = {split: self._listed(split, table) for split, table in tables.items()}
        return {split: self._in_order(split, table) for split, table in tables.items()}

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

    def scorer(self) -> ExampleScorer:
        vocabulary = list(self._places) if self._takes_predictions else None
        scorer = ExampleScorer(self._examples, self._splits, vocabulary)
        if self._earlier and not self._is_as_before(self._earlier, scorer):
            raise InputError(
                f"{self._request.out} was imported with other examples, labels or groups. Give the "
                "same --labels, or import these runs into another folder."
            )
        return scorer

    def describe(self, info: StudyInfo) -> StudyInfo:
        kind = "predictions" if self._takes_predictions else "results for each example"
        return info.replace(data_name=f"imported {kind}")

    def attach(self, stored: StoredStudy) -> None:
        if self._takes_predictions:  # It only grows, so the earlier runs read the same with it.
            stored.root.attach(VOCABULARY, list(self._places))
        attach_missing(stored.root, self.scorer().open_attachments())

    def _read_file(self, path: Path, column_split: str) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield each split's rows: the example's `id`, its `value`, and perhaps its description."""
        kind = PREDICTIONS if self._takes_predictions else OUTCOMES
        if self._labelled:  # The labels say what group an example is in.
            roles = {role: kind.roles[role] for role in kind.roles.keys() - {"group", "cluster"}}
            kind = replace(kind, roles=roles)
        chosen = {role: name for role, name in self._columns.items() if role != "split"}
        records = read_records(path, kind, chosen if column_split else self._columns)

        if self._examples or self._labelled:
            table = pd.DataFrame({"id": self._ids_of(records, column_split)}, dtype=object)
        else:
            table = labels.examples_in(records)
        table["value"] = (
            self._codes_of(records) if self._takes_predictions else self._outcomes(records)
        )

        if column_split != EVERY_SPLIT:
            yield column_split, table
        elif "split" in records.columns:
            given = pd.Series(labels.texts_of(records, "split"))
            yield from table.groupby(given.map(self._split_names(list(given.unique()))), sort=False)
        else:
            yield from table.groupby(self._splits_by_id(records, table["id"]), sort=False)

    def _ids_of(self, records: Records, column_split: str) -> NDArray[np.object_]:
        # A run's checkpoints usually list the examples in one order, so the last result is kept.
        cells = records.columns["id"]
        if column_split not in self._last_ids or self._last_ids[column_split][0] != cells:
            self._last_ids[column_split] = cells, labels.texts_of(records, "id")
        return self._last_ids[column_split][1]

    def _codes_of(self, records: Records) -> NDArray[np.int64]:
        self._column_name = records.names["prediction"]
        predictions = labels.texts_of(records, "prediction", labels.label_text, may_be_empty=True)
        codes, texts = pd.factorize(predictions)
        if list(texts) == [""]:
            raise InputError(f"{records.path}: all {len(records):,} predictions are empty.")
        places = [self._places.setdefault(text, len(self._places)) for text in texts]
        return np.asarray(np.array(places)[codes])

    def _outcomes(self, records: Records) -> NDArray[np.float64]:
        self._column_name = records.names["outcome"]
        column = pd.Series(records.columns["outcome"], dtype=object)
        if not set(map(type, column)) <= {int, float, bool}:
            texts = pd.Series(labels.texts_of(records, "outcome", labels.label_text), dtype=object)
            column = texts.map(lambda text: _TRUTHS.get(text, text)).astype(object)
            column = cells.read_numbers(column, cells.decimal_mark([column], [])).values
        outcomes: NDArray[np.float64] = column.to_numpy(float)
        for row in np.flatnonzero(~np.isfinite(outcomes))[:1].tolist():
            cell = str(records.columns["outcome"][row])[:40]
            raise InputError(
                f"{records.place(row)}: its {self._column_name} is {cell!r}, not a number."
            )
        return outcomes

    def _splits_by_id(self, records: Records, ids: pd.Series) -> pd.Series:
        known = {split: table["id"] for split, table in self._labelled.items()}
        every_id = pd.concat(known).droplevel(1) if known else pd.Series()
        if not known or every_id.duplicated().any():
            raise InputError(
                f"{records.path} does not say which split each example is in. Give it a column "
                "`split`, or give each split's files a column, such as `predictions_val`."
            )
        splits = ids.map(pd.Series(every_id.index, every_id.to_numpy()))
        if splits.isna().any():
            raise self._unknown(ids[splits.isna()], "any split")
        return splits

    def _split_names(self, given: list[str]) -> dict[str, str]:
        """Return our name for each of a file's splits: as chosen, as it is, or as it suggests."""
        chosen = {name: split for (split, _), name in self._request.scores.items()}
        found = {name: chosen.get(name, name) for name in given}
        for name, split in found.items():
            suggested = names.split_in(name)
            rivals = [other for other in given if names.split_in(other) == suggested]
            if suggested and rivals == [name] and name not in chosen:
                found[name] = split = split if suggested in found.values() else suggested
            if not re.fullmatch("[a-z][a-z0-9_]*", split):
                raise InputError(
                    f"The split '{name[:40]}' needs a name such as {some_of(USUAL_SPLITS)}. "
                    f"Say --column 'ood_test={name[:40]}'."
                )
            if split != name:
                self._account.roles[f"split {split}"] = name
        return found

    def _listed(self, split: str, results: pd.DataFrame) -> pd.DataFrame:
        """Return the examples that a split's first results are for, in the order of their ids."""
        examples = results.drop(columns="value")
        if self._labelled:
            if split not in self._labelled:
                raise InputError(
                    f"{self._request.labels} has no split {split}; it has "
                    f"{some_of(self._labelled)}. Say which it is with --column {split}=NAME."
                )
            labelled = self._labelled[split]
            is_known = results["id"].isin(labelled["id"])
            if not is_known.all():
                raise self._unknown(results["id"][~is_known], split)
            examples = labelled[labelled["id"].isin(results["id"])]
            if len(examples) < len(labelled):
                self._account.notes.append(
                    f"The runs have results for {len(examples):,} of the {len(labelled):,} "
                    f"examples of {split}, and are scored on those."
                )
        return examples.sort_values("id").reset_index(drop=True)

    def _in_order(self, split: str, results: pd.DataFrame) -> NDArray[Any]:
        known = self._examples[split]["id"] if split in self._examples else pd.Series(dtype="str")
        ids = pd.Index(results["id"], dtype=object)
        rows = ids.get_indexer(known.to_numpy(object))
        if len(ids) != len(known) or (rows < 0).any():
            example = ids.symmetric_difference(pd.Index(known, dtype=object))[0]
            raise InputError(
                f"it has {len(ids):,} examples of {split} and the checkpoints before it "
                f"{len(known):,}; only one side has example {example}. Scores on different "
                "examples cannot be compared, so give every checkpoint the same ones."
            )
        values: NDArray[Any] = results["value"].to_numpy()[rows]
        if self._takes_predictions:
            return values.astype(np.min_scalar_type(len(self._places)))
        self._ranges.setdefault(split, []).extend([float(values.min()), float(values.max())])
        return values

    def _unknown(self, ids: pd.Series, split: str) -> InputError:
        return InputError(
            f"{self._request.labels} has no example {some_of(list(ids))} in {split}. Give the "
            "labels of the examples that were predicted."
        )

    def _describe(self, split: str) -> Split:
        examples = self._examples[split]
        groups = int(examples["group"].nunique())
        seen = units.Observed("accuracy", 0, 100, groups=groups)
        if not self._takes_predictions:
            ends = self._ranges[split]
            seen = units.Observed(self._column_name, min(ends), max(ends), groups=groups)
        described = units.describe_split(split, seen, self._request, self._account)
        highest = 1 if described.given_as_shares else 100
        is_outside = seen.lowest < 0 or seen.highest > highest
        if described.is_percentage and is_outside and not self._takes_predictions:
            self._account.problems.append(
                f"The outcomes on {split} should lie between 0 and {highest}, and run from "
                f"{seen.lowest:g} to {seen.highest:g}."
            )
        effective_size = 0.0
        if described.is_percentage and not described.sealed:
            effective_size = _effective_size(examples, described)
        return msgspec.structs.replace(described, size=len(examples), effective_size=effective_size)

    def _check_predictions(self) -> None:
        problems = self._account.problems
        if self._request.lower_is_better:
            problems.append("Predictions are scored by their accuracy, where higher is better.")
        on_val = self._examples[VAL]["label"].unique()
        if self._places.keys().isdisjoint(on_val):
            problems.append(
                f"No prediction is one of val's labels. The predictions are such as "
                f"{some_of(self._places)}, and the labels {some_of(list(on_val))}. Give each "
                "example's predicted label, and not its logit or probability."
            )

    def _is_as_before(self, earlier: StoredStudy, scorer: ExampleScorer) -> bool:
        record = earlier.record()
        before = record.examples(VAL).drop(columns="asked").to_dict("list")
        is_same_kind = (VOCABULARY in record.attachments) == self._takes_predictions
        has_same_val = before == self._examples[VAL].to_dict("list")
        return is_same_kind and has_same_val and earlier.info.seal == scorer.seal


def _once_each(results: pd.DataFrame, split: str) -> pd.DataFrame:
    """Drop repeats, which evaluation on several processes makes, and refuse contradictions."""
    if results["id"].is_unique:
        return results
    results = results.drop_duplicates(["id", "value"])
    repeated = results["id"][results["id"].duplicated()]
    if len(repeated):
        raise InputError(
            f"example {repeated.iloc[0]} of {split} has two different results. Keep one, or name a "
            "column that tells the examples apart with --column id=NAME."
        )
    return results


def _effective_size(examples: pd.DataFrame, split: Split) -> float:
    """Return how many independent examples a split's score is worth, at the least."""
    groups = examples["group"] if split.aggregate != "mean" else pd.Series(WHOLE, examples.index)
    sizes = examples.groupby([groups, examples["cluster"]]).size()
    by_group = sizes.groupby(level=0).sum() ** 2 / (sizes**2).groupby(level=0).sum()
    return float(by_group.min() * (len(by_group) if split.aggregate == "group_mean" else 1))
