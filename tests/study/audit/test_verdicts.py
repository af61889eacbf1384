"""From evidence to the word, row by row of the table in the docs, and then by simulation from records."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulated import Entry, Errors, SimulatedRecords
from benchmarks.verdicts import (
    Design,
    designs_with_a_gain,
    designs_with_no_gain,
    verdicts_on_the_first,
)
from study.audit.checks import Check
from study.audit.claims import claims_of, verdict_on
from study.audit.gain import from_credits, from_scores
from study.audit.study import Study
from study.audit.verdicts import Evidence, Significance, decide

QUESTIONS = 400


def gain(*means, noise=10):
    """One mean a seed. Test sampling has a standard error of a twentieth of `noise`."""
    errors = np.random.default_rng(0).normal(0, noise, QUESTIONS)
    credits = np.array(means)[:, None] + errors - errors.mean()
    return from_credits(credits, np.zeros_like(credits), np.arange(QUESTIONS), False)


def evidence(found, rivals=(), **others):
    return Evidence(
        Significance(found, rivals), **{"margin": 1, "in_domain": gain(0, 0, 0)} | others
    )


CLEAR = gain(9, 10, 11)
PASSED = Check("m", "equal_tuning", "passed", "", {})
MOOT = Check("m", "cue_controls", "does not apply", "Does not apply: no cues.", {})
UNMADE = Check.not_made("m", "zero_rung", "run it again")
WARNS = [
    Check("m", name, "warning", f"Because of {name}.", {}) for name in ("answer_types", "zero_rung")
]
CASES = [
    (evidence(CLEAR, regularizer_off=True), "no gain", "regularizer off in every seed"),
    (evidence(gain(10), regularizer_off=True), "undecided", "one seed"),
    (
        evidence(gain(0, 0), regularizer_off=True, promising_rung=(2, CLEAR)),
        "undecided",
        "strength 2 is within",
    ),
    (evidence(gain(0.5, 0.5, 0.6, noise=1)), "no gain", "under the margin of 1"),
    (
        evidence(gain(0.5, 0.5, 0.6, noise=1), margin=0, in_domain=gain(1, 1, 1)),
        "gain",
        "beyond chance",
    ),
    (evidence(CLEAR, margin=20), "no gain", "under the margin of 20"),
    (
        evidence(CLEAR, checks=[UNMADE, *WARNS]),
        "suspect gain",
        "Because of answer_types. Further warnings: zero rung.",
    ),
    (evidence(CLEAR, checks=[PASSED], reads_test=True), "suspect gain", "the test set chose it"),
    (
        evidence(CLEAR, checks=[PASSED, UNMADE]),
        "undecided",
        "zero rung was not made: run it again.",
    ),
    (
        evidence(CLEAR, in_domain=gain(-5, -6, -7), train_change=-9),
        "trade-off",
        "training accuracy by -9.0",
    ),
    (evidence(CLEAR, in_domain=gain(5, -6, -7)), "undecided", "whether that cost is real"),
    (
        evidence(CLEAR, in_domain=gain(-0.8, -0.8, -0.9, noise=1), train_change=-9),
        "gain",
        "changes by -0.8",
    ),
    (evidence(CLEAR, checks=[PASSED, PASSED, MOOT]), "gain", "passes the 2 checks that apply"),
    (evidence(gain(0.4, 0.5, 0.6)), "undecided", "larger test set"),
    (evidence(gain(50)), "undecided", "Three or more seeds would decide it"),
    (evidence(gain(-50)), "undecided", "Three or more seeds would decide it"),
    (evidence(from_scores([9, 10, 11], [0, 0, 0])), "undecided", "predictions would decide it"),
    (evidence(from_scores([-9, -10, -11], [0, 0, 0])), "undecided", "predictions would decide it"),
    (
        evidence(gain(7, 10, 13), rivals=[gain(0, 1, -1)] * 19),
        "undecided",
        "Among the 20 methods tested",
    ),
    (evidence(gain(7, 10, 13), rivals=[None] * 19), "undecided", "Among the 20 methods tested"),
    (evidence(gain(7, 10, 13)), "gain", "beyond chance"),
    (evidence(CLEAR, baseline_untrained=True), "undecided", "baseline did not train"),
    (evidence(gain(-9, -10, -11), baseline_untrained=True), "undecided", "baseline did not train"),
    (evidence(gain(-9, -10, -11), untrained=True), "undecided", "It did not train"),
    (evidence(CLEAR, checks=WARNS, untrained=True), "suspect gain", "It did not train"),
]


@pytest.mark.parametrize(
    ("given", "word", "reason"), CASES, ids=[f"{word}: {reason}" for _, word, reason in CASES]
)
def test_the_word_and_its_reason(given, word, reason):
    assert decide(given)[0] == word and reason in decide(given)[1]


def test_the_correction_is_holms_on_one_sided_p_values():
    seeds = [7, 10, 13], [9, 10, 11], [-1, 0, -2]
    own, smallest, _ = (
        stats.ttest_1samp(means, 0, alternative="greater").pvalue for means in seeds
    )
    first, *rivals = (gain(*means, noise=0) for means in seeds)
    assert Significance(first, rivals).corrected_p == pytest.approx(
        max(2 * own, 3 * smallest), rel=0.01
    )


def test_the_sentence_says_how_many_seeds_would_decide():
    """A mean of 10 with a deviation of 10 is beyond chance from 7 seeds: t is 2.45 there, and 2.57 for 6."""
    assert "about 7 seeds would decide it" in decide(evidence(gain(0, 10, 20, noise=0)))[1]


def verdict(method, baseline=None):
    entries = {"butd": baseline or Entry(seeds=method.seeds), "mine": method}
    return verdict_on(Study(SimulatedRecords(entries, Errors(), np.random.default_rng(0))), "mine")


def test_a_small_gain_at_a_large_in_domain_price_is_a_trade_off():
    found = verdict(Entry(gain=2.7, cost=31.5, seeds=5))
    assert found.verdict == "trade-off"
    assert (found.gain, found.in_domain_change) == pytest.approx((2.7, -31.5), abs=1.5)


@pytest.mark.parametrize(
    ("gain", "failed", "finished", "word"),
    [
        (20, "nothing", True, "gain"),
        (20, "nothing", False, "undecided"),
        (20, "butd", True, "undecided"),
        (-20, "nothing", True, "no gain"),
        (-20, "mine", True, "undecided"),
    ],
)
def test_a_study_that_was_cut_short_decides_nothing(gain, failed, finished, word):
    entries = {"butd": Entry(), "mine": Entry(gain=gain, cost=-20)}
    records = SimulatedRecords(entries, Errors(), np.random.default_rng(0))
    records.progress.finished = finished
    for trial in records.progress.trials:
        if (trial.method, trial.seed) == (failed, 1):
            trial.state = "failed"
    assert verdict_on(Study(records), "mine").verdict == word


def test_the_baselines_failed_trials_are_no_tuning():
    entries = {"butd": Entry(settings=2), "mine": Entry(gain=30, cost=-30, settings=2)}
    study = Study(SimulatedRecords(entries, Errors(), np.random.default_rng(0)))
    for name in set(study.candidates("butd")["trial"]) - set(study.picked("in_domain")["trial"]):
        study.trials[name].state = "failed"
    assert "2 settings in a seed, and butd only 1" in verdict_on(study, "mine").sentence


def test_a_gain_waits_until_the_baseline_has_the_same_budget():
    tuned = Entry(gain=20, cost=-20, settings=8, seeds=5)
    assert verdict(tuned, Entry(settings=7, seeds=5)).verdict == "undecided"
    assert verdict(tuned, Entry(settings=8, seeds=5)).verdict == "gain"


@pytest.mark.parametrize("name", ["8 settings against 1", "8 against 8, drawn apart in one seed"])
def test_more_or_luckier_tuning_is_no_gain(name):
    claims = [claims_of(study)[0] for study in designs_with_no_gain(5)[name].studies(24, seed=0)]
    assert (
        sum(claim.significance.stands for claim in claims) >= 4
    )  # So it is the check that holds them back.
    assert not {claim.verdict.verdict for claim in claims} & {"gain", "trade-off"}


@pytest.mark.slow
def test_twenty_methods_that_are_no_better_seldom_show_a_gain():
    studies = [claims_of(study) for study in Design.of(20, 3).studies(150, seed=0)]
    taken_alone = np.mean(
        [any(claim.gain.both.is_positive for claim in claims) for claims in studies]
    )
    claimed = np.mean(
        [
            any(claim.verdict.verdict in ("gain", "trade-off") for claim in claims)
            for claims in studies
        ]
    )
    assert claimed <= 0.07 < taken_alone


@pytest.mark.parametrize(("name", "seeds"), [("1 method", 2), ("a baseline with 1 seed", 3)])
@pytest.mark.slow
def test_a_method_that_is_no_better_seldom_shows_a_gain(name, seeds):
    """It must not even stand, so that the checks cannot hide an interval that is too narrow."""
    claims = [
        claims_of(study)[0] for study in designs_with_no_gain(seeds)[name].studies(200, seed=0)
    ]
    assert np.mean([claim.significance.stands for claim in claims]) <= 0.05


def test_a_true_gain_of_one_point_with_one_seed_is_undecided():
    assert verdicts_on_the_first(replace(Design.of(1, 1), points=1), 20).to_dict() == {
        "undecided": 100
    }


@pytest.mark.slow
def test_no_gain_is_said_of_a_loss_and_seldom_of_a_gain_as_large_as_the_margin():
    assert verdicts_on_the_first(replace(Design.of(1, 5), points=-5), 12)["no gain"] >= 80
    assert verdicts_on_the_first(replace(Design.of(1, 5), points=1), 100).get("no gain", 0) <= 5


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("8 standard errors", 3),
        pytest.param("8 standard errors, among 20", 5, marks=pytest.mark.slow),
    ],
)
def test_a_large_gain_on_every_answer_type_is_found(name, seeds):
    assert verdicts_on_the_first(designs_with_a_gain(seeds)["gain", name], 48)["gain"] >= 80
