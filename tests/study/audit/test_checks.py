"""The checks that every study gets, on constructed figures."""

import numpy as np
import pandas as pd
import pytest

from study.audit.checks import (
    CHECKS,
    weigh_doses,
    weigh_retraining,
    weigh_tuning,
    weigh_zero_rung,
)
from study.audit.findings import CannotCheckError, DoesNotApplyError
from study.audit.tuning import tuning_of
from study.record.trials import TrialStart


def test_every_listed_check_has_cases_in_this_file():
    names = [check.name for check in CHECKS]
    assert names == ["equal_tuning", "zero_rung", "dose_response", "retraining"]


def test_zero_rung_warns_if_strength_zero_gains_nearly_as_much():
    assert weigh_zero_rung(control=9, gain=10).warns
    assert not weigh_zero_rung(control=1, gain=10).warns


def test_zero_rung_is_not_made_before_that_rung_has_finished():
    with pytest.raises(CannotCheckError):
        weigh_zero_rung(control=np.nan, gain=10)


def ladder(*scores):
    """Return the rungs at strengths 0, 1, 2… of two seeds, one of which is 50 points better."""
    rows = []
    for seed in (0, 1):
        for strength, score in enumerate(scores):
            rows.append({"seed": seed, "strength": strength, "score": score + 50 * seed})
    return pd.DataFrame(rows)


def test_dose_response_looks_only_at_the_rungs_up_to_the_pick():
    rises_after_the_pick = ladder(34, 31, 33, 40, 45)
    rises_up_to_the_pick = ladder(30, 33, 36, 20, 10)

    assert weigh_doses(rises_after_the_pick, planned=[], picked=2).warns
    assert not weigh_doses(rises_up_to_the_pick, planned=[], picked=2).warns


def test_dose_response_does_not_apply_with_two_rungs_up_to_the_pick():
    with pytest.raises(DoesNotApplyError):
        weigh_doses(ladder(30, 40, 50, 60), planned=[0, 1, 2, 3], picked=1)


def test_dose_response_is_not_made_before_a_planned_third_rung_has_finished():
    with pytest.raises(CannotCheckError):
        weigh_doses(ladder(30, 40), planned=[0, 0.5, 1], picked=1)


def test_retraining_warns_if_the_in_domain_price_vanishes():
    assert weigh_retraining(price=10, retrained_price=1, strength=5).warns
    assert not weigh_retraining(price=10, retrained_price=9, strength=5).warns


def test_retraining_is_not_made_before_the_retraining_has_finished():
    with pytest.raises(CannotCheckError):
        weigh_retraining(price=10, retrained_price=np.nan, strength=5)


def trial(seed, origin, params):
    return TrialStart(
        trial="",
        method="",
        seed=seed,
        number=0,
        origin=origin,
        rung=False,
        params=params,
        revision=0,
    )


def searched(*learning_rates_by_seed, first_seed=0, **other_params):
    """Return the tuning of seeds whose first learning rate is a rung's. The rest are drawn."""
    trials = []
    for seed, (default, *drawn) in enumerate(learning_rates_by_seed, start=first_seed):
        trials.append(trial(seed, "ladder", {"lr": default}))
        trials += [trial(seed, "search", {"lr": rate, **other_params}) for rate in drawn]
    return tuning_of(trials)


def test_a_ladder_of_strengths_counts_as_one_setting():
    rungs = [
        trial(seed, "ladder", {"lr": 1, "strength": strength})
        for seed in (0, 1)
        for strength in (0, 1, 2)
    ]

    finding = weigh_tuning(tuning_of(rungs), searched([1], [1]), "butd")

    assert not finding.warns
    assert finding.figures == {"settings": 1, "reference_settings": 1}


@pytest.mark.parametrize(
    ("method", "baseline"),
    [
        pytest.param(searched([1, 2], [1, 3]), searched([1, 4], [1, 5]), id="every seed searches"),
        pytest.param(
            searched([1, 2], [1], alpha=1), searched([1, 2], [1]), id="a further parameter"
        ),
        pytest.param(searched([0.1, 2], [0.1]), searched([1, 2], [1]), id="another default"),
        pytest.param(searched([1], [1]), searched([1, 3], [1]), id="only the baseline searches"),
    ],
)
def test_equal_tuning_passes_if_the_baseline_had_the_same_chances(method, baseline):
    assert not weigh_tuning(method, baseline, "butd").warns


@pytest.mark.parametrize(
    ("method", "baseline"),
    [
        pytest.param(searched([1, 2], [1, 3]), searched([1], [1]), id="in every seed"),
        pytest.param(searched([1, 2], [1, 3]), searched([1, 2, 3, 4], [1]), id="in one seed"),
        pytest.param(searched([1, 2], [1, 3]), searched([1, 1], [1, 1]), id="by repeating one"),
        pytest.param(
            searched([1, 2], [1, 3], first_seed=10), searched([1, 2], [1]), id="under other seeds"
        ),
    ],
)
def test_equal_tuning_is_not_made_if_the_baseline_tried_fewer_settings(method, baseline):
    with pytest.raises(CannotCheckError, match="2 settings in a seed, and butd only 1"):
        weigh_tuning(method, baseline, "butd")


def test_imported_trials_that_look_alike_each_count_as_a_setting():
    one_in_each_seed = [trial(seed, "import", params={}) for seed in (0, 1)]

    with pytest.raises(CannotCheckError, match="8 settings in a seed, and butd only 1"):
        weigh_tuning(tuning_of(8 * one_in_each_seed), tuning_of(one_in_each_seed), "butd")


def test_equal_tuning_is_not_made_if_one_seed_searched_and_the_draws_differ():
    with pytest.raises(CannotCheckError, match="only one seed searched"):
        weigh_tuning(searched([1, 2], [1]), searched([1, 3], [1]), "butd")
