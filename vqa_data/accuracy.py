"""The official VQA accuracy, as its evaluator of March 2021 computes it."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

USUAL_TYPES = ("all", "yes_no", "number", "other")  # The whole, and VQA's answer types.

# How two or three annotators count. Officially each is left out in turn and three of the rest must match, so that
# even a unanimous answer falls short. Under "unanimous_full", all of the rest are enough.
CreditRule = Literal["leave_one_out", "unanimous_full"]
CREDIT_RULE: CreditRule = "unanimous_full"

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
    words = (
        _DIGITS.get(word, word)
        for word in _LONE_PERIOD.sub("", text, _MOST_PERIODS).lower().split()
    )
    return " ".join(_RESPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def in_sorted_parts(answer: str, separator: str) -> str:
    """One spelling for an answer that lists things in any order."""
    return ", ".join(sorted(filter(None, map(str.strip, answer.split(separator))), key=normalise))


def accuracy(prediction: str, humans: Sequence[str]) -> float:
    """The credit, from 0 to 1, for one prediction. A single human answer is matched after normalisation.

    With fewer than four human answers, the credit is the share of them that match.

    Example:
        accuracy("Two", ["2"] * 2 + ["3"] * 8)  # 0.6
    """
    credits = credits_of(humans)
    return (
        credits.normalised.get(normalise(prediction), 0.0)
        if credits.verbatim in (None, trim(prediction))
        else 0.0
    )


class Credits(NamedTuple):
    """What answers to one question earn."""

    normalised: dict[str, float]
    verbatim: (
        str | None
    )  # Where several annotators all agree, the only spelling that officially earns anything.


def credits_of(
    humans: Sequence[str], scores: Sequence[float] | None = None, rule: CreditRule = CREDIT_RULE
) -> Credits:
    """Where a file gives `scores` for its answers, they are the credits."""
    if scores is not None:
        return Credits(
            {normalise(text): score for score, text in sorted(zip(scores, humans, strict=True))},
            None,
        )
    votes = Counter(map(normalise, humans))
    unanimous = (
        len(votes) == 1 and len(humans) > 1 and len({trim(human) for human in set(humans)}) == 1
    )
    credits = {text: _credit(matches, len(humans), rule) for text, matches in votes.items()}
    return Credits(credits, trim(humans[0]) if unanimous else None)


class Candidates:
    """The answers that a model can give, each in its commonest spelling."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self._verbatim = {trim(spelling): index for index, spelling in enumerate(spellings)}
        self._normalised = {normalise(spelling): index for index, spelling in enumerate(spellings)}

    def earning(self, credits: Credits) -> dict[int, float]:
        """The credit of every candidate that earns any, without trying each."""
        if credits.verbatim is None:
            index, earned = self._normalised, credits.normalised
        else:
            index, earned = (
                self._verbatim,
                dict.fromkeys([credits.verbatim], *credits.normalised.values()),
            )
        return {index[text]: credit for text, credit in earned.items() if credit and text in index}


@lru_cache(maxsize=1024)
def _credit(matches: int, humans: int, rule: CreditRule) -> float:
    if humans == 1:
        return float(matches)
    # Each human is left out in turn, and enough matches among the rest earn full credit.
    enough = min(3, humans - 1) if rule == "unanimous_full" else 3
    return (matches * min(enough, matches - 1) + (humans - matches) * min(enough, matches)) / (
        enough * humans
    )


def in_display_order(answer_types: Sequence[str] | set[str]) -> list[str]:
    return sorted(set(answer_types), key=lambda name: ((*USUAL_TYPES, name).index(name), name))


def summarise(credits: NDArray[np.floating], answer_types: pd.Categorical) -> dict[str, float]:
    """Percentages overall and for each answer type that has questions."""
    if not len(credits):
        return {}
    means = pd.Series(credits).groupby(answer_types).mean()
    by_type = {name: 100 * float(means[name]) for name in in_display_order(list(means.index))}
    return {"all": 100 * float(credits.mean()), **by_type}


def balanced(credits: NDArray[np.floating], answers: NDArray[np.object_]) -> float:
    """The percentage if every majority answer counted the same, however common it is."""
    return 100 * float(pd.Series(credits).groupby(answers).mean().mean())
