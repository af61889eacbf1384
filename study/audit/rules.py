"""Selection rules: pure functions from one method and seed's candidates to the row that they pick."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

_BLIND_COLUMNS = ["trial", "epoch", "strength", "rung", "final"]


class NoPickError(Exception):
    """The rule has nothing to pick; the message says why."""


@dataclass(frozen=True)
class Terms:
    objective: str
    tolerance: float
    published_strength: float | None
    test: str
    zero_is_plain: bool = True


class Candidates:
    """Rows in order of trial, then epoch, so that the first maximum settles a tie."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table


class BlindCandidates:
    """Candidates with every column dropped that is not known to be open."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table[_BLIND_COLUMNS + [name for name in table.columns if name.startswith("val_")]]


def in_domain(candidates: BlindCandidates, terms: Terms) -> int:
    return _best(candidates.table[f"val_{terms.objective}"], "no epoch has finished")


def last_epoch(candidates: BlindCandidates, terms: Terms) -> int:
    finals = candidates.table[candidates.table["final"]]
    return _best(finals[f"val_{terms.objective}"], "no trial has finished")


def tolerance(candidates: BlindCandidates, terms: Terms) -> int:
    rungs = _finished_rungs(candidates)
    scores = rungs[f"val_{terms.objective}"]
    return _best(rungs["strength"].fillna(0)[scores >= scores.max() - terms.tolerance], "no rung has finished")


def balanced(candidates: BlindCandidates, terms: Terms) -> int:
    return _best(candidates.table["val_balanced"], "no epoch has finished")


def published(candidates: BlindCandidates, terms: Terms) -> int:
    rungs = _finished_rungs(candidates)
    if terms.published_strength is None:
        return _best(rungs["epoch"], "its rung has not finished")
    wanted = rungs[rungs["strength"] == terms.published_strength]
    return _best(wanted["epoch"], f"no finished rung has the published strength {terms.published_strength:g}")


def oracle(candidates: Candidates, terms: Terms) -> int:
    return _best(candidates.table[f"{terms.test}_{terms.objective}"], "nothing has been scored")


def _finished_rungs(candidates: BlindCandidates) -> pd.DataFrame:
    return candidates.table[candidates.table["rung"] & candidates.table["final"]]


def _best(scores: pd.Series, otherwise: str) -> int:
    if scores.isna().all():
        raise NoPickError(otherwise)
    return int(scores.idxmax())


@dataclass(frozen=True)
class Rule:
    picks: str
    standing: str
    assumes: str
    reads_test: bool
    choose: Callable[[pd.DataFrame, Terms], int]


def _blind(rule: Callable[[BlindCandidates, Terms], int], picks: str, standing: str, assumes: str = "nothing") -> Rule:
    return Rule(picks, standing, assumes, False, lambda table, terms: rule(BlindCandidates(table), terms))


RULES = {
    "in_domain": _blind(in_domain, "the best val score", "the honest pick, and the study's result"),
    "last_epoch": _blind(last_epoch, "the best val score among final epochs", "blind"),
    "tolerance": _blind(
        tolerance,
        "the strongest rung whose final val score is within the tolerance of the best rung's",
        "blind, if the tolerance was set before any sealed score existed",
        "that a stronger regularizer helps under the shift",
    ),
    "balanced": _blind(
        balanced, "the best val score averaged over answers", "blind", "that only the answers' frequencies shift"
    ),
    "published": _blind(
        published,
        "the rung at the published strength, at its final epoch",
        "blind here, but most papers chose their settings on the test set",
        "a shift like VQA-CP's",
    ),
    "oracle": Rule(
        "the best test score",
        "the test-set pick: the flawed practice, shown for comparison only",
        "the very shift that it is tested on",
        True,
        lambda table, terms: oracle(Candidates(table), terms),
    ),
}
