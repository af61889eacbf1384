"""Checks what a user's function reports, on the worker, and puts it into the form that is sent.

A worker knows the examples' ids and what kind of thing a label is. It never has a label.
"""

import math
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.errors import some_of, suggestion
from study.files.text import cell_text, label_text
from study.record.blobs import encode_arrays
from study.record.facts import RawResults
from study.record.labelled import OutputKind, encode_labels
from study.record.splits import OOD_TEST, TRAIN, VAL, is_split_name

# What val's labels are: whole numbers, true and false, words, or a mixture.
LabelKind = Literal["whole", "truth", "word", "any"]

_WHOLE = re.compile(r"-?\d+")
_NUMBER = re.compile(r"true|false|-?[\d.]+(e[-+]?\d+)?")
_ARGMAX = "Report each example's label, as with `logits.argmax(1)`, and not its logits."


class ReportError(ValueError):
    """A function has reported something that cannot be scored."""


def label_kind(labels: Sequence[str]) -> LabelKind:
    if all(map(_WHOLE.fullmatch, labels)):
        return "whole"
    if set(labels) <= {"true", "false"}:
        return "truth"
    return "any" if any(map(_NUMBER.fullmatch, labels)) else "word"


def as_number(value: Any, name: str) -> float:
    """Return a number, which may come as a NumPy scalar or a tensor of one element."""
    value = _unwrapped(value)
    if not isinstance(value, Real):
        raise ReportError(f"{name} should be a number, and is {repr(value)[:60]}.")
    return float(value)


