from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from study.audit import statistics
from study.report.document import Number, p_value


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 100)), min_size=1, max_size=7))
def test_budget_curves_match_enumeration(trials):
    chosen_by, earned = zip(*trials, strict=True)
    expected = [
        np.mean(
            [
                earned[max(subset, key=chosen_by.__getitem__)]
                for subset in combinations(range(len(trials)), budget)
            ]
        )
        for budget in range(1, len(trials) + 1)
    ]
    assert statistics.expected_by_budget(chosen_by, earned) == pytest.approx(expected)


def test_best_so_far_follows_the_choosing_score():
    assert statistics.best_so_far([1, 3, 3, 2, 5], [10, 7, 9, 99, 1]).tolist() == [10, 7, 7, 7, 1]


def test_welch_and_the_t_interval_match_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.random(22_000), 0.5 * rng.random(22_000) + 0.253
    subsets = [statistics.subset_means(scores) for scores in (first, second)]
    assert len(subsets[0]) == 5000
    assert statistics.welch(first, second) == pytest.approx(
        stats.ttest_ind(*subsets, equal_var=False).pvalue
    )
    found, expected = statistics.over_seeds([1, 2, 4]), stats.ttest_1samp([1, 2, 4], 0)
    assert (found.low, found.high, found.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_numbers_can_be_read():
    def text(*points, **how):
        return str(Number(statistics.over_seeds(points), **how))

    assert text(5.0, np.nan) == "5.0" and text(-0.04) == "0.0"
    assert text(12.69, 33.83, style="+.1f") == "+12.7, +33.8"
    assert (text(1, 2, 3), text(1, 2, 3, with_deviation=True)) == ("2.0 ± 2.5", "2.0 ± 1.0")
    assert [str(p_value(p, "")) for p in (0, 0.0004, 0.0312)] == ["<0.001", "<0.001", "0.031"]


def test_holm_and_overlap():
    assert statistics.holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])
    assert statistics.overlap(np.array([30, 0, 0, 100]), np.array([100, 0, 60, 0])) == 50


def test_the_t_interval_covers_the_mean_of_three_seeds():
    intervals = map(statistics.over_seeds, np.random.default_rng(0).normal(40, 2, (2000, 3)))
    assert 0.92 <= np.mean([found.low <= 40 <= found.high for found in intervals]) <= 0.98


def test_the_image_bootstrap_covers_the_difference_of_two_models():
    """One model's advantage varies by image, so resampling questions would cover far too little."""
    rng, images = np.random.default_rng(0), np.repeat(np.arange(300), 6)
    by_image, by_question = (
        statistics.ImageBootstrap(images),
        statistics.ImageBootstrap(np.arange(len(images))),
    )
    covered = []
    for _ in range(400):
        first, second = (
            rng.random(len(images)) < rng.beta(0.6, 0.4, 300)[images],
            rng.random(len(images)) < 0.5,
        )
        found = [
            bootstrap.mean(first.astype(float) - second) for bootstrap in (by_image, by_question)
        ]
        covered.append([each.low <= 0.1 <= each.high for each in found])
    coverage, naive = np.mean(covered, axis=0)
    assert 0.92 <= coverage <= 0.98 and naive < 0.9


@pytest.mark.parametrize("advantage", [0, 0.15])
def test_the_gap_is_all_luck_unless_a_candidate_is_better(advantage):
    rng, images = np.random.default_rng(0), np.repeat(np.arange(500), 2)
    cross_fit, parts = statistics.CrossFit(images, np.ones(len(images), bool)), []
    for _ in range(150):
        credits = 100.0 * (
            rng.random((40, len(images))) < 0.5 + advantage * (np.arange(40) == 39)[:, None]
        )
        fitted = cross_fit.scores(len(credits), credits.__getitem__).mean()
        parts.append((credits.mean(axis=1).max() - fitted, fitted - credits[0].mean()))
    luck, tuning = np.mean(parts, axis=0)
    assert tuning == pytest.approx(100 * advantage, abs=0.4)
    assert luck == pytest.approx(0, abs=0.05) if advantage else luck > 3


@pytest.mark.parametrize(("share_of_reach", "can_win"), [(1, False), (0.05, True)])
def test_a_candidate_beyond_reach_wins_no_half_even_if_the_two_never_agree(share_of_reach, can_win):
    images = np.repeat(np.arange(2000), 3)
    cross_fit = statistics.CrossFit(images, np.ones(len(images), bool))
    ahead = 100.0 * (images < 2000 * (0.5 + share_of_reach * cross_fit.reach / 200))
    assert (cross_fit.scores(2, [ahead, 100 - ahead].__getitem__) != ahead).any() == can_win


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 5)), min_size=1, max_size=9))
def test_spearman_matches_scipy_with_ties(pairs):
    first, second = zip(*pairs, strict=True)
    varied = len(set(first)) > 1 and len(set(second)) > 1
    expected = pytest.approx(stats.spearmanr(first, second).statistic) if varied else None
    assert statistics.spearman(first, second) == expected
