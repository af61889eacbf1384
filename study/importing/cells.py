"""Reads the cells of a user's table as labels, numbers and parameters."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from study.files.text import cell_text

_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # Or a decimal: it cannot be told.
_DECIMAL = re.compile(r"-?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
_TENSOR = re.compile(r"(?:tensor|np\.float\d+)\(([^,()]+)(?:, \w+=[^()]*)?\)")
_LABEL = re.compile(r"[^\x00-\x1f]{1,100}")
_BLANKS = {"", "-", "–", "—", "nan", "na", "n/a", "#n/a", "none", "null"}
_INFINITE = {"inf", "-inf", "infinity", "-infinity"}
_LARGEST_WHOLE = (1 << 32) - 1


class Read(NamedTuple):
    """A column's values, and what is wrong with each cell that has none."""

    values: pd.Series
    faults: pd.Series


def is_blank(cell: Any) -> bool:
    return not isinstance(cell, tuple) and cell_text(cell).lower() in _BLANKS


def read_each(column: pd.Series, read: Callable[[Any], Any]) -> Read:
    """Apply a function that may raise ValueError, once to each distinct cell."""
    codes, distinct = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    values = np.full(len(distinct), None)
    faults = np.full(len(distinct), None)
    for place, cell in enumerate(distinct):
        try:
            values[place] = read(cell)
        except ValueError as error:
            faults[place] = str(error)
    return Read(
        pd.Series(values[codes], column.index, object),
        pd.Series(faults[codes], column.index, object).dropna(),
    )


def read_numbers(column: pd.Series, mark: str = ".") -> Read:
    """Read a column as floats. A blank is NaN, and so is the infinity of a run that diverged."""
    if mark == "." and bool not in set(map(type, column)):
        with suppress(ValueError, TypeError, OverflowError):  # Nearly every column is this plain.
            numbers = column.astype(float)
            return Read(numbers.where(np.isfinite(numbers)), pd.Series(dtype=object))
    values, faults = read_each(column, lambda cell: read_number(cell, mark))
    return Read(values.astype(float), faults)


def numbers_in(column: pd.Series, mark: str = ".") -> pd.Series | None:
    """Return a column as floats if it holds numbers and nothing else."""
    if len(read_numbers(column.dropna().head(10), mark).faults):
        return None
    numbers, faults = read_numbers(column, mark)
    return numbers if faults.empty and numbers.notna().any() else None


def varies_like_a_score(numbers: pd.Series) -> bool:
    """Return whether these are numbers with several digits, within a narrow range up to 100."""
    is_narrow = 0 < numbers.max() <= min(100, 5 * numbers.min())
    decimals = 1 if numbers.max() <= 1 else 0
    return bool(is_narrow and (numbers != numbers.round(decimals)).any())


def is_not_finite(cell: Any) -> bool:
    """Return whether a cell has NaN or infinity written out, and is not merely empty."""
    if isinstance(cell, float):
        return math.isinf(cell)
    return isinstance(cell, str) and cell.strip().lower() in ("nan", *_INFINITE)


def has_percent_sign(column: pd.Series) -> pd.Series:
    signs = [type(cell) is str and "%" in cell for cell in column]
    return pd.Series(signs, column.index, bool)


def decimal_mark(scores: Iterable[pd.Series], others: Iterable[pd.Series]) -> str:
    """Return "," if a table's columns show that it writes a decimal comma, and otherwise "."."""
    score_cells = [cell for column in scores for cell in column if type(cell) is str]
    other_cells = [cell for column in others for cell in column if type(cell) is str]
    if "," not in "".join([*score_cells, *other_cells]):
        return "."

    score_texts = {cell.strip(" %") for cell in score_cells}
    texts = score_texts | {cell.strip() for cell in other_cells}
    marks = set()
    for text in filter(_DECIMAL.fullmatch, texts):
        # A percentage is not in the thousands, so 61,250 is a decimal. A round 1,000 shows nothing.
        is_a_plain_score = text in score_texts and not text.endswith("000")
        if is_a_plain_score or not _THOUSANDS.fullmatch(text):
            marks.add("," if "," in text else ".")
    return "," if marks == {","} else "."


def read_label(cell: Any) -> str:
    text = cell_text(cell)
    if not _LABEL.fullmatch(text):
        raise ValueError("should have 1 to 100 characters, with no line break or control code")
    return text


def read_number(cell: Any, mark: str = ".") -> float:
    """Read a number, or NaN for a blank, in a table whose decimal mark is `mark`."""
    if isinstance(cell, tuple):
        raise ValueError("is a list, and not a number")
    text = cell_text(cell)
    if text.lower() in _BLANKS or text.lower() in _INFINITE:
        return math.nan
    if _may_be_thousands(cell, mark):
        raise ValueError(
            f"is {cell.strip()!r}, which may be in the thousands or have decimals. "
            "Write it without a separator of thousands, or with fewer decimals"
        )
    printed = _TENSOR.fullmatch(text)
    value = _number_or_nan(printed[1] if printed else text.removesuffix("%"))
    if math.isnan(value):
        raise ValueError(f"is {text[:40]!r}, which is not a number")
    return value


def read_whole_number(cell: Any) -> int:
    text = cell.strip() if isinstance(cell, str) else cell_text(cell)
    value = _number_or_nan(text)
    if _THOUSANDS.fullmatch(text) or not (0 <= value <= _LARGEST_WHOLE and value.is_integer()):
        raise ValueError(
            f"is {text[:40]!r}, which is not a whole number in plain digits, from 0 to "
            f"{_LARGEST_WHOLE}"
        )
    return int(value)


def read_parameter(cell: Any, mark: str = ".") -> Any:
    """Return a parameter as a number where it is one, however the file typed it."""
    if not isinstance(cell, str):
        return None if cell != cell else cell
    if _may_be_thousands(cell, mark):
        return cell.strip()
    text = cell_text(cell)
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text)
    number = _number_or_nan(text)
    if "_" in text or math.isnan(number):
        return text or None
    return number


def _may_be_thousands(cell: Any, mark: str) -> bool:
    """Return whether a cell is like 1,000, with another mark than its table's decimal one."""
    if not isinstance(cell, str):
        return False
    return mark not in cell and _THOUSANDS.fullmatch(cell.strip(" %")) is not None


def _number_or_nan(text: str) -> float:
    try:
        # A spreadsheet may write a decimal comma, and guards a minus sign with an apostrophe.
        plain = unicodedata.normalize("NFKC", text)
        value = float(plain.replace(",", ".").replace("−", "-").replace("'-", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
