"""Selection rules: each picks one row from the candidates of one method and seed.

To add one, list it in `RULES`. Reports, MLflow, the dashboard and the command line all take their
rules from there. A rule that does not say `reads_test` is only ever given the blind view.

The candidates come in order of trial and then epoch, so the first maximum settles a tie.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from study.record.splits import BALANCED, VAL, score_name

HONEST = "in_domain"  # The rule of the honest pick.
TEST_SET = "oracle"  # The rule of the test-set pick.


class NoPickError(Exception):
    """The rule has nothing to pick. The message says why."""


@dataclass(frozen=True)
class Terms:
    """What a rule needs to know besides the candidates."""

    val: str  # The column of the objective on val.
    tested: str  # The same on the test set.
    tolerance: float
    published: Mapping[str, Any] | None = None  # The method's published settings, if known.
    val_sign: int = 1  # A score times its sign is higher the better it is.
    test_sign: int = 1


def every_epoch(candidates: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return _some(candidates, "no epoch has finished")


def final_epochs(candidates: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    return _some(candidates[candidates["final"]], "no trial has finished")


def final_rungs(candidates: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    rungs = candidates[candidates["rung"] & candidates["final"]]
    return _some(rungs, "it has no finished rung")


def published_rung(candidates: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    if terms.published is None:
        raise NoPickError("its published settings are not known")
    rungs = final_rungs(candidates, terms)
    strength = terms.published.get("strength")
    if strength is None:
        return rungs
    why_none = f"no finished rung has the published strength {strength:g}"
    return _some(rungs[rungs["strength"] == strength], why_none)


def published_epochs(candidates: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    trials = published_rung(candidates, terms)["trial"]
    return candidates[candidates["trial"].isin(trials)]


def best_on_val(candidates: pd.DataFrame, terms: Terms) -> int:
    return _best(terms.val_sign * candidates[terms.val], "no epoch has finished")


def strongest_within_tolerance(candidates: pd.DataFrame, terms: Terms) -> int:
    scores = terms.val_sign * candidates[terms.val]
    strengths = candidates["strength"].fillna(0)
    return _best(strengths[scores >= scores.max() - terms.tolerance], "no rung has finished")


def best_balanced(candidates: pd.DataFrame, terms: Terms) -> int:
    balanced = score_name(VAL, BALANCED)
    scores = candidates.get(balanced, pd.Series(dtype=float))
    return _best(terms.val_sign * scores, f"there is no {balanced} score")


def latest(candidates: pd.DataFrame, terms: Terms) -> int:
    return _best(candidates["epoch"], "no epoch has finished")


def best_on_test(candidates: pd.DataFrame, terms: Terms) -> int:
    return _best(terms.test_sign * candidates[terms.tested], "nothing has been scored")


def _some(rows: pd.DataFrame, why_none: str) -> pd.DataFrame:
    if rows.empty:
        raise NoPickError(why_none)
    return rows


def _best(scores: pd.Series, why_none: str) -> int:
    if scores.isna().all():
        raise NoPickError(why_none)
    return int(scores.idxmax())


@dataclass(frozen=True)
class Rule:
    among: Callable[[pd.DataFrame, Terms], pd.DataFrame]  # The candidates that it considers.
    by: Callable[[pd.DataFrame, Terms], int]  # How it picks one of those.
    picks: str
    standing: str
    assumes: str = "nothing"
    reads_test: bool = False

    def choose(self, candidates: pd.DataFrame, terms: Terms) -> int:
        """Return the index of the pick, or raise NoPickError."""
        return self.by(self.among(candidates, terms), terms)


RULES = {
    HONEST: Rule(
        every_epoch,
        best_on_val,
        picks="the best val score",
        standing="the honest pick, and the study's result",
    ),
    "last_epoch": Rule(
        final_epochs,
        best_on_val,
        picks="the best val score among final epochs",
        standing="blind",
    ),
    "tolerance": Rule(
        final_rungs,
        strongest_within_tolerance,
        picks="the strongest rung whose final val score is within the tolerance of the best rung's",
        standing="blind, if the tolerance was set before any sealed score existed",
        assumes="that a stronger regularizer helps under the shift",
    ),
    "balanced": Rule(
        every_epoch,
        best_balanced,
        picks="the best val score when every label counts the same",
        standing="blind",
        assumes="that only the labels' frequencies shift",
    ),
    "published": Rule(
        published_rung,
        latest,
        picks="the rung at the published strength, at its final epoch",
        standing="blind here, but most papers chose their settings on the test set",
        assumes="a shift like the one in the method's paper",
    ),
    "published_oracle": Rule(
        published_epochs,
        best_on_test,
        picks="the rung at the published strength, at the epoch with the best test score",
        standing="what many papers report, and not blind",
        assumes="the very shift that it is tested on",
        reads_test=True,
    ),
    TEST_SET: Rule(
        every_epoch,
        best_on_test,
        picks="the best test score",
        standing="the test-set pick: the flawed practice, shown for comparison only",
        assumes="the very shift that it is tested on",
        reads_test=True,
    ),
}
