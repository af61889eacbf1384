"""The selection gap, taken apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from study.audit.rules import RULES, Terms
from study.audit.statistics import CrossFit, Estimate, best_so_far, expected_by_budget
from study.audit.study import Study


@dataclass(frozen=True)
class GapParts:
    method: str
    # A row per seed: gap, luck, tuning, cross_fitted, price, epoch_alone, configuration_alone.
    seeds: pd.DataFrame
    # With the picks held fixed and averaged over seeds.
    cross_fitted: Estimate | None
    tuning: Estimate | None


def gap_parts(study: Study) -> list[GapParts]:
    """For each method that had more than one candidate to choose from."""
    if study.gaps.empty:
        return []
    ood, counted = f"ood_test_{study.objective}", study.of_type(study.objective)
    cross_fit = CrossFit(study.questions("ood_test")["image"], counted)
    found = []
    for method, gaps in study.gaps.groupby("method", sort=False):
        scored = study.table[(study.table["method"] == method) & study.table[ood].notna()]
        if len(scored) == len(gaps):
            continue
        honest = study.picked("in_domain", method).set_index("seed").loc[gaps["seed"]]
        rows, fitted = [], []
        for gap in gaps.itertuples():
            candidates, pick = scored[scored["seed"] == gap.seed], honest.loc[gap.seed]
            keys = list(zip(candidates["trial"], candidates["epoch"], strict=True))
            fitted.append(cross_fit.scores(len(keys), lambda index: study.credits(*keys[index])))  # noqa: B023
            tuning = (fitted[-1] - study.credits(pick["trial"], pick["epoch"]))[counted].mean()
            at_best_val = candidates.loc[candidates.groupby("trial")[f"val_{study.objective}"].idxmax()]
            rows.append(
                {
                    "seed": gap.seed,
                    "gap": gap.gap,
                    "luck": gap.gap - tuning,
                    "tuning": tuning,
                    "cross_fitted": pick[ood] + tuning,
                    "price": gap.price,
                    "epoch_alone": candidates.loc[candidates["trial"] == pick["trial"], ood].max() - pick[ood],
                    "configuration_alone": at_best_val[ood].max() - pick[ood],
                }
            )
        mean = np.mean(fitted, axis=0)
        intervals = (study.bootstrap.mean(scores, counted) for scores in (mean, mean - study.mean_credits(honest)))
        found.append(GapParts(method, pd.DataFrame(rows), *intervals))
    return found


def budget_curves(study: Study) -> pd.DataFrame:
    """Both picks' OOD score against the number of search trials. Rungs are not independent, and stay out."""
    val, ood = f"val_{study.objective}", f"ood_test_{study.objective}"
    curve = best_so_far if study.settings.sampler == "tpe" else expected_by_budget
    ended = [name for name, trial in study.trials.items() if trial.origin == "search" and trial.state != "running"]
    searched = study.table[study.table["trial"].isin(ended) & study.table[ood].notna()]
    parts = [pd.DataFrame(columns=["method", "seed", "trials", "in_domain", "oracle", "gap"])]
    for (method, seed), candidates in searched.groupby(["method", "seed"], sort=False):
        by_trial = candidates.groupby("trial", sort=False)
        at_best_val, at_best_ood = candidates.loc[by_trial[val].idxmax()], by_trial[ood].max()
        honest, oracle = curve(at_best_val[val], at_best_val[ood]), curve(at_best_ood, at_best_ood)
        columns = {
            "trials": np.arange(1, len(honest) + 1),
            "in_domain": honest,
            "oracle": oracle,
            "gap": oracle - honest,
        }
        parts.append(pd.DataFrame({"method": method, "seed": seed, **columns}))
    return pd.concat(parts[1:] or parts, ignore_index=True)


def tolerance_curves(study: Study, tolerances: tuple[float, ...] = (0, 0.5, 1, 2, 5, 10, 20, 50)) -> pd.DataFrame:
    """What the `tolerance` rule would have picked. Choosing a tolerance from this is test selection."""
    rows = []
    for (method, seed), rungs in study.final_rungs.sort_index().groupby(["method", "seed"], sort=False):
        for tolerance in tolerances if len(rungs) > 1 else ():
            pick = rungs.loc[RULES["tolerance"].choose(rungs, Terms(study.objective, tolerance, None))]
            scores = {split: pick[f"{split}_{study.objective}"] for split in ("id_test", "ood_test")}
            rows.append(
                {"method": method, "seed": seed, "tolerance": tolerance, "strength": pick["strength"], **scores}
            )
    return pd.DataFrame(rows, columns=["method", "seed", "tolerance", "strength", "id_test", "ood_test"]).dropna()
