"""The selection gap, taken apart."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from study.audit.gain import Gain
from study.audit.rules import HONEST, TEST_SET
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, Floats, best_so_far, expected_by_budget
from study.record.splits import ID_TEST, score_name

if TYPE_CHECKING:
    from study.audit.study import Study

TOLERANCES = 0, 0.5, 1, 2, 5, 10, 20, 50
_SEARCH = ["method", "seed"]


@dataclass(frozen=True)
class GapParts:
    method: str
    # A row per seed: gap, luck, tuning, cross_fitted, price, epoch_alone, configuration_alone.
    seeds: pd.DataFrame
    # These are averaged over seeds, and are None with scores alone.
    cross_fitted: Estimate | None
    tuning: Gain | None


def gaps(study: "Study") -> pd.DataFrame:
    """Return, by method and seed, the test-set pick's `gap` and its in-domain `price`."""
    picks = study.picks
    test = study.test
    objective = study.objective
    honest = picks[picks["rule"] == HONEST].set_index(_SEARCH)
    on_test_set = picks[picks["rule"] == TEST_SET].set_index(_SEARCH)

    def gained(split: str, group: str) -> pd.Series:
        score = score_name(split, group)
        return study.merit(on_test_set, score) - study.merit(honest, score)[on_test_set.index]

    table = pd.DataFrame({"gap": gained(test, objective), "price": 0 - gained(ID_TEST, objective)})
    for group in study.groups:
        if score_name(test, group) in picks:
            table[f"gap_{group}"] = gained(test, group)
    return table.dropna(subset="gap").reset_index()


def gap_parts(study: "Study") -> list[GapParts]:
    """Take apart the gap of each method that had more than one candidate to choose from."""
    parts = []
    for method, method_gaps in study.gaps.groupby("method", sort=False):
        scored = study.candidates(method).dropna(subset=study.tested())
        if len(scored) > len(method_gaps):
            parts.append(_parts_of(study, method, scored, method_gaps))
    return parts


def _parts_of(study: "Study", method: str, scored: pd.DataFrame, gaps: pd.DataFrame) -> GapParts:
    tested = study.tested()
    seeds = gaps.set_index("seed")[["gap", "price"]]
    honest = study.picked(HONEST, method).set_index("seed").loc[seeds.index]

    same_trial = scored[scored["trial"].isin(honest["trial"])]
    at_best_val = scored.loc[study.merit(scored, study.on_val()).groupby(scored["trial"]).idxmax()]
    for source, pool in (("epoch_alone", same_trial), ("configuration_alone", at_best_val)):
        best = study.merit(pool, tested).groupby(pool["seed"]).max()
        seeds[source] = best - study.merit(honest, tested)

    cross_fitted = None
    tuning = None
    seeds["tuning"] = np.nan
    if study.split:
        split = study.split
        has_gap = bool(seeds["gap"].any())
        outcomes = split.outcomes_of(honest)
        # Where the test set agrees with val, there is nothing to take apart.
        fitted = _cross_fitted(study, split, scored, honest.index) if has_gap else outcomes
        cross_fitted = split.estimate(fitted, study.objective, has_gap)
        tuning = split.gain(fitted, outcomes, study.objective, has_gap)
        change = split.scores(fitted, study.objective) - split.scores(outcomes, study.objective)
        seeds["tuning"] = study.scale.sign * change
    seeds["luck"] = seeds["gap"] - seeds["tuning"]
    seeds["cross_fitted"] = honest[tested] + study.scale.sign * seeds["tuning"]
    return GapParts(method, seeds.reset_index(), cross_fitted, tuning)


def _cross_fitted(
    study: "Study", split: ScoredSplit, scored: pd.DataFrame, seeds: pd.Index
) -> Floats:
    """Return the outcomes of each seed's test-set pick, on examples that it did not see."""
    pools = [scored[scored["seed"] == seed] for seed in seeds]
    return np.array([split.cross_fitted(pool, study.tested(), study.objective) for pool in pools])


def transfer(study: "Study") -> pd.DataFrame:
    """Score the pick of each test set on every test set, as its gain over the honest pick.

    There is a row for each method, seed and test set that the pick was `chosen_on`.
    """
    scores = {test: score_name(test, study.objective) for test in study.tests}
    columns = [*_SEARCH, *scores.values()]

    def merits(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows.reindex(columns=columns)
        return rows.assign(**{score: study.merit(rows, score) for score in scores.values()})

    table = merits(study.table)
    honest = merits(study.picked(HONEST)).set_index(_SEARCH)
    parts = []
    for test, score in scores.items():
        best = table.dropna(subset=score).groupby(_SEARCH)[score].idxmax()
        picks = table.loc[best].set_index(_SEARCH)
        changes = picks - honest.reindex(picks.index)
        parts.append(changes.assign(chosen_on=test).reset_index())
    return pd.concat(parts, ignore_index=True)


def budgets(table: pd.DataFrame) -> pd.DataFrame:
    """Count each search's `trials`, `candidates` and `seconds`, and its most `epochs`."""
    searches = table.groupby(_SEARCH, sort=False)
    counts = searches.agg(
        trials=("trial", "nunique"), epochs=("epoch", "max"), candidates=("epoch", "size")
    )
    return counts.assign(seconds=searches["seconds"].sum(min_count=1)).reset_index()


def budget_curves(study: "Study", searched: pd.DataFrame, in_order: bool) -> pd.DataFrame:
    """Return both picks' test score against the number of search trials.

    The trials are taken as independent draws, unless they can only be taken `in_order`.
    """
    curve = best_so_far if in_order else expected_by_budget
    parts = []
    val = study.on_val()
    tested = study.tested()
    merits = {score: study.merit(searched, score) for score in (val, tested)}
    searched = searched[[*_SEARCH, "trial"]].assign(**merits).dropna(subset=tested)
    for (method, seed), candidates in searched.groupby(_SEARCH, sort=False):
        by_trial = candidates.groupby("trial", sort=False)
        at_best_val = candidates.loc[by_trial[val].idxmax()]
        best_tested = by_trial[tested].max()
        honest = curve(at_best_val[val], at_best_val[tested])
        on_test_set = curve(best_tested, best_tested)
        columns = {
            "method": method,
            "seed": seed,
            "trials": np.arange(1, len(honest) + 1),
            HONEST: study.scale.sign * honest,
            TEST_SET: study.scale.sign * on_test_set,
            "gap": on_test_set - honest,
        }
        parts.append(pd.DataFrame(columns))
    if not parts:
        return pd.DataFrame(columns=[*_SEARCH, "trials", HONEST, TEST_SET, "gap"])
    return pd.concat(parts, ignore_index=True)


def tolerance_curves(study: "Study") -> pd.DataFrame:
    """Return what the `tolerance` rule would have picked with other tolerances."""
    rows = []
    for (method, seed), rungs in study.final_rungs.sort_index().groupby(_SEARCH, sort=False):
        if len(rungs) < 2:
            continue
        for steps in TOLERANCES:
            tolerance = steps * study.val_scale.step
            terms = replace(study.terms(method), tolerance=tolerance)
            pick = study.picker.choose("tolerance", rungs, terms)
            rows.append((method, seed, tolerance, study.test, rungs.at[pick, study.tested()]))
            rows.append((method, seed, tolerance, ID_TEST, rungs.at[pick, study.in_domain()]))
    return pd.DataFrame(rows, columns=[*_SEARCH, "tolerance", "split", "score"]).dropna()
