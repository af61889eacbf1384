"""A labelled question, as every reader hands it over."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence

import msgspec

from vqa_data import text
from vqa_data.accuracy import normalise

MOST_CHARACTERS = 10_000
MOST_ANSWERS = 100
_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|bmp|gif|tiff?|webp)$", re.IGNORECASE)
_NUMBERED_IMAGE = re.compile(r"(?:COCO_[a-z-]+\d{4}_)?0*(\d+)")


class Question(msgspec.Struct, gc=False):
    id: str
    image: str
    text: str
    question_type: str
    answer_type: str
    answer: str  # The majority's, normalised.
    answers: tuple[str, ...]


def make_question(
    question_id: str,
    image: str | float,
    wording: str,
    answers: Sequence[str],
    *,
    majority: str | None = None,
    question_type: str | None = None,
    answer_type: str | None = None,
) -> Question:
    """Check a record and derive what it leaves out. Raises ValueError for a damaged one."""
    if not wording.strip():
        raise ValueError("the question is empty")
    if not any(answer.strip() for answer in answers):
        raise ValueError("the answer is empty")
    if len(answers) > MOST_ANSWERS:
        raise ValueError(f"it has {len(answers):,} answers, and the limit is {MOST_ANSWERS}")
    if max(len(wording), *map(len, answers)) > MOST_CHARACTERS:
        raise ValueError(f"a question or answer is longer than the limit of {MOST_CHARACTERS:,} characters")
    if not majority:
        votes = Counter(map(normalise, answers))
        majority = max(answers, key=lambda answer: votes[normalise(answer)])
    # Interning matters: VQA has six million answers and few distinct ones.
    return Question(
        id=question_id,
        image=sys.intern(image_key(image)),
        text=unicodedata.normalize("NFC", wording.strip()),
        question_type=sys.intern((question_type or "").strip().lower() or text.question_type(wording)),
        answer_type=sys.intern(text.answer_type_name(answer_type or text.answer_type(majority))),
        answer=normalise(majority),
        answers=tuple(map(sys.intern, answers)),
    )


def image_key(name: object) -> str:
    """One spelling for an image: 42, "000042.jpg" and "COCO_val2014_000000000042" are the same."""
    stem = _IMAGE_SUFFIX.sub("", text.cell_text(name).replace("\\", "/").removeprefix("./"))
    numbered = _NUMBERED_IMAGE.fullmatch(stem)
    return numbered[1] if numbered else stem
