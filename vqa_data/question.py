"""Every reader hands over its labelled questions in the form that this module defines."""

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
    """A question about an image is held together with people's answers to it."""

    id: str
    image: str
    text: str
    question_type: str
    answer_type: str
    answer: str  # The majority's, normalised.
    answers: tuple[str, ...]
    scores: tuple[float, ...] | None = None  # The credit of each answer, where the file gives it.

    def join(self, wording: str, image: str) -> Self:
        """Complete an annotation with the wording and the image from the file of questions."""
        if self.image and self.image != image:
            raise ValueError(f"it is about image {image}, its annotation about {self.image}")
        self.text = wording
        self.image = image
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
    """Build a question, and derive the majority answer and the types where they are not given."""
    majority = majority or _majority_answer(answers, scores)
    if question_type:
        question_type = question_type.lower()
    elif wording:
        question_type = text.question_type(wording)
    else:
        question_type = ""  # An annotation gets its type when it is joined with its wording.
    return Question(
        id=question_id,
        image=image_key(image),
        text=wording,
        question_type=sys.intern(question_type),
        answer_type=text.answer_type_name(answer_type or text.answer_type(majority)),
        answer=normalise(majority),
        answers=tuple(answers),
        scores=None if scores is None else tuple(scores),
    )


def _majority_answer(answers: Sequence[str], scores: Sequence[float] | None) -> str:
    """Return the first answer with the highest score or, without scores, with the most votes."""
    if scores:
        return answers[scores.index(max(scores))]
    votes = Counter(map(normalise, answers))
    return max(answers, key=lambda answer: votes[normalise(answer)], default="")


def check_question(question: Question) -> Question:
    """Return the question if it can be trained on, and otherwise raise `ValueError`."""
    answers = question.answers
    if not question.text:
        raise ValueError("the question is empty")
    if not question.image:
        raise ValueError("the image is empty")
    # A file of scores lists only the answers in its own vocabulary, so some questions have none.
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
    """Return one spelling for an image's name.

    42, "000042.jpg" and "COCO_val2014_000000000042" all give "42".
    """
    if type(name) is int:
        return sys.intern(str(name))
    return _image_key_of_text(text.id_text(name))


@lru_cache(maxsize=1 << 12)
def _image_key_of_text(name: str) -> str:
    path = name.replace("\\", "/").removeprefix("./")
    stem = _IMAGE_SUFFIX.sub("", path)
    numbered = _NUMBERED_IMAGE.fullmatch(stem)
    return sys.intern(numbered[1] if numbered else stem)
