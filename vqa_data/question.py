"""A labelled question, as every reader hands it over."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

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
    scores: tuple[float, ...] | None = None  # The credit of each answer, where the file gives it.

    def asked(self, wording: str, image: str) -> Self:
        """An annotation, joined with its question."""
        if self.image and self.image != image:
            raise ValueError(f"it is about image {image}, its annotation about {self.image}")
        self.text, self.image = wording, image
        self.question_type = self.question_type or sys.intern(text.question_type(wording))
        return self


def make_question(
    question_id: str,
    image: object,
    wording: str,
    answers: Sequence[str],
    *,
    scores: Sequence[float] | None = None,
    majority: str | None = None,
    question_type: str | None = None,
    answer_type: str | None = None,
) -> Question:
    """Derive what a record leaves out."""
    if not majority and scores:
        majority = answers[scores.index(max(scores))]
    elif not majority:
        votes = Counter(map(normalise, answers))
        majority = max(answers, key=lambda answer: votes[normalise(answer)], default="")
    opening = (
        question_type.lower() if question_type else text.question_type(wording) if wording else ""
    )
    return Question(
        id=question_id,
        image=image_key(image),
        text=wording,
        question_type=sys.intern(opening),
        answer_type=text.answer_type_name(answer_type or text.answer_type(majority)),
        answer=normalise(majority),
        answers=tuple(answers),
        scores=None if scores is None else tuple(scores),
    )


def check_question(question: Question) -> Question:
    """Raises ValueError for one that cannot be trained on."""
    answers = question.answers
    if not question.text:
        raise ValueError("the question is empty")
    if not question.image:
        raise ValueError("the image is empty")
    # Files of scores list only the answers in their own vocabulary, which for some questions is none.
    if question.scores is None and not any(map(str.strip, answers)):
        raise ValueError("the answer is empty")
    if len(answers) > MOST_ANSWERS:
        raise ValueError(f"it has {len(answers):,} answers, and the limit is {MOST_ANSWERS}")
    if max(map(len, (question.text, *answers))) > MOST_CHARACTERS:
        raise ValueError(
            f"a question or answer is longer than the limit of {MOST_CHARACTERS:,} characters"
        )
    return question


def image_key(name: object) -> str:
    """One spelling for an image: 42, "000042.jpg" and "COCO_val2014_000000000042" are the same."""
    return sys.intern(str(name)) if type(name) is int else _image_key(text.id_text(name))


@lru_cache(maxsize=1 << 12)
def _image_key(name: str) -> str:
    stem = _IMAGE_SUFFIX.sub("", name.replace("\\", "/").removeprefix("./"))
    numbered = _NUMBERED_IMAGE.fullmatch(stem)
    return sys.intern(numbered[1] if numbered else stem)
