"""A table's cell as text."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"^(\d+)\.0+$")
_NEGATIVE_WHOLE = re.compile(r"(-\d+)\.0+")


def cell_text(value: object, verbatim: bool = False) -> str:
    """Return a cell as its author would have typed it, so that a spreadsheet's 2.0 is "2".

    With `verbatim`, a string is left as it is.
    """
    if isinstance(value, str):
        if verbatim:
            return value
        text = unicodedata.normalize("NFC", value.strip())  # A Mac stores accents apart.
        return _WHOLE_NUMBER.sub(r"\1", text) if ".0" in text else text
    if type(value) is int:
        return str(value)
    if value is None or value != value:  # Only NaN differs from itself.
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    raise ValueError("a list or object stands where text should")


def label_text(cell: object) -> str:
    """Return one spelling for a label, whatever the file's layout: 2 and "2.0", True and "TRUE"."""
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    text = str(cell) if isinstance(cell, bool) else cell_text(cell)
    if text.lower() in ("true", "false"):
        return text.lower()
    negative = _NEGATIVE_WHOLE.fullmatch(text)
    return negative[1] if negative else text