class ReportReader:
    """`ids` are by split, in the order of the file of labels. They are empty if there is none."""

    def __init__(self, ids: Mapping[str, Sequence[str]], labels: LabelKind | None) -> None:
        self._ids = {split: pd.Index(own, dtype=object) for split, own in ids.items()}
        self._labels = labels
        self._last_keys: dict[str, tuple[list[Any], pd.Index]] = {}
        self.warnings: list[str] = []  # On the latest report.

    def read(self, kind: OutputKind, given: Any, place: str) -> RawResults:
        self._require_splits(kind, given)
        self.warnings = []
        results = RawResults(kind=kind, place=place)
        if kind == "scores":
            results.scores = {
                split: as_number(given[split], f"The score on {split}") for split in given
            }
            for split, score in results.scores.items():
                self._require_finite(split, np.array([score]), "score")
        else:
            arrays: dict[str, NDArray[Any]] = {}
            for split in given:
                ids, values = self._in_order(split, given[split])
                if not self._ids:
                    results.ids[split] = ids.tolist()
                if kind == "predictions":
                    arrays |= encode_labels(split, *self._as_labels(split, values))
                else:
                    arrays[split] = self._as_outcomes(split, values)
            results.arrays = encode_arrays(arrays)
        return results

    def _require_splits(self, kind: OutputKind, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise ReportError(
                f'{kind}= takes a mapping by split, as in {{"val": …, "ood_test": …}}.'
            )
        if kind == "predictions" and self._labels is None:
            raise ReportError(
                "Predictions are scored against a file with a column `label`. Name it under "
                "`labels` in the study file, or report outcomes= or scores=."
            )
        for split in given:
            is_known = (
                split in self._ids if self._ids and kind != "scores" else is_split_name(split)
            )
            if not is_known:
                hint = suggestion(str(split), self._ids or [VAL, OOD_TEST])
                raise ReportError(f"There is no split {split!r}. {hint}")
        needed = {VAL, OOD_TEST, *(self._ids if kind != "scores" else ())} - {TRAIN}
        missing = sorted(needed.difference(given))
        if missing:
            raise ReportError(f"{kind}= lacks {some_of(missing)}. Every report needs every split.")

    def _in_order(self, split: str, given: Any) -> tuple[pd.Index, list[Any]]:
        """Return a split's ids and its values, in the order of the labels or else of the ids."""
        known = self._ids.get(split)
        if isinstance(given, Mapping | pd.Series):
            values = given.tolist() if isinstance(given, pd.Series) else list(given.values())
            ids = self._ids_of(split, list(given.keys()))
        else:
            values = _as_list(given, split)
            ids = self._ids_of(split, list(range(len(values)))) if known is None else known
            if len(values) != len(ids):
                raise ReportError(
                    f"{split} has {len(ids):,} examples, and {len(values):,} were reported."
                )
        if not values:
            raise ReportError(f"Nothing was reported for {split}.")
        if ids is known:
            return ids, values
        if known is None:
            known = ids.sort_values()
        rows = ids.get_indexer(known)
        if len(ids) != len(known) or (rows < 0).any():
            raise _other_ids(split, ids, known, isinstance(given, pd.Series))
        return known, [values[row] for row in rows.tolist()]

    def _ids_of(self, split: str, keys: list[Any]) -> pd.Index:
        # A function usually lists its examples in one order, so the last result is kept.
        if not set(map(type, keys)) <= {str, int}:
            keys = [_unwrapped(key) for key in keys]
        if split not in self._last_keys or self._last_keys[split][0] != keys:
            try:
                ids = pd.Index([cell_text(key) for key in keys], dtype=object)
            except ValueError:
                raise ReportError(f"An id of {split} should be a number or a text.") from None
            if ids.has_duplicates:
                raise ReportError(f"{split} has the id {ids[ids.duplicated()][0]} twice.")
            self._last_keys[split] = keys, ids
        return self._last_keys[split][1]

    def _as_labels(self, split: str, values: list[Any]) -> tuple[NDArray[Any], list[str]]:
        if not set(map(type, values)) <= {str, int, bool, float}:
            values = [_unwrapped(value) for value in values]
        several = next((value for value in values if isinstance(value, list | tuple | dict)), None)
        if several is not None:
            raise ReportError(f"A prediction on {split} has {len(several)} values. {_ARGMAX}")
        places, distinct = pd.factorize(np.array(values, object))
        if (places < 0).any():
            raise ReportError(f"A prediction on {split} is NaN or None. Has the training diverged?")
        return places, [self._as_label(split, value) for value in distinct]

    def _as_label(self, split: str, value: Any) -> str:
        if self._labels in ("whole", "truth") and not isinstance(value, str) and value in (0, 1):
            value = int(value) if self._labels == "whole" else bool(value)
        if not isinstance(value, str | Real):
            raise ReportError(f"A prediction on {split} is a {type(value).__name__}, and no label.")
        text = label_text(value)
        # A text may be anything, as a model that writes its predictions says what it likes.
        fits = {"whole": _WHOLE.fullmatch(text), "truth": isinstance(value, bool), "word": False}
        if not (isinstance(value, str) or fits.get(self._labels or "any", True)):
            expected = {"whole": "whole numbers", "truth": "true or false", "word": "words"}
            raise ReportError(
                f"A prediction on {split} is {value!r}, and the labels are "
                f"{expected[self._labels or '']}. {_ARGMAX}"
            )
        return text

    def _as_outcomes(self, split: str, values: list[Any]) -> NDArray[np.float64]:
        if not set(map(type, values)) <= {int, bool, float}:
            values = [as_number(value, f"An outcome on {split}") for value in values]
        outcomes = np.array(values, float)
        self._require_finite(split, outcomes, "outcome")
        return outcomes

    def _require_finite(self, split: str, values: NDArray[np.float64], what: str) -> None:
        """Refuse NaN. On a sealed split only warn, since no test score may stop a trial."""
        for value in values[~np.isfinite(values)][:1]:
            problem = (
                f"A reported {what} on {split} is {'NaN' if math.isnan(value) else 'infinite'}."
            )
            if split in (TRAIN, VAL):
                raise ReportError(f"{problem} Has the training diverged?")
            self.warnings.append(f"{problem} That epoch has no test score.")


def _unwrapped(value: Any) -> Any:
    """Return plain Python for a NumPy value or a tensor, without brackets around a single one."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _as_list(given: Any, split: str) -> list[Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(values, list | tuple):
        raise ReportError(
            f"{split} needs a value for each example, in a mapping by id, an array or a Series. "
            "For one number a split, report scores=."
        )
    return list(values)


def _other_ids(split: str, ids: pd.Index, known: pd.Index, is_a_series: bool) -> ReportError:
    unknown = ids.difference(known, sort=False)
    if len(unknown):
        hint = (
            " A Series is matched by its index; `.to_numpy()` goes by order." if is_a_series else ""
        )
        return ReportError(
            f"{split} has no example with the id {some_of(list(unknown), 3)}. Its ids are "
            f"{some_of(list(known), 3)}.{hint}"
        )
    lacking = known.difference(ids, sort=False)
    return ReportError(
        f"{len(lacking):,} of the {len(known):,} examples of {split} were not reported, such as "
        f"{some_of(list(lacking[:3]))}. Is the last batch dropped?"
    )
