"""The official VQA accuracy, as its evaluator of March 2021 computes it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

USUAL_TYPES = ("all", "yes_no", "number", "other")  # The whole, and VQA's answer types.

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_DIGIT_COMMA_DIGIT = re.compile(r"\d,\d")
_LONE_PERIOD = re.compile(r"\.(?!\d)")
_MOST_PERIODS = 32  # The evaluator passes re.UNICODE, which is 32, as the count.
_ARTICLES = {"a", "an", "the"}
NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_DIGITS = {"none": "0"} | {word: str(value) for value, word in enumerate(NUMBER_WORDS.split())}
_CONTRACTIONS = """
    'twas ain't aren't can't could've couldn't didn't doesn't don't hadn't hasn't haven't he'd he's how'd
    how'll how's isn't it'd it'll ma'am might've mightn't must've mustn't needn't not've o'clock oughtn't
    shan't should've shouldn't somebody'll somebody's someone'd someone'll someone's something'd something'll
    that's there'd there're there's they'd they'll they're they've wasn't we've weren't what'll what're what's
    what've when's where'd where's where've who'd who'll who's who've why'll why're why's won't would've
    wouldn't y'all you'd you'll you're you've couldn't've hadn't've he'd've it'd've mightn't've 'ow's'at
    she'd've shouldn't've somebody'd've someone'd've something'd've there'd've they'd've we'd've who'd've
    wouldn't've y'all'll y'all'd've you'd've
"""
_RESPELLINGS = {
    word[:position] + word[position + 1 :]: word
    for word in _CONTRACTIONS.split()
    for position, character in enumerate(word)
    if character == "'"
} | {"somebody'd": "somebodyd"}  # The evaluator has this entry backwards.


def trim(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=1 << 19)
def normalise(answer: str) -> str:
    """Lower case, with digits for number words and without punctuation or articles."""
    original = text = trim(answer)
    has_thousands = _DIGIT_COMMA_DIGIT.search(original) is not None
    for mark in _MARKS:
        if mark in original:
            deleted = has_thousands or f"{mark} " in original or f" {mark}" in original
            text = text.replace(mark, "" if deleted else " ")
    words = (_DIGITS.get(word, word) for word in _LONE_PERIOD.sub("", text, _MOST_PERIODS).lower().split())
    return " ".join(_RESPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def accuracy(prediction: str, humans: Sequence[str]) -> float:
    """The credit, from 0 to 1, for one prediction. A single human answer is matched after normalisation."""
    if _compared_verbatim(humans):
        return _credit(len(humans), len(humans)) if trim(prediction) == trim(humans[0]) else 0.0
    return _credit([normalise(human) for human in humans].count(normalise(prediction)), len(humans))


class Candidates:
    """The answers that a model can give, each in its commonest spelling."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self._verbatim = {trim(spelling): index for index, spelling in enumerate(spellings)}
        self._normalised = {normalise(spelling): index for index, spelling in enumerate(spellings)}

    def credits(self, humans: Sequence[str]) -> dict[int, float]:
        """`accuracy` of every candidate that earns any, without trying each."""
        if _compared_verbatim(humans):
            index, votes = self._verbatim, {trim(humans[0]): len(humans)}
        else:
            index, votes = self._normalised, Counter(map(normalise, humans))
        return {index[text]: _credit(count, len(humans)) for text, count in votes.items() if text in index}


def _compared_verbatim(humans: Sequence[str]) -> bool:
    return len(humans) > 1 and len({trim(human) for human in set(humans)}) == 1


def _credit(matches: int, humans: int) -> float:
    if humans == 1:
        return float(matches)
    # Each human is left out in turn, and three matches among the rest earn full credit.
    return (matches * min(3, max(matches - 1, 0)) + (humans - matches) * min(3, matches)) / (3 * humans)


def in_display_order(answer_types: Sequence[str] | set[str]) -> list[str]:
    return sorted(set(answer_types), key=lambda name: ((*USUAL_TYPES, name).index(name), name))


def summarise(credits: NDArray[np.floating], answer_types: pd.Categorical) -> dict[str, float]:
    """Percentages overall and for each answer type that has questions."""
    if not len(credits):
        return {}
    means = pd.Series(credits).groupby(answer_types).mean()
    by_type = {name: 100 * float(means[name]) for name in in_display_order(list(means.index))}
    return {"all": 100 * float(credits.mean()), **by_type}
