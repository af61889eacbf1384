"""Reads the cells of a user's table as numbers and parameters."""

import math
import re
from typing import Any

import msgspec

from study.files.text import cell_text

_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # Or a decimal: it cannot be told.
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


def read_number(cell: Any, name: str, highest: float = math.inf) -> float:
    text = cell_text(cell)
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


def read_parameter(cell: Any) -> Any:
    """Return a parameter as a number where it is one, however the file typed it."""
    if not isinstance(cell, str):
        return None if cell != cell else cell
    text = cell_text(cell)
    if _WHOLE_NUMBER.fullmatch(text):
        return int(text)
    number = _number_or_nan(text)
    is_ambiguous = "," in text and _THOUSANDS.fullmatch(text)
    if "_" in text or is_ambiguous or math.isnan(number):
        return text or None
    return number


def read_parameters(cell: Any) -> dict[str, Any]:
    """Read a column `params`, which may hold them all, as `goodhart trials` writes it."""
    if isinstance(cell, str) and cell.startswith('{"'):
        cell = msgspec.json.decode(cell)
    return cell if isinstance(cell, dict) else {"params": read_parameter(cell)}


def _number_or_nan(text: str) -> float:
    try:
        value = float(text.replace(",", "."))  # A spreadsheet may write a decimal comma.
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
