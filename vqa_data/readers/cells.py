"""These functions read a cell that holds one answer, several people's, or a score for each."""

import ast
import re
import string
import sys
import unicodedata
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from study.files.text import cell_text

_MOST_LIST_CHARACTERS = 1 << 17
_OPENS_A_LIST = re.compile(
    r"""
    \s*(?:
        [\[({]\s*["']       # A list, tuple or object that starts with a string.
      | \[\s*\{             # A list of objects.
      | \[\s*np\.           # A list of NumPy's scalars.
      | \[[\d\s.,-]*\]\s*$  # A list of numbers, or an empty one.
      | \{\s*\}\s*$         # An empty object.
    )
    """,
    re.VERBOSE,
)
_ITEM_END = re.compile(
    r"""
    (?P<end> '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | [\d}] )  # A string, a digit or a brace.
    (?P<gap> \s+(?=['"{\d]) )?                                # Spaces, and at once another item.
    """,
    re.VERBOSE,
)
_NUMPY_SCALAR = re.compile(r"np\.\w+\(")
# Keyboards for Chinese and Japanese type full-width letters and digits.
_FULL_WIDTH_TO_ASCII = {
    ord(character) + 0xFEE0: character for character in string.ascii_letters + string.digits
}
_ANSWER_OF_VOTE = itemgetter("answer")

Votes = tuple[str, ...]


def compact_votes(cell: Any) -> Any:
    """Shrink the official list of votes to a tuple of shared strings, and leave other cells alone.

    VQA's six million votes would fill the memory if each stayed an object.
    """
    if type(cell) is not list or not cell:
        return cell
    answers = map(_ANSWER_OF_VOTE, cell) if type(cell[0]) is dict else cell
    try:
        return tuple(map(sys.intern, answers))
    except (KeyError, TypeError):
        return cell  # `read_answers` deals with any other list, or says what is wrong with it.


@lru_cache(maxsize=1 << 18, typed=True)
def answer_text(value: str | float | None, verbatim: bool) -> str:
    """Return an answer as text, with accents joined to their letters and ASCII at normal width."""
    text = unicodedata.normalize("NFC", cell_text(value, verbatim))
    return sys.intern(text.translate(_FULL_WIDTH_TO_ASCII))


def read_answers(cell: Any, verbatim: bool) -> tuple[Votes, tuple[float, ...] | None]:
    """Return a cell's answers, and their scores if it gives any. Raise `ValueError` if damaged."""
    # The official layout has been through `compact_votes`, and needs nothing more.
    if type(cell) is tuple and verbatim and "".join(cell).isascii():
        return cell, None
    if isinstance(cell, str):
        if not _OPENS_A_LIST.match(cell):
            return (answer_text(cell, verbatim),), None
        cell = _parse_literal(cell)
    if isinstance(cell, dict):
        if not isinstance(cell.get("answer"), str | list):
            return _read_scored_answers(cell, verbatim)
        cell = cell["answer"]
    items = cell if isinstance(cell, list | tuple) else [cell]
    votes = [_read_vote(item) for item in items]
    return tuple(answer_text(vote, verbatim) for vote in votes if vote is not None), None


def read_scores(cell: Any, answers: int) -> tuple[float, ...] | None:
    """Return the list of scores that stands beside a list of answers, if the cell holds one."""
    if isinstance(cell, str) and _OPENS_A_LIST.match(cell):
        cell = _parse_literal(cell)
    if not isinstance(cell, list):
        return None
    if len(cell) != answers:
        raise ValueError(
            f"it has {answers} answers and {len(cell)} scores (--column scores= ignores them)"
        )
    return tuple(map(_read_score, cell))


def read_prediction(cell: Any, typed: bool) -> str:
    """Return a model's one answer, which some logs wrap in a list."""
    is_table_text = not typed and isinstance(cell, str)
    if is_table_text and cell.startswith(("['", '["', "[[")) and cell.endswith("]"):
        cell = _parse_literal(cell)
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if _is_missing(cell):
        raise ValueError("it has no prediction")
    if not isinstance(cell, str | int | float):
        raise ValueError("its prediction is a list or an object, not one answer")
    return answer_text(cell, typed)


def _read_scored_answers(cell: dict[Any, Any], verbatim: bool) -> tuple[Votes, tuple[float, ...]]:
    """Return the answers and scores of an object from answer to score, the best first."""
    # Parquet gives every record the keys of all, with None for those that it lacks.
    scores = {
        answer_text(answer, verbatim): _read_score(score)
        for answer, score in cell.items()
        if score is not None
    }
    ranked = sorted(scores, key=lambda answer: (-scores[answer], answer))
    return tuple(ranked), tuple(scores[answer] for answer in ranked)


def _read_score(cell: Any) -> float:
    try:
        score = float(cell)
    except (TypeError, ValueError):
        score = None
    if score is None or not 0 <= score <= 1:
        raise ValueError(
            f"the score {str(cell)[:20]} is not a number from 0 to 1 "
            "(give votes as a list of answers)"
        )
    return score


def _read_vote(item: Any) -> str | float | None:
    """Return one person's answer, which may be wrapped in an object, or None if it is missing."""
    vote = item.get("answer", item) if isinstance(item, dict) else item
    if not isinstance(vote, str | int | float | None):
        raise ValueError("a list or object stands where an answer should")
    return None if _is_missing(vote) else vote


def _is_missing(value: object) -> bool:
    return value is None or value != value  # Only NaN differs from itself.


def _parse_literal(text: str) -> Any:
    """Parse a list or object as JSON, Python or NumPy writes it into a cell."""
    if len(text) > _MOST_LIST_CHARACTERS:
        raise ValueError(
            f"its list is longer than the limit of {_MOST_LIST_CHARACTERS:,} characters"
        )
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        python_literal = _as_python_literal(text)
    try:
        value = ast.literal_eval(python_literal)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"its cell {text[:40]!r} begins like a list and is not one") from error
    return list(value) if isinstance(value, tuple | set) else value


def _as_python_literal(text: str) -> str:
    """Rewrite what NumPy prints so that Python can read it.

    NumPy prints a list without commas, and Python would read ['a' 'b'] as ['ab'].
    """

    def with_comma(item: re.Match[str]) -> str:
        return f"{item['end']}," if item["gap"] else item["end"]

    text = text.replace("\xa0", " ").strip()
    text = _ITEM_END.sub(with_comma, text)
    return _NUMPY_SCALAR.sub("(", text)
