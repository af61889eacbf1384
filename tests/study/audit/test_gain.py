"""The interval of a gain, on simulated and constructed scores."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.intervals import World, rates
from study.audit.gain import from_outcomes, from_percentages, from_scores
from study.audit.rules import RULES
from study.audit.study import Study
from study.record.frames import record_from_frames
from study.record.info import MethodFacts

EXAMPLES = 400


@pytest.mark.parametrize(
    ("world", "runs"),
    [
        (World(candidates=1, seeds=2, seed_noise=True, errors="shared"), 600),
        (World(candidates=1, seeds=3, seed_noise=True, errors="own"), 1000),
        (World(candidates=1, seeds=5, seed_noise=False, errors="shared"), 400),
        (World(candidates=20, seeds=3, seed_noise=False, errors="own"), 150),
        (World(candidates=200, seeds=3, seed_noise=False, errors="unequal"), 150),
    ],
)
def test_intervals_are_right_as_often_as_they_claim(world, runs):
    percentages = rates(world, runs)

    assert percentages["claimed"] <= 7
    assert percentages["covered"] >= 92
    if world.seeds >= 3:  # Two seeds give too wide an interval to find much.
        assert percentages["found"] >= 80


def gain_under(rule, ours, theirs):
    """Return the gain of one method over another. Each seed has one trial, its published rung.

    The arrays say which examples are right, as seeds × epochs × examples. Val prefers later epochs.
    """
    rows = []
    points = []
    for method, is_right in {"ours": ours, "theirs": theirs}.items():
        for seed, epoch in np.ndindex(is_right.shape[:2]):
            rows.append((method, seed, f"{method}-{seed}", epoch))
            points.append(100.0 * is_right[seed, epoch])
    checkpoints = pd.DataFrame(rows, columns=["method", "seed", "trial", "epoch"])
    outcomes = pd.DataFrame(np.array(points))
    val = pd.DataFrame({"all": checkpoints["epoch"], "balanced": checkpoints["epoch"]})
    scores = {"val": val, "ood_test": outcomes.mean(axis=1)}
    record = record_from_frames(checkpoints, scores, {"ood_test": outcomes}, baseline="theirs")

    methods = {name: MethodFacts(name=name, published={}) for name in record.info.methods}
    rungs = {
        name: msgspec.structs.replace(trial, rung=True) for name, trial in record.trials.items()
    }
    record = replace(record, info=record.info.replace(methods=methods), trials=rungs)
    return Study(record).comparisons.gain("ours", rule).both


@pytest.mark.parametrize("rule", RULES)
def test_what_the_baseline_gains_by_the_same_rule_is_no_gain(rule):
    rng = np.random.default_rng(0)
    shape = (3, 3, EXAMPLES)
    accuracy_by_epoch = np.array([[0.6], [0.3], [0.3]])  # The test set prefers everyone's first.
    same = rng.random(shape) < accuracy_by_epoch
    better = rng.random(shape) < accuracy_by_epoch + 0.3
    baseline = rng.random(shape) < accuracy_by_epoch

    no_gain = gain_under(rule, same, baseline)
    true_gain = gain_under(rule, better, baseline)

    assert no_gain.value == pytest.approx(0, abs=4)
    assert not no_gain.is_positive
    assert true_gain.value == pytest.approx(30, abs=4)
    assert true_gain.is_positive


@pytest.mark.parametrize("rule", ["oracle", "published_oracle"])
def test_the_best_of_many_equal_candidates_is_no_gain(rule):
    rng = np.random.default_rng(0)
    many_epochs = rng.random((5, 200, EXAMPLES)) < 0.5
    baseline = rng.random((5, 1, EXAMPLES)) < 0.5
    best_epochs = many_epochs.mean(axis=2).argmax(axis=1)
    only_the_best = many_epochs[range(5), best_epochs][:, None]

    assert not gain_under(rule, many_epochs, baseline).is_positive
    # The same picks would look like a gain to an audit that did not see the choice being made.
    assert gain_under(rule, only_the_best, baseline).is_positive


@pytest.mark.parametrize(
    ("their_scores", "differences"),
    [
        ({1: 45, 2: 52, 3: 61}, (50 - 45, 60 - 52, 70 - 61)),
        ({1: 45, 7: 52, 9: 61}, (50 - 52, 60 - 45, 70 - 61)),
    ],
)
def test_equally_many_seeds_are_paired_by_number_and_else_in_order(their_scores, differences):
    scores_by_seed = {"ours": {7: 50, 8: 60, 9: 70}, "theirs": their_scores}
    rows = [
        {"method": method, "seed": seed, "trial": f"{method}-{seed}", "epoch": 1, "score": score}
        for method, scores in scores_by_seed.items()
        for seed, score in scores.items()
    ]
    checkpoints = pd.DataFrame(rows)
    score = checkpoints.pop("score")
    record = record_from_frames(checkpoints, {"val": score, "ood_test": score}, baseline="theirs")

    gain = Study(record).comparisons.gain("ours", "in_domain")

    assert gain.seeds.points == differences


def test_unequally_many_seeds_get_welchs_interval():
    ours = [50, 60, 70, 64]
    theirs = [45, 47]
    expected = stats.ttest_ind(ours, theirs, equal_var=False)

    estimate = from_scores(ours, theirs).seeds

    assert (estimate.low, estimate.high) == pytest.approx(expected.confidence_interval())
    assert estimate.p == pytest.approx(expected.pvalue)


def test_a_baseline_with_one_seed_borrows_the_methods_variance():
    # The method's variance is 100, and t for two degrees of freedom is 4.303.
    half_width = 4.303 * np.sqrt(100 / 3 + 100)

    estimate = from_scores([50, 60, 70], [45]).seeds

    assert estimate.low == pytest.approx(15 - half_width, abs=0.01)
    assert estimate.high == pytest.approx(15 + half_width, abs=0.01)


def test_a_method_with_one_seed_has_no_interval_over_seeds():
    assert from_scores([50], [45, 46, 47]).seeds.interval is None


def test_scores_alone_take_test_sampling_at_its_largest():
    # Models that are right on 30% and on 20% differ most if no example is right for both.
    differences = [100] * 300 + [-100] * 200 + [0] * 500
    expected = stats.ttest_1samp(differences, 0).confidence_interval()

    estimate = from_percentages([30, 30], [20, 20], examples=1000).both

    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=0.01)


def assert_matches_the_t_test(outcomes, sample):
    reference = np.zeros_like(outcomes)
    estimate = from_outcomes(outcomes, reference, np.arange(EXAMPLES), cross_fitted=False).both

    expected = stats.ttest_1samp(sample, 0)
    assert (estimate.low, estimate.high) == pytest.approx(expected.confidence_interval())
    assert estimate.p == pytest.approx(expected.pvalue, rel=0.01)


def test_the_interval_is_the_t_interval_over_seeds_if_only_they_vary():
    seed_means = [1.0, 2.0, 4.0]
    outcomes = np.array([np.full(EXAMPLES, mean) for mean in seed_means])

    assert_matches_the_t_test(outcomes, seed_means)


def test_the_interval_is_the_t_interval_over_examples_if_only_they_vary():
    errors = np.random.default_rng(0).normal(0, 10, EXAMPLES)
    of_every_seed = 1 + errors - errors.mean()
    outcomes = np.array([of_every_seed] * 3)

    assert_matches_the_t_test(outcomes, of_every_seed)
