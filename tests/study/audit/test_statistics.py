"""The statistics against SciPy, enumeration and simulation."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from study.audit import statistics
from study.audit.statistics import ClusterBootstrap, CrossFit, over_seeds
from study.report.document import Number, p_value


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 100)), min_size=1, max_size=7))
def test_budget_curves_match_enumeration(trials):
    chosen_by, earned = zip(*trials, strict=True)
    expected = []
    for budget in range(1, len(trials) + 1):
        subsets = combinations(range(len(trials)), budget)
        winners = [max(subset, key=lambda trial: chosen_by[trial]) for subset in subsets]
        expected.append(np.mean([earned[winner] for winner in winners]))

    assert statistics.expected_by_budget(chosen_by, earned) == pytest.approx(expected)


def test_best_so_far_follows_the_choosing_score():
    curve = statistics.best_so_far(chosen_by=[1, 3, 3, 2, 5], earned=[10, 7, 9, 99, 1])

    assert curve.tolist() == [10, 7, 7, 7, 1]


def test_welchs_test_matches_scipy_on_5000_subsets():
    rng = np.random.default_rng(0)
    first = rng.random(22_000)
    second = 0.5 * rng.random(22_000) + 0.253
    first_subsets = statistics.subset_means(first)
    second_subsets = statistics.subset_means(second)
    expected = stats.ttest_ind(first_subsets, second_subsets, equal_var=False).pvalue

    assert len(first_subsets) == 5000
    assert statistics.welch(first, second) == pytest.approx(expected)


def test_the_t_interval_matches_scipy():
    expected = stats.ttest_1samp([1, 2, 4], 0)

    estimate = over_seeds([1, 2, 4])

    assert (estimate.low, estimate.high) == pytest.approx(expected.confidence_interval())
    assert estimate.p == pytest.approx(expected.pvalue)


@pytest.mark.parametrize(
    ("seeds", "options", "text"),
    [
        ([5.0, np.nan], {}, "5.0"),
        ([-0.04], {}, "0.0"),
        ([12.69, 33.83], {"style": "+.1f"}, "+12.7, +33.8"),
        ([1, 2, 3], {}, "2.0 ± 2.5"),
        ([1, 2, 3], {"with_deviation": True}, "2.0 ± 1.0"),
    ],
)
def test_a_mean_over_seeds_is_written_with_what_its_seeds_allow(seeds, options, text):
    assert str(Number(over_seeds(seeds), **options)) == text


@pytest.mark.parametrize(("p", "text"), [(0, "<0.001"), (0.0004, "<0.001"), (0.0312, "0.031")])
def test_a_p_value_is_never_written_as_zero(p, text):
    assert str(p_value(p, why_not="")) == text


def test_holms_correction_skips_the_comparisons_that_were_not_made():
    assert statistics.holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


def test_overlap_counts_any_credit_as_right():
    first = np.array([30, 0, 0, 100])
    second = np.array([100, 0, 60, 0])

    assert statistics.overlap(first, second) == 50


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_the_t_interval_covers_the_mean_of_three_seeds():
    studies = np.random.default_rng(0).normal(40, 2, (2000, 3))

    coverage = np.mean([covers(over_seeds(seeds), 40) for seeds in studies])

    assert 0.92 <= coverage <= 0.98


def test_the_cluster_bootstrap_covers_the_difference_of_two_models():
    """One model's accuracy varies by cluster, so resampling examples covers far too little."""
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(300), 6)
    by_cluster = ClusterBootstrap(clusters)
    by_example = ClusterBootstrap(np.arange(len(clusters)))

    covered_by_cluster = []
    covered_by_example = []
    for _ in range(400):
        first = rng.random(len(clusters)) < rng.beta(0.6, 0.4, 300)[clusters]  # 60% on average.
        second = rng.random(len(clusters)) < 0.5
        differences = first.astype(float) - second
        covered_by_cluster.append(covers(by_cluster.mean(differences), 0.1))
        covered_by_example.append(covers(by_example.mean(differences), 0.1))

    assert 0.92 <= np.mean(covered_by_cluster) <= 0.98
    assert np.mean(covered_by_example) < 0.9


def mean_luck_and_tuning(advantage):
    """Simulate the gap among 40 candidates. Val picks the first, and the last has an advantage."""
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(500), 2)
    cross_fit = CrossFit(clusters, counted=np.ones(len(clusters), bool))
    accuracies = np.full((40, 1), 0.5)
    accuracies[-1] += advantage / 100

    luck = []
    tuning = []
    for _ in range(150):
        outcomes = 100.0 * (rng.random((40, len(clusters))) < accuracies)
        scores = outcomes.mean(axis=1)
        cross_fitted = cross_fit.scores(len(outcomes), outcomes.__getitem__).mean()
        luck.append(scores.max() - cross_fitted)
        tuning.append(cross_fitted - scores[0])
    return np.mean(luck), np.mean(tuning)


def test_the_gap_among_equal_candidates_is_all_luck():
    luck, tuning = mean_luck_and_tuning(advantage=0)

    assert luck > 3
    assert tuning == pytest.approx(0, abs=0.4)


def test_the_gap_to_a_far_better_candidate_is_all_tuning():
    luck, tuning = mean_luck_and_tuning(advantage=15)

    assert luck == pytest.approx(0, abs=0.05)
    assert tuning == pytest.approx(15, abs=0.4)


@pytest.mark.parametrize(("share_of_reach", "wins_a_half"), [(1, False), (0.05, True)])
def test_a_candidate_beyond_reach_wins_no_half_even_if_the_two_never_agree(
    share_of_reach, wins_a_half
):
    clusters = np.repeat(np.arange(2000), 3)
    cross_fit = CrossFit(clusters, counted=np.ones(len(clusters), bool))
    lead = share_of_reach * cross_fit.reach
    leaders_score = 50 + lead / 2
    leader = 100.0 * (clusters < 2000 * leaders_score / 100)
    outcomes = [leader, 100 - leader]

    cross_fitted = cross_fit.scores(len(outcomes), outcomes.__getitem__)

    assert (cross_fitted != leader).any() == wins_a_half


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=9))
def test_spearman_matches_scipy_with_ties(pairs):
    first, second = zip(*pairs, strict=True)

    correlation = statistics.spearman(first, second)

    if len(set(first)) == 1 or len(set(second)) == 1:
        assert correlation is None
    else:
        assert correlation == pytest.approx(stats.spearmanr(first, second).statistic)
