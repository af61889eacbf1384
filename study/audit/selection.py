"""The selection gap, taken apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from study.audit import rules
from study.audit.gain import Gain, from_credits
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, best_so_far, expected_by_budget

TOLERANCES = 0, 0.5, 1, 2, 5, 10, 20, 50
_KEYS = ["method", "seed", "trial", "epoch"]


@dataclass(frozen=True)
class GapParts:
    method: str
    # A row per seed: gap, luck, tuning, cross_fitted, price, epoch_alone, configuration_alone.
    seeds: pd.DataFrame
    # Averaged over seeds. None with scores alone.
    cross_fitted: Estimate | None
    tuning: Gain | None


def gaps(
    picks: pd.DataFrame, test: str, objective: str, answer_types: Sequence[str]
) -> pd.DataFrame:
    """For each method and seed: what the test-set pick gains on `test`, and its `price` on `id_test`."""
    honest, oracle = (
        picks[picks["rule"] == rule].set_index(["method", "seed"])
        for rule in ("in_domain", "oracle")
    )

    def gained(score: str) -> pd.Series:
        return oracle[score] - honest[score].reindex(oracle.index)

    by_type = {
        f"gap_{name}": gained(f"{test}_{name}")
        for name in answer_types
        if f"{test}_{name}" in picks
    }
    table = pd.DataFrame(
        {
            "gap": gained(f"{test}_{objective}"),
            "price": 0 - gained(f"id_test_{objective}"),
            **by_type,
        }
    )
    return table.dropna(subset="gap").reset_index()


def gap_parts(
    table: pd.DataFrame,
    picks: pd.DataFrame,
    gaps: pd.DataFrame,
    split: ScoredSplit | None,
    test: str,
    objective: str,
) -> list[GapParts]:
    """For each method that had more than one candidate to choose from. Luck and tuning need the `split`."""
    tested, found = f"{test}_{objective}", []
    table, picks = (
        rows[[*_KEYS, f"val_{objective}", tested]]
        for rows in (table, picks[picks["rule"] == "in_domain"])
    )
    for method, own in gaps.groupby("method", sort=False):
        scored = table[(table["method"] == method) & table[tested].notna()]
        if len(scored) == len(own):
            continue
        seeds = own.set_index("seed")[["gap", "price"]]
        honest = picks[picks["method"] == method].set_index("seed").loc[seeds.index]
        same_trial = scored[scored["trial"].isin(honest["trial"])]
        at_best_val = scored.loc[scored.groupby("trial")[f"val_{objective}"].idxmax()]
        for name, rows in (("epoch_alone", same_trial), ("configuration_alone", at_best_val)):
            seeds[name] = rows.groupby("seed")[tested].max() - honest[tested]
        cross_fitted, tuning = None, None
        if split:
            counted, fitted = split.of_type(objective), (honest_credits := split.credits_of(honest))
            # Where the test set agrees with val in every seed there is no gap, and so nothing to take apart.
            if chose := bool(seeds["gap"].any()):
                pools = (scored[scored["seed"] == seed] for seed in seeds.index)
                fitted = np.array([split.cross_fitted(pool, test, objective) for pool in pools])
            fitted, images = fitted[:, counted], split.images[counted]
            cross_fitted = from_credits(fitted, np.zeros_like(fitted), images, chose).images
            tuning = from_credits(fitted, honest_credits[:, counted], images, chose)
        seeds["tuning"] = tuning.seeds.points if tuning else np.nan
        seeds = seeds.assign(
            luck=seeds["gap"] - seeds["tuning"], cross_fitted=honest[tested] + seeds["tuning"]
        )
        found.append(GapParts(method, seeds.reset_index(), cross_fitted, tuning))
    return found


def transfer(
    table: pd.DataFrame, honest: pd.DataFrame, tests: Sequence[str], objective: str
) -> pd.DataFrame:
    """For each method, seed and test set that a pick is `chosen_on`: its scores on all, less the honest pick's."""
    keys, scores, parts = ["method", "seed"], [f"{test}_{objective}" for test in tests], []
    table, honest = (rows.reindex(columns=keys + scores) for rows in (table, honest))
    for test, score in zip(tests, scores, strict=True):
        picks = table.loc[table.dropna(subset=score).groupby(keys)[score].idxmax()].set_index(keys)
        parts.append(
            (picks - honest.set_index(keys).reindex(picks.index))
            .assign(chosen_on=test)
            .reset_index()
        )
    return pd.concat(parts, ignore_index=True)


def given(table: pd.DataFrame) -> pd.DataFrame:
    """For each method and seed: its `trials`, the most `epochs` of any, its `candidates` and its `seconds`."""
    seeds = table.groupby(["method", "seed"], sort=False)
    counts = seeds.agg(
        trials=("trial", "nunique"), epochs=("epoch", "max"), candidates=("epoch", "size")
    )
    return counts.assign(seconds=seeds["seconds"].sum(min_count=1)).reset_index()


def budget_curves(
    searched: pd.DataFrame, test: str, objective: str, in_order: bool
) -> pd.DataFrame:
    """Both picks' test score against the number of search trials, which are independent unless `in_order`."""
    val, tested = f"val_{objective}", f"{test}_{objective}"
    curve = best_so_far if in_order else expected_by_budget
    parts = [pd.DataFrame(columns=["method", "seed", "trials", "in_domain", "oracle", "gap"])]
    searched = searched[[*_KEYS, val, tested]].dropna(subset=tested)
    for (method, seed), candidates in searched.groupby(["method", "seed"], sort=False):
        by_trial = candidates.groupby("trial", sort=False)
        at_best_val, best = candidates.loc[by_trial[val].idxmax()], by_trial[tested].max()
        honest, oracle = curve(at_best_val[val], at_best_val[tested]), curve(best, best)
        columns = {"trials": np.arange(1, len(honest) + 1), "in_domain": honest, "oracle": oracle}
        parts.append(
            pd.DataFrame({"method": method, "seed": seed, **columns, "gap": oracle - honest})
        )
    return pd.concat(parts[1:] or parts, ignore_index=True)


def tolerance_curves(final_rungs: pd.DataFrame, test: str, objective: str) -> pd.DataFrame:
    """What the `tolerance` rule would have picked. Choosing a tolerance from this is test selection."""
    rows = []
    for (method, seed), rungs in final_rungs.sort_index().groupby(["method", "seed"], sort=False):
        candidates = rules.BlindCandidates(rungs)
        for tolerance in TOLERANCES if len(rungs) > 1 else ():
            pick = rules.tolerance(candidates, rules.Terms(objective, tolerance, None, test))
            for split in (test, "id_test"):
                rows.append(
                    (method, seed, tolerance, split, rungs.at[pick, f"{split}_{objective}"])
                )
    return pd.DataFrame(rows, columns=["method", "seed", "tolerance", "split", "score"]).dropna()
