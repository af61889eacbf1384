"""Matches the rows of a checkpoint's files to the examples of each split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import InputError, some_of
from study.files.records import Records
from study.importing import names
from study.importing.account import Account
from study.importing.request import EVERY_SPLIT, NEEDED_SPLITS, USUAL_SPLITS, Request
from study.record.blobs import Arrays
from study.record.splits import is_split_name
from study.scoring import labels

ResultFile = tuple[str, Records]  # The split that its column is for, and what it holds.


@dataclass(frozen=True)
class _Order:
    """Where each example is among the rows of a checkpoint's files, laid end to end."""

    rows: dict[str, NDArray[np.intp]]  # By split.
    repeats: pd.DataFrame  # The `split`, `id` and `row` of each repeat, and the `first` row.


class Matcher:
    """The first checkpoint settles which examples count, and every other must have the same."""

    def __init__(self, request: Request, account: Account) -> None:
        self.examples: dict[str, pd.DataFrame] = {}  # By split, in the order of their ids.
        self._request = request
        self._account = account
        self.labelled: dict[str, pd.DataFrame] = {}
        if request.labels:
            by_split = labels.read_labels(request.labels, request.columns_in_files)
            ours = self._split_names(list(by_split))
            self.labelled = {ours[name]: table for name, table in by_split.items()}
        self._last: tuple[list[Any], _Order] | None = None

    def by_split(self, files: Sequence[ResultFile], values: NDArray[Any]) -> Arrays:
        """Return each split's values in its examples' order. There is a value for each row."""
        # A run's checkpoints usually list the examples in one order, so the last result is kept.
        listing = [(split, each.columns["id"], each.columns.get("split")) for split, each in files]
        if self._last is None or self._last[0] != listing:
            self._last = listing, self._order_of(files)
        order = self._last[1]

        # Evaluation on several processes repeats a few examples, which is harmless.
        repeats = order.repeats
        for repeat in repeats[values[repeats["row"]] != values[repeats["first"]]].itertuples():
            raise InputError(
                f"example {repeat.id} of {repeat.split} has two different results. Keep one, or "
                "name a column that tells the examples apart with --column id=NAME."
            )
        return {split: values[rows] for split, rows in order.rows.items()}

    def _order_of(self, files: Sequence[ResultFile]) -> _Order:
        table = pd.concat(list(self._tables_of(files)), ignore_index=True)
        table["row"] = table.index
        table["first"] = table.groupby(["split", "id"])["row"].transform("first")
        is_repeat = table["row"] != table["first"]
        by_split = dict(list(table[~is_repeat].groupby("split", sort=False)))
        for split in dict.fromkeys([*NEEDED_SPLITS, *self.examples]):
            if split not in by_split:
                raise InputError(f"it has no result on {split}, which every checkpoint needs.")

        if not self.examples:
            self.examples = {split: self._listed(split, own) for split, own in by_split.items()}
        rows = {split: self._rows_in_order(split, own) for split, own in by_split.items()}
        return _Order(rows, table[is_repeat])

    def _tables_of(self, files: Sequence[ResultFile]) -> Iterator[pd.DataFrame]:
        for column_split, records in files:
            table = labels.examples_in(records)
            if column_split != EVERY_SPLIT:
                yield table.assign(split=column_split)
            elif "split" in records.columns:
                given = pd.Series(labels.texts_of(records, "split"))
                yield table.assign(split=given.map(self._split_names(list(given.unique()))))
            else:
                yield table.assign(split=self._splits_by_id(records, table["id"]))

    def _splits_by_id(self, records: Records, ids: pd.Series) -> pd.Series:
        known = {split: table["id"] for split, table in self.labelled.items()}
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
        """Return our name for each of a file's splits: as chosen, as it suggests, or as it is."""
        chosen = {name: split for (split, _), name in self._request.scores.items()}
        suggested = [names.split_in(name) for name in given]
        taken = {chosen.get(name, name) for name in given}
        ours = {}
        for name, suggestion in zip(given, suggested, strict=True):
            is_clear = suggestion and suggested.count(suggestion) == 1 and suggestion not in taken
            ours[name] = chosen.get(name) or (suggestion if is_clear and suggestion else name)
            if not is_split_name(ours[name]):
                raise InputError(
                    f"The split '{name[:40]}' needs a name such as {some_of(USUAL_SPLITS)}. "
                    f"Say --column 'ood_test={name[:40]}'."
                )
            if ours[name] != name:
                self._account.roles[f"split {ours[name]}"] = name
        return ours

    def _listed(self, split: str, results: pd.DataFrame) -> pd.DataFrame:
        """Return the examples that a split's first results are for."""
        examples = results[["id", "cluster", "group"]]
        if self.labelled:
            if split not in self.labelled:
                raise InputError(
                    f"{self._request.labels} has no split {split}; it has "
                    f"{some_of(self.labelled)}. Say which it is with --column {split}=NAME."
                )
            labelled = self.labelled[split]
            places = pd.Index(labelled["id"]).get_indexer(results["id"])
            if (places < 0).any():
                raise self._unknown(results["id"][places < 0], split)
            examples = labelled.iloc[places]
            if len(examples) < len(labelled):
                self._account.notes.append(
                    f"The runs have results for {len(examples):,} of the {len(labelled):,} "
                    f"examples of {split}, and are scored on those."
                )
        return examples.sort_values("id").reset_index(drop=True)

    def _rows_in_order(self, split: str, results: pd.DataFrame) -> NDArray[np.intp]:
        known = pd.Index(self.examples[split]["id"] if split in self.examples else [], "str")
        ids = pd.Index(results["id"], "str")
        places = ids.get_indexer(known)
        if len(ids) != len(known) or (places < 0).any():
            raise InputError(
                f"it has {len(ids):,} examples of {split} and the checkpoints before it "
                f"{len(known):,}; only one side has example {ids.symmetric_difference(known)[0]}. "
                "Scores on different examples cannot be compared, so give every checkpoint the "
                "same ones."
            )
        return np.asarray(results["row"].to_numpy()[places])

    def _unknown(self, ids: pd.Series, split: str) -> InputError:
        return InputError(
            f"{self._request.labels} has no example {some_of(list(ids))} in {split}. Give the "
            "labels of the examples that were predicted."
        )
