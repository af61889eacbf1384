"""Verdicts, intervals and cross-fitting hold for other metrics than a mean accuracy."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.metrics import CLAIMS, DESIGNS, verdicts
from study.audit.claims import Claim
from study.audit.study import Study
from study.record.frames import record_from_frames
from study.record.splits import Split

on_every_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=list(DESIGNS))


@pytest.mark.slow
@on_every_design
def test_a_gain_that_is_not_there_is_rarely_found(design):
    # At a true rate of 5%, more than 8 of 80 would come about twice in a hundred times.
    assert verdicts(design, gain=0, seeds=5, studies=80).reindex(CLAIMS).sum() <= 10


@on_every_design
def test_a_large_gain_is_found_and_a_large_loss_is_not(design):
    assert verdicts(design, design.large_gain, seeds=5, studies=4)["gain"] >= 75
    assert verdicts(design, -design.large_gain, seeds=5, studies=4)["no gain"] >= 75


GROUPS = ["small"] * 50 + ["large"] * 950


def right_on(small, large):
    return np.concatenate([100.0 * (np.arange(50) < small), 100.0 * (np.arange(950) < large)])


def study_of(outcomes, aggregate, methods=None, lower_is_better=False):
    """Return a study in which val prefers the first checkpoint."""
    outcomes = pd.DataFrame(outcomes)
    split = Split(sealed=True, aggregate=aggregate, lower_is_better=lower_is_better)
    rows = outcomes.index
    checkpoints = pd.DataFrame({"method": methods or "m", "seed": 0, "trial": rows, "epoch": 1})
    tested = pd.Series(split.over_groups(outcomes.T.groupby(np.array(GROUPS)).mean().T.to_numpy()))
    record = record_from_frames(
        checkpoints,
        {"val": pd.Series(90.0 - rows), "ood_test": tested},
        {"ood_test": outcomes},
        baseline=methods[0] if methods else None,
        splits={"ood_test": split},
        groups={"ood_test": GROUPS},
    )
    return Study(record)


@pytest.mark.parametrize(("aggregate", "weight"), [("worst_group", 1), ("group_mean", 0.5)])
def test_the_interval_is_a_paired_t_interval_within_the_group_that_differs(aggregate, weight):
    study = study_of([right_on(20, 900), right_on(30, 900)], aggregate, ["erm", "dro"])
    estimate = Claim(study, "dro").gain.sampling

    differences = [100] * 10 + [0] * 40
    half_width = 2.0096 * np.std(differences, ddof=1) / np.sqrt(50)  # t with 49 degrees of freedom.
    assert estimate.value == pytest.approx(weight * 20)
    assert estimate.high - estimate.value == pytest.approx(weight * half_width, rel=2e-3)


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_cross_fitting_selects_by_the_metric(lower_is_better):
    # The second has the better worst group by far, and the worse mean by far.
    outcomes = np.array([right_on(5, 940), right_on(35, 700)])
    study = study_of(
        100 - outcomes if lower_is_better else outcomes, "worst_group", None, lower_is_better
    )
    (parts,) = study.gap_parts
    assert parts.seeds[["gap", "tuning", "luck"]].iloc[0].tolist() == pytest.approx([60, 60, 0])


def test_cross_fitting_takes_the_luck_out_of_a_small_worst_group():
    rng = np.random.default_rng(0)
    chances = np.where(np.array(GROUPS) == "small", 0.5, 0.9)
    studies = [
        study_of(100.0 * (rng.random((20, 1000)) < chances), "worst_group") for _ in range(20)
    ]
    parts = pd.concat(study.gap_parts[0].seeds for study in studies)
    assert parts["gap"].mean() > 9
    assert abs(parts["tuning"].mean()) < 4
