"""The selection gap, taken apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from study.audit.gain import Gain, from_outcomes
from study.audit.rules import HONEST, TEST_SET
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, best_so_far, expected_by_budget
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


def gaps(picks: pd.DataFrame, test: str, objective: str, groups: Sequence[str]) -> pd.DataFrame:
    """Return, by method and seed, the test-set pick's `gap` on `test` and its in-domain `price`."""
    honest = picks[picks["rule"] == HONEST].set_index(_SEARCH)
    on_test_set = picks[picks["rule"] == TEST_SET].set_index(_SEARCH)

    def gained(split: str, group: str) -> pd.Series:
        score = score_name(split, group)
        return on_test_set[score] - honest[score].reindex(on_test_set.index)

    table = pd.DataFrame({"gap": gained(test, objective), "price": 0 - gained(ID_TEST, objective)})
    for group in groups:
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
    at_best_val = scored.loc[scored.groupby("trial")[study.on_val()].idxmax()]
    seeds["epoch_alone"] = same_trial.groupby("seed")[tested].max() - honest[tested]
    seeds["configuration_alone"] = at_best_val.groupby("seed")[tested].max() - honest[tested]

    cross_fitted = None
    tuning = None
    if study.split:
        has_gap = bool(seeds["gap"].any())
        cross_fitted, tuning = _cross_fit(study, study.split, scored, honest, has_gap)
    seeds["tuning"] = tuning.seeds.points if tuning else np.nan
    seeds["luck"] = seeds["gap"] - seeds["tuning"]
    seeds["cross_fitted"] = honest[tested] + seeds["tuning"]
    return GapParts(method, seeds.reset_index(), cross_fitted, tuning)


def _cross_fit(
    study: "Study", split: ScoredSplit, scored: pd.DataFrame, honest: pd.DataFrame, has_gap: bool
) -> tuple[Estimate, Gain]:
    """Return the test-set pick's score on examples that it did not see, and its lead there."""
    honest_outcomes = split.outcomes_of(honest)
    fitted = honest_outcomes  # Where the test set agrees with val, there is nothing to take apart.
    if has_gap:
        pools = [scored[scored["seed"] == seed] for seed in honest.index]
        fitted = np.array(
            [split.cross_fitted(pool, study.tested(), study.objective) for pool in pools]
        )
    counted = split.in_group(study.objective)
    fitted = fitted[:, counted]
    clusters = split.clusters[counted]
    score = from_outcomes(fitted, np.zeros_like(fitted), clusters, has_gap).sampling
    return score, from_outcomes(fitted, honest_outcomes[:, counted], clusters, has_gap)


def transfer(study: "Study") -> pd.DataFrame:
    """Score the pick of each test set on every test set, less the honest pick's score there.

    There is a row for each method, seed and test set that the pick was `chosen_on`.
    """
    scores = {test: score_name(test, study.objective) for test in study.tests}
    columns = [*_SEARCH, *scores.values()]
    table = study.table.reindex(columns=columns)
    honest = study.picked(HONEST).reindex(columns=columns).set_index(_SEARCH)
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


def budget_curves(searched: pd.DataFrame, val: str, tested: str, in_order: bool) -> pd.DataFrame:
    """Return both picks' test score against the number of search trials.

    The trials are taken as independent draws, unless they can only be taken `in_order`.
    """
    curve = best_so_far if in_order else expected_by_budget
    parts = []
    searched = searched[[*_SEARCH, "trial", val, tested]].dropna(subset=tested)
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
            HONEST: honest,
            TEST_SET: on_test_set,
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
        for tolerance in TOLERANCES:
            terms = replace(study.terms(method), tolerance=tolerance)
            pick = study.picker.choose("tolerance", rungs, terms)
            rows.append((method, seed, tolerance, study.test, rungs.at[pick, study.tested()]))
            rows.append((method, seed, tolerance, ID_TEST, rungs.at[pick, study.in_domain()]))
    return pd.DataFrame(rows, columns=[*_SEARCH, "tolerance", "split", "score"]).dropna()
