"""This module computes the official VQA accuracy, as the evaluator of March 2021 does."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

USUAL_TYPES = ("all", "yes_no", "number", "other")  # The whole, and VQA's answer types.

# How two or three annotators count. Officially each is left out in turn and three of the rest must
# match, so that even a unanimous answer falls short. Under "unanimous_full", all of the rest are
# enough.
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
    'twas ain't aren't can't could've couldn't didn't doesn't don't hadn't hasn't haven't he'd he's
    how'd how'll how's isn't it'd it'll ma'am might've mightn't must've mustn't needn't not've
    o'clock oughtn't shan't should've shouldn't somebody'll somebody's someone'd someone'll
    someone's something'd something'll that's there'd there're there's they'd they'll they're
    they've wasn't we've weren't what'll what're what's what've when's where'd where's where've
    who'd who'll who's who've why'll why're why's won't would've wouldn't y'all you'd you'll you're
    you've couldn't've hadn't've he'd've it'd've mightn't've 'ow's'at she'd've shouldn't've
    somebody'd've someone'd've something'd've there'd've they'd've we'd've who'd've wouldn't've
    y'all'll y'all'd've you'd've
"""
# A contraction that lacks one of its apostrophes gets it back.
_RESPELLINGS = {
    word[:position] + word[position + 1 :]: word
    for word in _CONTRACTIONS.split()
    for position, character in enumerate(word)
    if character == "'"
}
_RESPELLINGS["somebody'd"] = "somebodyd"  # The evaluator has this entry backwards.


def trim(answer: str) -> str:
    """Strip an answer and turn its line breaks and tabs into spaces, as the evaluator does."""
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=1 << 19)
def normalise(answer: str) -> str:
    """Return an answer in lower case, with digits for number words, no punctuation or articles."""
    original = trim(answer)
    has_thousands = _DIGIT_COMMA_DIGIT.search(original) is not None
    text = original
    for mark in _MARKS:
        if mark in original:
            is_deleted = has_thousands or f"{mark} " in original or f" {mark}" in original
            text = text.replace(mark, "" if is_deleted else " ")
    text = _LONE_PERIOD.sub("", text, _MOST_PERIODS)
    words = [_DIGITS.get(word, word) for word in text.lower().split()]
    return " ".join(_RESPELLINGS.get(word, word) for word in words if word not in _ARTICLES)


def in_sorted_parts(answer: str, separator: str) -> str:
    """Return one spelling for an answer that lists things in any order."""
    parts = [part.strip() for part in answer.split(separator) if part.strip()]
    return ", ".join(sorted(parts, key=normalise))


def accuracy(prediction: str, humans: Sequence[str]) -> float:
    """Return the credit, from 0 to 1, that one prediction earns against the human answers.

    A single human answer is matched after normalisation. With fewer than four human answers, the
    credit is the share of them that match.

    Example:
        accuracy("Two", ["2"] * 2 + ["3"] * 8)  # 0.6
    """
    credits = credits_of(humans)
    if credits.verbatim is not None and credits.verbatim != trim(prediction):
        return 0.0
    return credits.normalised.get(normalise(prediction), 0.0)


class Credits(NamedTuple):
    """These are the credits that answers to one question earn."""

    # The credit of each normalised answer.
    normalised: dict[str, float]
    # Where several annotators all agree, this is the only spelling that officially earns anything.
    verbatim: str | None


def credits_of(
    humans: Sequence[str], scores: Sequence[float] | None = None, rule: CreditRule = CREDIT_RULE
) -> Credits:
    """Return what each answer to one question earns.

    Where a file gives `scores` for its answers, they are the credits.
    """
    if scores is not None:
        # Of two answers that are normalised alike, the one with the higher score comes last.
        rising = sorted(zip(scores, humans, strict=True))
        return Credits({normalise(text): score for score, text in rising}, None)
    votes = Counter(map(normalise, humans))
    credits = {text: _credit(matches, len(humans), rule) for text, matches in votes.items()}
    if len(votes) == 1 and len(humans) > 1:
        spellings = {trim(human) for human in set(humans)}
        if len(spellings) == 1:
            return Credits(credits, spellings.pop())
    return Credits(credits, None)


class CandidateAnswers:
    """These are the answers that a model can give, each in its commonest spelling."""

    def __init__(self, spellings: Sequence[str]) -> None:
        self._verbatim = {trim(spelling): index for index, spelling in enumerate(spellings)}
        self._normalised = {normalise(spelling): index for index, spelling in enumerate(spellings)}

    def earning(self, credits: Credits) -> dict[int, float]:
        """Return the credit of every candidate that earns any, by the candidate's index."""
        if credits.verbatim is None:
            indices = self._normalised
            earned = credits.normalised
        else:
            (unanimous_credit,) = credits.normalised.values()
            indices = self._verbatim
            earned = {credits.verbatim: unanimous_credit}
        return {
            indices[text]: credit for text, credit in earned.items() if credit and text in indices
        }


@lru_cache(maxsize=1024)
def _credit(matches: int, humans: int, rule: CreditRule) -> float:
    if humans == 1:
        return float(matches)
    # Each human is left out in turn, and enough matches among the rest earn full credit.
    enough = min(3, humans - 1) if rule == "unanimous_full" else 3
    with_a_match_left_out = matches * min(enough, matches - 1)
    with_another_left_out = (humans - matches) * min(enough, matches)
    return (with_a_match_left_out + with_another_left_out) / (enough * humans)


def in_display_order(answer_types: Sequence[str] | set[str]) -> list[str]:
    """Return the distinct answer types: the usual ones first, and then the rest alphabetically."""
    distinct = set(answer_types)
    usual = [name for name in USUAL_TYPES if name in distinct]
    return usual + sorted(distinct.difference(USUAL_TYPES))


def summarise(credits: NDArray[np.floating], answer_types: pd.Categorical) -> dict[str, float]:
    """Return the accuracy in percent, overall and for each answer type that has questions."""
    if not len(credits):
        return {}
    means = pd.Series(credits).groupby(answer_types).mean()
    by_type = {name: 100 * float(means[name]) for name in in_display_order(list(means.index))}
    return {"all": 100 * float(credits.mean()), **by_type}


def balanced(credits: NDArray[np.floating], answers: NDArray[np.object_]) -> float:
    """Return the accuracy in percent if every majority answer counted the same, however common."""
    mean_by_answer = pd.Series(credits).groupby(answers).mean()
    return 100 * float(mean_by_answer.mean())
