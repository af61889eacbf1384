"""What a cell of answers holds: one answer, several people's, or a score for each."""

import ast
import re
import string
import sys
import unicodedata
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec

from vqa_data.text import cell_text

_MOST_LIST_CHARACTERS = 1 << 17
_OPENS_A_LIST = re.compile(
    r"""\s*(?:[\[({]\s*["']|\[\s*\{|\[\s*np\.|\[[\d\s.,-]*\]\s*$|\{\s*\}\s*$)"""
)
# NumPy prints a list without commas, and Python would read ['a' 'b'] as ['ab'].
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\d}])(\s+(?=['"{\d]))?""")
# Keyboards for Chinese and Japanese type full-width letters and digits.
_NARROWED = {
    ord(character) + 0xFEE0: character for character in string.ascii_letters + string.digits
}
_ANSWER = itemgetter("answer")

Votes = tuple[str, ...]


def compact_votes(cell: Any) -> Any:
    """The official list of votes as shared strings, since VQA's six million objects would fill the memory."""
    if type(cell) is list and cell:
        try:
            return tuple(map(sys.intern, map(_ANSWER, cell) if type(cell[0]) is dict else cell))
        except (KeyError, TypeError):
            pass  # `read_answers` deals with any other list, or says what is wrong with it.
    return cell


@lru_cache(maxsize=1 << 18, typed=True)
def answer_text(value: str | float | None, verbatim: bool) -> str:
    return sys.intern(unicodedata.normalize("NFC", cell_text(value, verbatim)).translate(_NARROWED))


def read_answers(cell: Any, verbatim: bool) -> tuple[Votes, tuple[float, ...] | None]:
    """The answers, and their scores if the cell gives any. Raises ValueError for a damaged one."""
    if (
        type(cell) is tuple and verbatim and "".join(cell).isascii()
    ):  # The official layout, already compacted.
        return cell, None
    if isinstance(cell, str):
        if not _OPENS_A_LIST.match(cell):
            return (answer_text(cell, verbatim),), None
        cell = _written_out(cell)
    if isinstance(cell, dict) and not isinstance(cell.get("answer"), str | list):
        # Parquet gives every record the keys of all, with None for those that it lacks.
        scores = {
            answer_text(answer, verbatim): _score(score)
            for answer, score in cell.items()
            if score is not None
        }
        ranked = sorted(scores, key=lambda answer: (-scores[answer], answer))
        return tuple(ranked), tuple(scores[answer] for answer in ranked)
    cell = cell["answer"] if isinstance(cell, dict) else cell
    votes = [_vote(vote) for vote in (cell if isinstance(cell, list | tuple) else [cell])]
    return tuple(answer_text(vote, verbatim) for vote in votes if vote is not None), None


def read_scores(cell: Any, answers: int) -> tuple[float, ...] | None:
    """The list of scores that stands beside a list of answers, if the cell holds one."""
    scores = _written_out(cell) if isinstance(cell, str) and _OPENS_A_LIST.match(cell) else cell
    if not isinstance(scores, list):
        return None
    if len(scores) != answers:
        raise ValueError(
            f"it has {answers} answers and {len(scores)} scores (--column scores= ignores them)"
        )
    return tuple(map(_score, scores))


def _score(cell: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 <= (score := float(cell)) <= 1:
            return score
    raise ValueError(
        f"the score {str(cell)[:20]} is not a number from 0 to 1 (give votes as a list of answers)"
    )


def read_prediction(cell: Any, typed: bool) -> str:
    """A model's one answer, which some logs wrap in a list."""
    if (
        not typed
        and isinstance(cell, str)
        and cell.startswith(("['", '["', "[["))
        and cell.endswith("]")
    ):
        cell = _written_out(cell)
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if cell is None or cell != cell:
        raise ValueError("it has no prediction")
    if not isinstance(cell, str | int | float):
        raise ValueError("its prediction is a list or an object, not one answer")
    return answer_text(cell, typed)


def _vote(vote: Any) -> str | float | None:
    vote = vote.get("answer", vote) if isinstance(vote, dict) else vote
    if not isinstance(vote, str | int | float | None):
        raise ValueError("a list or object stands where an answer should")
    return None if vote != vote else vote


def _written_out(text: str) -> Any:
    """A list or object as JSON, Python or NumPy writes it into a cell."""
    if len(text) > _MOST_LIST_CHARACTERS:
        raise ValueError(
            f"its list is longer than the limit of {_MOST_LIST_CHARACTERS:,} characters"
        )
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        with_commas = _ITEM_END.sub(
            lambda found: found[1] + ("," if found[2] else ""), text.replace("\xa0", " ").strip()
        )
    try:
        value = ast.literal_eval(re.sub(r"np\.\w+\(", "(", with_commas))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"its cell {text[:40]!r} begins like a list and is not one") from error
    return list(value) if isinstance(value, tuple | set) else value
