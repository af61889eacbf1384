"""The gap and the fronts on constructed tables, with the expected values worked out by hand."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from study.audit import fronts, selection
from study.audit.picks import LATE, OFF
from study.audit.study import Study
from study.record.frames import record_from_frames
from study.record.info import Change, Revision

CHECKPOINTS = pd.DataFrame(
    {
        "method": "m",
        "seed": 0,
        "trial": ["a", "a", "b", "b"],
        "epoch": [1, 2, 1, 2],
        "strength": [0, 0, 1, 1],
    }
)


def gap_parts(a1, a2, b1, b2):
    """Take the gap apart, given each checkpoint's points on two examples. Val picks a1."""
    outcomes = pd.DataFrame([a1, a2, b1, b2])
    scores = {
        "val": pd.Series([9, 8, 7, 6]),
        "id_test": pd.Series([70, 60, 50, 40]),
        "shifted": outcomes.mean(axis=1),
    }
    record = record_from_frames(CHECKPOINTS, scores, {"shifted": outcomes})
    [parts] = Study(record, test="shifted").gap_parts
    return parts.seeds.iloc[0].to_dict()


def test_a_candidate_that_is_better_on_every_example_is_all_tuning():
    parts = gap_parts(a1=[10, 30], a2=[20, 40], b1=[30, 50], b2=[70, 90])

    assert parts == pytest.approx(
        {
            "seed": 0,
            "gap": 60,
            "luck": 0,
            "tuning": 60,
            "cross_fitted": 80,
            "price": 30,
            "epoch_alone": 10,
            "configuration_alone": 20,
        }
    )


def test_a_candidate_that_wins_on_one_example_alone_is_luck():
    parts = gap_parts(a1=[30, 30], a2=[100, 0], b1=[20, 40], b2=[0, 0])

    assert parts["gap"] == pytest.approx(20)
    # The first example picks a2, which scores 0 on the second. The second picks b1, which scores
    # 20 on the first.
    assert parts["cross_fitted"] == pytest.approx(10)
    assert parts["tuning"] == pytest.approx(-20)
    assert parts["luck"] == pytest.approx(40)


def test_a_gap_of_nothing_has_no_parts():
    # Either example alone would pick another candidate, which the other example then punishes.
    parts = gap_parts(a1=[50, 50], a2=[90, 0], b1=[0, 90], b2=[0, 0])

    assert parts["gap"] == 0
    assert parts["cross_fitted"] == 50
    assert parts["tuning"] == 0
    assert parts["luck"] == 0


def test_each_test_sets_pick_is_scored_on_the_others():
    scores = {
        "val": pd.Series([9, 8, 7, 6]),
        "one": pd.Series([10, 40, 20, 0]),
        "two": pd.Series([30, 25, 37, 0]),
    }
    study = Study(record_from_frames(CHECKPOINTS, scores), test="one")

    changes = selection.transfer(study).set_index("chosen_on")[["one_all", "two_all"]]

    assert changes.loc["one"].tolist() == [40 - 10, 25 - 30]
    assert changes.loc["two"].tolist() == [20 - 10, 37 - 30]


def test_a_budget_counts_trials_epochs_candidates_and_seconds():
    candidates = CHECKPOINTS[:3].assign(seconds=20.0)

    assert selection.budgets(candidates).to_dict("records") == [
        {"method": "m", "seed": 0, "trials": 2, "epochs": 2, "candidates": 3, "seconds": 60}
    ]


def test_a_budget_has_no_seconds_if_none_were_recorded():
    budget = selection.budgets(CHECKPOINTS.assign(seconds=np.nan)).iloc[0]

    assert np.isnan(budget["seconds"])


@pytest.mark.parametrize(("sealed_scores_existed", "expected"), [(True, [LATE]), (False, [])])
def test_a_pick_that_a_late_rung_changed_is_marked(sealed_scores_existed, expected):
    scores = {"val": pd.Series([6, 9, 10, 7]), "ood_test": pd.Series([0, 1, 2, 3])}
    record = record_from_frames(CHECKPOINTS, scores)
    longer_ladder = Change("methods.m.ladder", before=[0], after=[0, 1])
    info = record.info.replace(history=[Revision("", sealed_scores_existed, [longer_ladder])])
    added_rung = msgspec.structs.replace(record.trials["b"], revision=1)
    record = replace(record, info=info, trials={**record.trials, "b": added_rung})

    marks = Study(record).picks.set_index("rule")["marks"]

    assert marks["in_domain"] == expected  # It picks b.
    assert marks["last_epoch"] == [OFF]  # It picks a, as it would have without b.


def points_of(*fronts_by_seed):
    """Return one method's points, given each seed's pairs of an in-domain and an OOD score."""
    rows = []
    for seed, pairs in enumerate(fronts_by_seed):
        rows += [("m", seed, in_domain, ood) for in_domain, ood in pairs]
    return pd.DataFrame(rows, columns=["method", "seed", "in_domain", "ood"])


def test_a_point_that_another_beats_on_both_axes_is_off_the_front():
    points = points_of([(50, 10), (49, 20), (46, 40), (45, 30), (20, 60)])

    assert fronts.with_fronts(points)["on_front"].tolist() == [True, True, True, False, True]


def test_a_front_is_measured_by_its_area_and_its_best_score_within_each_cost():
    points = points_of([(50, 10), (49, 20), (46, 40), (45, 30), (20, 60)])
    area = 20 * 60 + 26 * 40 + 3 * 20 + 1 * 10

    measures = fronts.front_measures(points, references=points_of([(50, 10)])).iloc[0]

    assert measures["hypervolume"] == pytest.approx(area / 100)
    assert measures[["ood_at_1", "ood_at_2", "ood_at_5"]].tolist() == [20, 20, 40]


def test_attainment_gives_what_every_seed_the_median_and_the_best_reach():
    points = points_of([(10, 50), (40, 20)], [(30, 30)], [(20, 45)])

    bands = fronts.attainment(points.assign(on_front=True))

    assert_array_equal(bands["in_domain"], [10, 20, 30, 40])
    assert_array_equal(bands["every"], [30, 20, np.nan, np.nan])
    assert_array_equal(bands["median"], [45, 30, 20, np.nan])
    assert_array_equal(bands["best"], [50, 45, 30, 20])


def test_the_median_of_two_fronts_lies_between_them():
    points = points_of([(10, 50)], [(30, 30)])

    bands = fronts.attainment(points.assign(on_front=True))

    assert_array_equal(bands["median"], [40, np.nan])
