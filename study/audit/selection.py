"""The selection gap, taken apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from study.audit.rules import RULES, Terms
from study.audit.scored_split import ScoredSplit
from study.audit.statistics import CrossFit, Estimate, best_so_far, expected_by_budget

TOLERANCES = 0, 0.5, 1, 2, 5, 10, 20, 50


@dataclass(frozen=True)
class GapParts:
    method: str
    # A row per seed: gap, luck, tuning, cross_fitted, price, epoch_alone, configuration_alone.
    seeds: pd.DataFrame
    # With the picks held fixed and averaged over seeds.
    cross_fitted: Estimate | None
    tuning: Estimate | None


def gaps(picks: pd.DataFrame, test: str, objective: str, answer_types: Sequence[str]) -> pd.DataFrame:
    """For each method and seed: what the test-set pick gains on `test`, and its `price` on `id_test`."""
    honest, oracle = (picks[picks["rule"] == rule].set_index(["method", "seed"]) for rule in ("in_domain", "oracle"))

    def gained(score: str) -> pd.Series:
        return oracle[score] - honest[score].reindex(oracle.index)

    by_type = {f"gap_{name}": gained(f"{test}_{name}") for name in answer_types if f"{test}_{name}" in picks}
    table = pd.DataFrame({"gap": gained(f"{test}_{objective}"), "price": 0 - gained(f"id_test_{objective}"), **by_type})
    return table.dropna(subset="gap").reset_index()


def gap_parts(
    table: pd.DataFrame, picks: pd.DataFrame, gaps: pd.DataFrame, split: ScoredSplit, test: str, objective: str
) -> list[GapParts]:
    """For each method that had more than one candidate to choose from."""
    tested, counted = f"{test}_{objective}", split.of_type(objective)
    cross_fit = CrossFit(split.questions["image"], counted)
    found = []
    for method, own in gaps.groupby("method", sort=False):
        scored = table[(table["method"] == method) & table[tested].notna()]
        if len(scored) == len(own):
            continue
        honest = picks[(picks["rule"] == "in_domain") & (picks["method"] == method)].set_index("seed").loc[own["seed"]]
        rows, fitted = [], []
        for gap in own.itertuples():
            candidates, pick = scored[scored["seed"] == gap.seed], honest.loc[gap.seed]
            keys = list(zip(candidates["trial"], candidates["epoch"], strict=True))
            fitted.append(cross_fit.scores(len(keys), lambda index: split.credits(*keys[index])))  # noqa: B023
            tuning = (fitted[-1] - split.credits(pick["trial"], pick["epoch"]))[counted].mean()
            at_best_val = candidates.loc[candidates.groupby("trial")[f"val_{objective}"].idxmax()]
            rows.append(
                {
                    "seed": gap.seed,
                    "gap": gap.gap,
                    "luck": gap.gap - tuning,
                    "tuning": tuning,
                    "cross_fitted": pick[tested] + tuning,
                    "price": gap.price,
                    "epoch_alone": candidates.loc[candidates["trial"] == pick["trial"], tested].max() - pick[tested],
                    "configuration_alone": at_best_val[tested].max() - pick[tested],
                }
            )
        mean = np.mean(fitted, axis=0)
        gained = mean - split.credits_of(honest).mean(axis=0)
        found.append(GapParts(method, pd.DataFrame(rows), *(split.bootstrap.mean(x, counted) for x in (mean, gained))))
    return found


def budget_curves(searched: pd.DataFrame, test: str, objective: str, in_order: bool) -> pd.DataFrame:
    """Both picks' test score against the number of search trials, which are independent unless `in_order`."""
    val, tested = f"val_{objective}", f"{test}_{objective}"
    curve = best_so_far if in_order else expected_by_budget
    parts = [pd.DataFrame(columns=["method", "seed", "trials", "in_domain", "oracle", "gap"])]
    for (method, seed), candidates in searched.dropna(subset=tested).groupby(["method", "seed"], sort=False):
        by_trial = candidates.groupby("trial", sort=False)
        at_best_val, best = candidates.loc[by_trial[val].idxmax()], by_trial[tested].max()
        honest, oracle = curve(at_best_val[val], at_best_val[tested]), curve(best, best)
        columns = {"trials": np.arange(1, len(honest) + 1), "in_domain": honest, "oracle": oracle}
        parts.append(pd.DataFrame({"method": method, "seed": seed, **columns, "gap": oracle - honest}))
    return pd.concat(parts[1:] or parts, ignore_index=True)


def tolerance_curves(final_rungs: pd.DataFrame, test: str, objective: str) -> pd.DataFrame:
    """What the `tolerance` rule would have picked. Choosing a tolerance from this is test selection."""
    rows = []
    for (method, seed), rungs in final_rungs.sort_index().groupby(["method", "seed"], sort=False):
        for tolerance in TOLERANCES if len(rungs) > 1 else ():
            pick = rungs.loc[RULES["tolerance"].choose(rungs, Terms(objective, tolerance, None, test))]
            rows += [(method, seed, tolerance, split, pick[f"{split}_{objective}"]) for split in (test, "id_test")]
    return pd.DataFrame(rows, columns=["method", "seed", "tolerance", "split", "score"]).dropna()
