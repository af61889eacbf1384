"""The gap and the fronts on constructed tables, with the expected values worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from study.audit import fronts, selection
from study.audit.picks import LATE, OFF, replay
from study.audit.rules import Terms
from study.audit.scored_split import ScoredSplit
from study.store.manifest import Change, Revision

TERMS = {"m": Terms("all", 1, None, "shifted")}


def audited(credits, val):
    """Trials a and b with two epochs each, and a question an image."""
    keys = [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    table = pd.DataFrame(keys, columns=["trial", "epoch"]).assign(
        method="m",
        seed=0,
        strength=[0, 0, 1, 1],
        rung=True,
        final=[False, True] * 2,
        revision=[0, 0, 1, 1],
        val_all=val,
        val_balanced=val,
        id_test_all=[70, 60, 50, 40],
        shifted_all=np.mean(credits, axis=1),
    )
    questions = pd.DataFrame({"image": range(len(credits[0])), "answer_type": "other"})
    return table, ScoredSplit(
        questions, lambda *key: np.array(credits[keys.index(key)], float), None, None
    )


def parts_of(table, split):
    picks, _ = replay(table, TERMS)
    gaps = selection.gaps(picks, "shifted", "all", ["all"])
    return (
        selection.gap_parts(table, picks, gaps, split, "shifted", "all")[0].seeds.iloc[0].to_dict()
    )


def test_a_candidate_that_is_better_on_every_image_is_all_tuning():
    parts = parts_of(*audited([[10, 30], [20, 40], [30, 50], [70, 90]], val=[9, 8, 7, 6]))
    expected = {"gap": 60, "luck": 0, "tuning": 60, "cross_fitted": 80, "price": 30}
    assert parts == pytest.approx(
        {"seed": 0, **expected, "epoch_alone": 10, "configuration_alone": 20}
    )


def test_a_candidate_that_wins_on_one_image_alone_is_luck():
    """Chosen on the first image, a-2 scores 0 on the second. Chosen on the second, b-1 scores 20 on the first."""
    parts = parts_of(*audited([[30, 30], [100, 0], [20, 40], [0, 0]], val=[9, 8, 7, 6]))
    assert [parts[name] for name in ("gap", "cross_fitted", "tuning", "luck")] == pytest.approx(
        [20, 10, -20, 40]
    )


def test_a_gap_of_nothing_has_no_parts():
    """Either image alone would choose another candidate, which the other image then punishes."""
    parts = parts_of(*audited([[50, 50], [90, 0], [0, 90], [0, 0]], val=[9, 8, 7, 6]))
    assert [parts[name] for name in ("gap", "cross_fitted", "tuning", "luck")] == [0, 50, 0, 0]


def test_each_test_sets_pick_is_scored_on_the_others():
    table = pd.DataFrame(
        {"method": "m", "seed": 0, "one_all": [10, 40, 20], "two_all": [30, 25, 37]}
    )
    found = selection.transfer(table, table[:1], ["one", "two"], "all").set_index("chosen_on")
    assert found[["one_all", "two_all"]].to_numpy().tolist() == [[30, -5], [10, 7]]


def test_what_a_method_was_given():
    table, _ = audited([[0], [1], [2], [3]], val=[6, 9, 10, 7])
    assert selection.given(table[:3].assign(seconds=20.0)).iloc[0].tolist() == ["m", 0, 2, 2, 3, 60]
    assert selection.given(table.assign(seconds=np.nan))["seconds"].isna().all()


@pytest.mark.parametrize(("had_seen_scores", "marks"), [(True, [LATE]), (False, [])])
def test_a_pick_that_a_late_rung_changed_is_marked(had_seen_scores, marks):
    table, _ = audited([[0], [1], [2], [3]], val=[6, 9, 10, 7])
    history = [Revision("", had_seen_scores, [Change("methods.m.ladder", [0], [0, 1])])]
    found = replay(table, TERMS, history)[0].set_index("rule")["marks"]
    assert (found["in_domain"], found["last_epoch"]) == (marks, [OFF])


def test_front_measures():
    points = pd.DataFrame([(50, 10), (49, 20), (46, 40), (45, 30), (20, 60)], columns=fronts.AXES)
    points = points.assign(method="m", seed=0)
    assert fronts.with_fronts(points)["on_front"].tolist() == [True, True, True, False, True]
    area = 20 * 60 + 26 * 40 + 3 * 20 + 1 * 10
    assert fronts.front_measures(points, points[:1]).iloc[0, 2:].tolist() == pytest.approx(
        [area / 100, 20, 20, 40]
    )
