"""Selection rules: pure functions from one method and seed's candidates to the row that they pick."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

HONEST = "in_domain"  # The rule of the honest pick.
TEST_SET = "oracle"  # The rule of the test-set pick.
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
    imported: bool = False


class Candidates:
    """Rows in order of trial, then epoch, so that the first maximum settles a tie."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table


class BlindCandidates:
    """Candidates with every column dropped that is not known to be open."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table[
            _BLIND_COLUMNS + [name for name in table.columns.tolist() if name.startswith("val_")]
        ]


def in_domain(candidates: BlindCandidates, terms: Terms) -> int:
    return _best(candidates.table[f"val_{terms.objective}"], "no epoch has finished")


def tolerance(candidates: BlindCandidates, terms: Terms) -> int:
    scores = candidates.table[f"val_{terms.objective}"]
    strengths = candidates.table["strength"].fillna(0)
    return _best(strengths[scores >= scores.max() - terms.tolerance], "no rung has finished")


def balanced(candidates: BlindCandidates, terms: Terms) -> int:
    return _best(candidates.table["val_balanced"], "there is no val_balanced score")


def latest(candidates: BlindCandidates, terms: Terms) -> int:
    return _best(candidates.table["epoch"], "no epoch has finished")


def oracle(candidates: Candidates, terms: Terms) -> int:
    return _best(candidates.table[f"{terms.test}_{terms.objective}"], "nothing has been scored")


def _every_epoch(table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return _some(table, "no epoch has finished")


def _final_epochs(table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return _some(table[table["final"]], "no trial has finished")


def _final_rungs(table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return _some(table[table["rung"] & table["final"]], "it has no finished rung")


def _published_rung(table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    if terms.imported:
        raise NoPickError("the published settings of imported runs are not known")
    rungs, strength = _final_rungs(table, terms), terms.published_strength
    if strength is not None:
        return _some(
            rungs[rungs["strength"] == strength],
            f"no finished rung has the published strength {strength:g}",
        )
    return rungs


def _published_epochs(table: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return table[table["trial"].isin(_published_rung(table, terms)["trial"])]


def _some(rows: pd.DataFrame, otherwise: str) -> pd.DataFrame:
    if rows.empty:
        raise NoPickError(otherwise)
    return rows


def _best(scores: pd.Series, otherwise: str) -> int:
    if scores.isna().all():
        raise NoPickError(otherwise)
    return int(scores.idxmax())


@dataclass(frozen=True)
class Rule:
    among: Callable[[pd.DataFrame, Terms], pd.DataFrame]  # The candidates that it considers.
    blindly: (
        Callable[[BlindCandidates, Terms], int] | None
    )  # How it picks one; None for the best test score.
    picks: str
    standing: str
    assumes: str = "nothing"

    @property
    def reads_test(self) -> bool:
        return self.blindly is None

    def choose(self, table: pd.DataFrame, terms: Terms) -> int:
        if self.blindly is None:
            return oracle(Candidates(self.among(table, terms)), terms)
        candidates = BlindCandidates(table)
        candidates.table = self.among(candidates.table, terms)
        return self.blindly(candidates, terms)

    def each_seed(self, table: pd.DataFrame, terms: Terms) -> dict[int, pd.DataFrame]:
        """For each seed that has a pick: its row, and the seed's candidates."""
        found = {}
        for _, own in table.groupby("seed"):
            with suppress(NoPickError):
                found[self.choose(own, terms)] = own
        return found


RULES = {
    "in_domain": Rule(
        _every_epoch, in_domain, "the best val score", "the honest pick, and the study's result"
    ),
    "last_epoch": Rule(_final_epochs, in_domain, "the best val score among final epochs", "blind"),
    "tolerance": Rule(
        _final_rungs,
        tolerance,
        "the strongest rung whose final val score is within the tolerance of the best rung's",
        "blind, if the tolerance was set before any sealed score existed",
        "that a stronger regularizer helps under the shift",
    ),
    "balanced": Rule(
        _every_epoch,
        balanced,
        "the best val score averaged over answers",
        "blind",
        "that only the answers' frequencies shift",
    ),
    "published": Rule(
        _published_rung,
        latest,
        "the rung at the published strength, at its final epoch",
        "blind here, but most papers chose their settings on the test set",
        "a shift like VQA-CP's",
    ),
    "published_oracle": Rule(
        _published_epochs,
        None,
        "the rung at the published strength, at the epoch with the best test score",
        "what Teney et al. and Shrestha et al. report, and not blind",
        "the very shift that it is tested on",
    ),
    "oracle": Rule(
        _every_epoch,
        None,
        "the best test score",
        "the test-set pick: the flawed practice, shown for comparison only",
        "the very shift that it is tested on",
    ),
}
