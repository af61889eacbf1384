"""The interval of a gain, on simulated and constructed scores."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.intervals import World, rates
from study.audit.comparison import Picked, gain_of, pick
from study.audit.gain import from_credits, from_percentages, from_scores
from study.audit.rules import RULES, Terms
from study.audit.scored_split import ScoredSplit

TERMS = Terms("all", 1, None, "ood_test")
QUESTIONS = 400


@pytest.mark.parametrize(
    ("world", "runs"),
    [
        (World(1, 2, True, "shared"), 600),
        (World(1, 3, True, "own"), 1000),
        (World(1, 5, False, "shared"), 400),
        (World(20, 3, False, "own"), 150),
        (World(200, 3, False, "unequal"), 150),
    ],
)
def test_intervals_are_right_as_often_as_they_claim(world, runs):
    found = rates(world, runs)
    assert (
        found["claimed"] <= 7
        and found["covered"] >= 92
        and (found["found"] >= 80 or world.seeds < 3)
    )


def judged(ours, theirs, rule):
    """Each is seeds × epochs × questions of one trial a seed, and val prefers later epochs."""
    credits, rows = {}, []
    for method, own in (("ours", ours), ("theirs", theirs)):
        for seed, epoch in np.ndindex(own.shape[:2]):
            credits[f"{method}{seed}", epoch] = scores = 100.0 * own[seed, epoch]
            rows.append(
                (method, seed, f"{method}{seed}", epoch, epoch == own.shape[1] - 1, scores.mean())
            )
    table = pd.DataFrame(
        rows, columns=["method", "seed", "trial", "epoch", "final", "ood_test_all"]
    )
    table = table.assign(
        strength=np.nan, rung=True, val_all=table["epoch"], val_balanced=table["epoch"]
    )
    questions = pd.DataFrame({"image": range(QUESTIONS), "answer_type": "other"})
    split = ScoredSplit(questions, lambda *key: credits[key], None, None)
    sides = (
        pick(table[table["method"] == name], RULES[rule], TERMS, split)
        for name in ("ours", "theirs")
    )
    return gain_of(*sides, TERMS, split)


@pytest.mark.parametrize("rule", RULES)
def test_what_the_baseline_gains_by_the_same_rule_is_no_gain(rule):
    """The test set prefers everyone's first epoch, by 30 points."""
    rng, accuracy = np.random.default_rng(0), np.array([0.6, 0.3, 0.3])[:, None]
    same, better, baseline = (
        rng.random((3, 3, QUESTIONS)) < accuracy + more for more in (0, 0.3, 0)
    )
    found = [judged(own, baseline, rule) for own in (same, better)]
    assert [gain.both.is_positive for gain in found] == [False, True]
    assert [gain.both.value for gain in found] == pytest.approx([0, 30], abs=4)


@pytest.mark.parametrize("rule", ["oracle", "published_oracle"])
def test_the_best_of_many_equal_candidates_is_no_gain(rule):
    rng = np.random.default_rng(0)
    many, one = (rng.random((5, epochs, QUESTIONS)) < 0.5 for epochs in (200, 1))
    held_fixed = many[range(5), many.mean(axis=2).argmax(axis=1)][:, None]
    assert (
        judged(held_fixed, one, rule).both.is_positive
        and not judged(many, one, rule).both.is_positive
    )


@pytest.mark.parametrize(
    ("seeds", "differences"), [([1, 2, 3], (5, 8, 9)), ([1, 7, 9], (-2, 15, 9))]
)
def test_equally_many_seeds_are_paired_by_number_and_else_in_order(seeds, differences):
    ours = Picked(pd.DataFrame({"ood_test_all": [50, 60, 70]}, [7, 8, 9]), None, False)
    theirs = Picked(pd.DataFrame({"ood_test_all": [45, 52, 61]}, seeds), None, False)
    assert gain_of(ours, theirs, TERMS, None).seeds.points == differences


def test_unequally_many_seeds_get_welchs_interval():
    ours, theirs = [50, 60, 70, 64], [45, 47]
    found, expected = (
        from_scores(ours, theirs).seeds,
        stats.ttest_ind(ours, theirs, equal_var=False),
    )
    assert (found.low, found.high, found.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_a_baseline_with_one_seed_borrows_the_methods_variance():
    """With a variance of 100, that of the difference is 100 (1 + 1/3), and t for two degrees of freedom is 4.303."""
    found = from_scores([50, 60, 70], [45]).seeds
    assert (found.low, found.high) == pytest.approx((15 - 49.68, 15 + 49.68), abs=0.01)
    assert from_scores([50], [45, 46, 47]).seeds.interval is None


def test_scores_alone_take_test_sampling_at_its_largest():
    """Two models that are right on 30% and on 20% of the questions differ most if none is right for both."""
    differences = np.repeat([100, -100, 0], [300, 200, 500])
    found = from_percentages([30, 30], [20, 20], examples=1000).both
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval(), abs=0.01
    )


def gain(*means, noise=10):
    errors = np.random.default_rng(0).normal(0, noise, QUESTIONS)
    credits = np.array(means)[:, None] + errors - errors.mean()
    return from_credits(credits, np.zeros_like(credits), np.arange(QUESTIONS), False)


def test_the_interval_is_the_t_interval_where_only_one_thing_varies():
    by_seeds, by_images = gain(1, 2, 4, noise=0).both, gain(1, 1, 1).both
    errors = np.random.default_rng(0).normal(0, 10, QUESTIONS)
    for found, values in ((by_seeds, [1, 2, 4]), (by_images, 1 + errors - errors.mean())):
        expected = stats.ttest_1samp(values, 0)
        assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
        assert found.p == pytest.approx(expected.pvalue, rel=0.01)
