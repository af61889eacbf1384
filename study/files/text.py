"""A table's cell as text."""

import re
import unicodedata

_WHOLE_NUMBER = re.compile(r"^(\d+)\.0+$")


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
