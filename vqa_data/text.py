"""These functions tidy the text of questions and answers, split it into words, and classify it."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from study.files.text import cell_text
from vqa_data.accuracy import normalise

NO_TYPE = "none of the above"
_OPENINGS = """
    are; are the; are there; are there any; are these; are they; can you; could; do; do you;
    does the; does this; has; how; how many; how many people are; how many people are in; is;
    is he; is it; is that a; is the; is the man; is the person; is the woman; is there; is there a;
    is this; is this a; is this an; is this person; was; what; what animal is; what are;
    what are the; what brand; what color; what color are the; what color is; what color is the;
    what does the; what is; what is in the; what is on the; what is the; what is the color of the;
    what is the man; what is the name; what is the person; what is the woman; what is this;
    what kind of; what number is; what room is; what sport is; what time; what type of;
    where are the; where is the; which; who is; why; why is the
"""
_QUESTION_TYPES = frozenset(opening.strip() for opening in _OPENINGS.split(";"))
_LONGEST_OPENING = max(len(opening.split()) for opening in _QUESTION_TYPES)
_FUNCTION_WORDS = """
    a an and any are at be been being by can could did do does for from has have he her here his
    how i in is it its many of on or 's seen she shown some that the their there these they this
    those to visible was were what where which who why will with would you image photo picture scene
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([, ]\d{3})+")
_SCIENTIFIC = re.compile(r"([1-9])\.(\d+)[eE]\+?(\d\d?)")
# Thai, Lao, Tibetan, Burmese, Khmer, the kana and the Chinese characters.
_UNSPACED_LETTER = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_WIDE_PUNCTUATION = re.compile(
    "[\u3001-\u3003\u3008-\u301f\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff65]"
)
# An answer type of one of these names would clash with the other keys among the scores.
_RESERVED_TYPES = ("", "all", "balanced", "questions", "unanswered", "lost_to_spelling")

# Whether scripts that are written without spaces are split into characters.
Tokenising = Literal["spaces", "spaces_and_characters"]
TOKENISING: Tokenising = "spaces_and_characters"


def id_text(value: object) -> str:
    """Return an id as text, and undo a spreadsheet's number format if that lost no digit."""
    text = cell_text(value)
    if text.isascii() and text.isalnum():
        return text
    plain = unicodedata.normalize("NFKC", text)
    if _THOUSANDS.fullmatch(plain):
        return re.sub(r"\D", "", plain)
    scientific = _SCIENTIFIC.fullmatch(plain)
    if scientific:
        first_digit, decimals, exponent = scientific.groups()
        places = int(exponent)
        is_whole = len(decimals.rstrip("0")) <= places
        has_every_digit = places <= len(decimals)
        if is_whole and has_every_digit:
            return first_digit + decimals[:places]
    return plain if plain.isdigit() else text


def question_type(question: str) -> str:
    """Return the longest of VQA's openings that a question starts with, word for word."""
    words = question.lower().replace("?", "").split()[:_LONGEST_OPENING]
    for length in range(len(words), 0, -1):
        opening = " ".join(words[:length])
        if opening in _QUESTION_TYPES:
            return opening
    return NO_TYPE


def opening_length(question: str) -> int:
    """Return how many of a question's first words make up its question type."""
    opening = question_type(question)
    return 0 if opening == NO_TYPE else len(opening.split())


def answer_type(answer: str) -> str:
    """Guess the answer type from the answer alone, for data that does not give it."""
    normalised = normalise(answer)
    if normalised in ("yes", "no"):
        return "yes_no"
    # The official normalisation reads "none" as 0, but it rarely answers a count.
    is_number = re.fullmatch(r"\d+(\.\d+)?", normalised) and answer.strip().lower() != "none"
    return "number" if is_number else "other"


@lru_cache(maxsize=1024)
def answer_type_name(label: str) -> str:
    """Return an answer type as it appears in score names: "yes/no" is `yes_no` in `val_yes_no`."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    name = re.sub(r"\W+", "_", folded).strip("_")
    return f"{name}_type" if name in _RESERVED_TYPES else name


def spaced(text: str, tokenising: Tokenising = TOKENISING) -> str:
    """Return a text with spaces wherever a tokeniser should split it."""
    if tokenising == "spaces" or text.isascii():
        return text
    without_punctuation = _WIDE_PUNCTUATION.sub(" ", text)
    return _UNSPACED_LETTER.sub(r" \g<0> ", without_punctuation)


def butd_words(question: str) -> list[str]:
    """Split a question at spaces and before "'s", without its commas and question marks."""
    return question.lower().replace(",", "").replace("?", "").replace("'s", " 's").split()


def updn_words(question: str) -> list[str]:
    """Split a question like `butd_words`, but also at hyphens, and spell out "n't" and "$"."""
    text = question.lower().replace("-", " ").replace("n't", " not").replace("$", " dollar ")
    return butd_words(text.replace(".", "").replace('"', ""))


def content_words(question: str) -> list[str]:
    """Return the words after a question's opening that say what it is about."""
    after_opening = butd_words(question)[opening_length(question) :]
    return [word for word in after_opening if word not in FUNCTION_WORDS]


TOKENISERS: dict[str, Callable[[str], list[str]]] = {"butd": butd_words, "updn": updn_words}
