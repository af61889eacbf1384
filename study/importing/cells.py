"""Reads the cells of a user's table as numbers and parameters."""

import math
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from study.files.text import cell_text

_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # Or a decimal: it cannot be told.
_DECIMAL = re.compile(r"-?[0-9]*[.,][0-9]+(?:[eE][-+]?[0-9]+)?")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
_LABEL = re.compile(r"[^\x00-\x1f]{1,100}")
_BLANKS = ("", "nan", "-")
_LARGEST_WHOLE = (1 << 32) - 1


def is_blank(cell: Any) -> bool:
    return cell_text(cell).lower() in _BLANKS


def read_label(cell: Any, name: str) -> str:
    """Return a cell as a label, or raise ValueError about the column `name`."""
    text = cell_text(cell)
    if not _LABEL.fullmatch(text):
        raise ValueError(
            f"its {name} should have 1 to 100 characters, with no line break or control code"
        )
    return text


def decimal_mark(scores: Iterable[Any], others: Iterable[Any]) -> str:
    """Return "," if a table's cells show that it writes a decimal comma, and otherwise "."."""
    score_texts = {cell.strip(" %") for cell in scores if isinstance(cell, str)}
    texts = score_texts | {cell.strip() for cell in others if isinstance(cell, str)}
    marks = set()
    for text in filter(_DECIMAL.fullmatch, texts):
        # No score is in the thousands, so 61,250 is a decimal. A round 1,000 shows nothing.
        is_a_plain_score = text in score_texts and not text.endswith("000")
        if is_a_plain_score or not _THOUSANDS.fullmatch(text):
            marks.add("," if "," in text else ".")
    return "," if marks == {","} else "."


def read_number(cell: Any, name: str, highest: float = math.inf, mark: str = ".") -> float:
    """Read a number from 0 to `highest`, in a table whose decimal mark is `mark`."""
    text = cell_text(cell)
    if _may_be_thousands(cell, mark):
        raise ValueError(
            f"its {name} is {cell.strip()!r}, which may be in the thousands or have decimals. "
            "Write it without a separator of thousands, or with fewer decimals"
        )
    value = _number_or_nan(text.removesuffix("%"))
    if not 0 <= value <= highest:
        limit = f" from 0 to {highest:,}" if highest < math.inf else ", 0 or more"
        raise ValueError(f"its {name} is {text[:40]!r}, which is not a number{limit}")
    return value


def read_whole_number(cell: Any, name: str) -> int:
    text = str(cell).strip()
    if not _THOUSANDS.fullmatch(text):
        value = read_number(cell, name, _LARGEST_WHOLE)
        if value.is_integer():
            return int(value)
    raise ValueError(f"its {name} is {text!r}, which is not a whole number in plain digits")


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


def read_parameters(cell: Any) -> dict[str, Any]:
    """Read a column `params`, which may hold them all, as `goodhart trials` writes it."""
    if isinstance(cell, str) and cell.startswith('{"'):
        cell = msgspec.json.decode(cell)
    return dict(cell) if isinstance(cell, dict) else {"params": read_parameter(cell)}


def _may_be_thousands(cell: Any, mark: str) -> bool:
    """Return whether a cell is like 1,000, with another mark than its table's decimal one."""
    if not isinstance(cell, str):
        return False
    return mark not in cell and _THOUSANDS.fullmatch(cell.strip(" %")) is not None


def _number_or_nan(text: str) -> float:
    try:
        value = float(text.replace(",", "."))  # A spreadsheet may write a decimal comma.
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
