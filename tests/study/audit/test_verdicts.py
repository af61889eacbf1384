"""From evidence to the word, and then by simulation from records to the word."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.simulated import Entry, Errors, simulate
from benchmarks.verdicts import (
    CLAIMS,
    Design,
    designs_with_a_gain,
    designs_with_no_gain,
    verdicts_on_the_first,
)
from goodhart.tasks import audit_of
from study.audit.claims import Claim, claims_of, verdict_on
from study.audit.findings import Check
from study.audit.gain import from_outcomes, from_scores
from study.audit.scale import Scale
from study.audit.verdicts import Evidence, Significance, decide

EXAMPLES = 400


def gain(*seed_means, noise=10):
    """Return a gain whose standard error from test sampling is a twentieth of `noise`."""
    errors = np.random.default_rng(0).normal(0, noise, EXAMPLES)
    outcomes = np.array(seed_means)[:, None] + errors - errors.mean()
    reference = np.zeros_like(outcomes)
    return from_outcomes(outcomes, reference, np.arange(EXAMPLES), cross_fitted=False)


CLEAR_GAIN = gain(9, 10, 11)
CLEAR_LOSS = gain(-9, -10, -11)
NO_CHANGE = gain(0, 0, 0)

PASSED = Check("m", "equal_tuning", "passed", "", {})
DOES_NOT_APPLY = Check("m", "cue_controls", "does not apply", "", {}, why_not="no cues")
NOT_MADE = Check("m", "zero_rung", "not made", "", {}, why_not="run it again")
WARNINGS = [
    Check("m", "answer_types", "warning", "Because of answer_types.", {}),
    Check("m", "zero_rung", "warning", "Because of zero_rung.", {}),
]


def decide_on(test_gain, rivals=(), margin=1, in_domain=NO_CHANGE, **other_evidence):
    significance = Significance(test_gain, rivals)
    return decide(Evidence(significance, margin, in_domain=in_domain, **other_evidence))[:2]


def test_a_pick_with_the_regularizer_off_in_every_seed_is_no_gain():
    word, reason = decide_on(CLEAR_GAIN, regularizer_off=True)
    assert word == "no gain"
    assert "regularizer off in every seed" in reason


def test_one_seed_with_the_regularizer_off_is_undecided():
    word, reason = decide_on(gain(10), regularizer_off=True)
    assert word == "undecided"
    assert "one seed" in reason


def test_a_promising_rung_leaves_a_pick_with_the_regularizer_off_undecided():
    word, reason = decide_on(gain(0, 0), regularizer_off=True, promising_rung=(2, CLEAR_GAIN))
    assert word == "undecided"
    assert "strength 2 is within" in reason


@pytest.mark.parametrize(
    ("test_gain", "margin"), [(gain(0.5, 0.5, 0.6, noise=1), 1), (CLEAR_GAIN, 20)]
)
def test_an_interval_under_the_margin_is_no_gain(test_gain, margin):
    word, reason = decide_on(test_gain, margin=margin)
    assert word == "no gain"
    assert f"under the margin of {margin}" in reason


def test_a_small_gain_counts_with_a_margin_of_zero():
    word, reason = decide_on(gain(0.5, 0.5, 0.6, noise=1), margin=0, in_domain=gain(1, 1, 1))
    assert word == "gain"
    assert "beyond chance" in reason


def test_a_warning_makes_a_gain_suspect_and_the_first_is_quoted():
    word, reason = decide_on(CLEAR_GAIN, checks=[NOT_MADE, *WARNINGS])
    assert word == "suspect gain"
    assert "Because of answer_types. Further warnings: zero rung." in reason


def test_a_gain_that_the_test_set_chose_is_suspect():
    word, reason = decide_on(CLEAR_GAIN, checks=[PASSED], reads_test=True)
    assert word == "suspect gain"
    assert "the test set chose it" in reason


def test_a_check_that_was_not_made_leaves_a_gain_undecided():
    word, reason = decide_on(CLEAR_GAIN, checks=[PASSED, NOT_MADE])
    assert word == "undecided"
    assert "zero rung was not made: run it again." in reason


def test_a_check_that_does_not_apply_neither_counts_nor_holds_a_gain_back():
    word, reason = decide_on(CLEAR_GAIN, checks=[PASSED, PASSED, DOES_NOT_APPLY])
    assert word == "gain"
    assert "passes the 2 checks that apply" in reason


def test_a_clear_in_domain_cost_makes_a_gain_a_trade_off():
    cost = gain(-5, -6, -7)
    accuracy = Scale(metric="accuracy")
    word, reason = decide_on(CLEAR_GAIN, in_domain=cost, train_change=-9, train_scale=accuracy)
    assert word == "trade-off"
    assert "training accuracy by -9.0" in reason


def test_an_uncertain_in_domain_cost_leaves_a_gain_undecided():
    word, reason = decide_on(CLEAR_GAIN, in_domain=gain(5, -6, -7))
    assert word == "undecided"
    assert "whether that cost is real" in reason


def test_an_in_domain_cost_under_the_margin_leaves_a_gain_standing():
    cost = gain(-0.8, -0.8, -0.9, noise=1)
    word, reason = decide_on(CLEAR_GAIN, in_domain=cost, train_change=-9)
    assert word == "gain"
    assert "changes by -0.8" in reason


def test_a_gain_within_test_sampling_asks_for_a_larger_test_set():
    word, reason = decide_on(gain(0.4, 0.5, 0.6))
    assert word == "undecided"
    assert "larger test set" in reason


@pytest.mark.parametrize("change", [50, -50])
def test_one_seed_decides_nothing(change):
    word, reason = decide_on(gain(change))
    assert word == "undecided"
    assert "Three or more seeds would decide it" in reason


@pytest.mark.parametrize("changes", [[9, 10, 11], [-9, -10, -11]])
def test_scores_alone_decide_nothing(changes):
    word, reason = decide_on(from_scores(changes, [0, 0, 0]))
    assert word == "undecided"
    assert "--test-size`) would decide it" in reason


def test_a_modest_gain_stands_if_no_other_method_is_tested():
    word, reason = decide_on(gain(7, 10, 13))
    assert word == "gain"
    assert "beyond chance" in reason


@pytest.mark.parametrize("rival", [gain(0, 1, -1), None], ids=["judged", "not judged yet"])
def test_the_same_gain_is_undecided_among_twenty_methods(rival):
    word, reason = decide_on(gain(7, 10, 13), rivals=[rival] * 19)
    assert word == "undecided"
    assert "Among the 20 methods tested" in reason


@pytest.mark.parametrize("change", [CLEAR_GAIN, CLEAR_LOSS], ids=["gain", "loss"])
def test_a_baseline_that_did_not_train_decides_nothing(change):
    word, reason = decide_on(change, baseline_untrained=True)
    assert word == "undecided"
    assert "baseline did not train" in reason


def test_the_loss_of_a_method_that_did_not_train_is_undecided():
    word, reason = decide_on(CLEAR_LOSS, untrained=True)
    assert word == "undecided"
    assert "It did not train" in reason


def test_a_suspect_gain_stays_suspect_if_the_method_did_not_train():
    word, reason = decide_on(CLEAR_GAIN, checks=WARNINGS, untrained=True)
    assert word == "suspect gain"
    assert "It did not train" in reason


def test_the_correction_is_holms_on_one_sided_p_values():
    ours = [7, 10, 13]
    stronger = [9, 10, 11]
    weaker = [-1, 0, -2]
    our_p = stats.ttest_1samp(ours, 0, alternative="greater").pvalue
    smallest_p = stats.ttest_1samp(stronger, 0, alternative="greater").pvalue

    rivals = [gain(*stronger, noise=0), gain(*weaker, noise=0)]
    significance = Significance(gain(*ours, noise=0), rivals)

    assert significance.corrected_p == pytest.approx(max(2 * our_p, 3 * smallest_p), rel=0.01)


def test_the_sentence_says_how_many_seeds_would_decide():
    # With a mean and a deviation of 10, t is the root of the number of seeds. It must pass 2.57
    # with 6 seeds, and 2.45 with 7.
    _, reason = decide_on(gain(0, 10, 20, noise=0))
    assert "about 7 seeds would decide it" in reason


def record_of(mine, butd):
    return simulate({"butd": butd, "mine": mine}, Errors(), np.random.default_rng(0))


def verdict_in(record):
    return verdict_on(audit_of(record), "mine")


def test_a_small_gain_at_a_large_in_domain_price_is_a_trade_off():
    verdict = verdict_in(record_of(mine=Entry(gain=2.7, cost=31.5, seeds=5), butd=Entry(seeds=5)))

    assert verdict.verdict == "trade-off"
    assert verdict.gain == pytest.approx(2.7, abs=1.5)
    assert verdict.in_domain_change == pytest.approx(-31.5, abs=1.5)


def test_an_unfinished_study_decides_nothing():
    finished = record_of(mine=Entry(gain=20, cost=-20), butd=Entry())
    unfinished = replace(finished, progress=replace(finished.progress, finished=False))

    assert verdict_in(finished).verdict == "gain"
    assert verdict_in(unfinished).verdict == "undecided"


@pytest.mark.parametrize(
    ("true_gain", "word_if_complete", "failed_trial"),
    [(20, "gain", "butd-1-0"), (-20, "no gain", "mine-1-0")],
)
def test_a_pick_from_a_failed_trial_decides_nothing(true_gain, word_if_complete, failed_trial):
    mine = Entry(gain=true_gain, cost=-20)
    complete = record_of(mine, butd=Entry())
    cut_short = record_of(mine, butd=Entry())
    cut_short.trials[failed_trial].state = "failed"

    assert verdict_in(complete).verdict == word_if_complete
    assert verdict_in(cut_short).verdict == "undecided"


def test_the_baselines_failed_trials_are_no_tuning():
    record = record_of(mine=Entry(gain=30, cost=-30, settings=2), butd=Entry(settings=2))
    study = audit_of(record)
    picked = set(study.picked("in_domain", "butd")["trial"])
    for trial in record.trials.values():
        if trial.method == "butd" and trial.trial not in picked:
            trial.state = "failed"

    assert "2 settings in a seed, and butd only 1" in verdict_on(study, "mine").sentence


@pytest.mark.parametrize(("baseline_settings", "word"), [(7, "undecided"), (8, "gain")])
def test_a_gain_waits_until_the_baseline_has_the_same_budget(baseline_settings, word):
    mine = Entry(gain=20, cost=-20, settings=8, seeds=5)
    butd = Entry(settings=baseline_settings, seeds=5)

    assert verdict_in(record_of(mine, butd)).verdict == word


@pytest.mark.parametrize("name", ["8 settings against 1", "8 against 8, drawn apart in one seed"])
def test_more_or_luckier_tuning_is_no_gain(name):
    design = designs_with_no_gain(seeds=5)[name]

    claims = [Claim(study, "m0") for study in design.studies(24, seed=0)]

    assert not any(claim.verdict.verdict in CLAIMS for claim in claims)
    # Some are beyond chance, so it is the check that holds them back.
    assert sum(claim.significance.stands for claim in claims) >= 4


@pytest.mark.slow
def test_twenty_methods_that_are_no_better_seldom_show_a_gain():
    has_positive_interval = []
    has_claim = []
    for study in Design.of(methods=20, seeds=3).studies(150, seed=0):
        claims = claims_of(study)
        has_positive_interval.append(any(claim.gain.both.is_positive for claim in claims))
        has_claim.append(any(claim.verdict.verdict in CLAIMS for claim in claims))

    assert np.mean(has_claim) <= 0.07
    assert np.mean(has_positive_interval) > 0.07  # So it is the correction that keeps it low.


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seeds"), [("1 method", 2), ("a baseline with 1 seed", 3)])
def test_a_method_that_is_no_better_seldom_shows_a_gain(name, seeds):
    """It must not even stand, so that the checks cannot hide an interval that is too narrow."""
    design = designs_with_no_gain(seeds)[name]

    stands = [Claim(study, "m0").significance.stands for study in design.studies(200, seed=0)]

    assert np.mean(stands) <= 0.05


def test_a_true_gain_of_one_point_with_one_seed_is_undecided():
    design = replace(Design.of(methods=1, seeds=1), points=1)

    assert verdicts_on_the_first(design, studies=20).to_dict() == {"undecided": 100}


@pytest.mark.slow
def test_no_gain_is_said_of_a_loss():
    design = replace(Design.of(methods=1, seeds=5), points=-5)

    assert verdicts_on_the_first(design, studies=12)["no gain"] >= 80


@pytest.mark.slow
def test_no_gain_is_seldom_said_of_a_gain_as_large_as_the_margin():
    design = replace(Design.of(methods=1, seeds=5), points=1)

    assert verdicts_on_the_first(design, studies=100).get("no gain", 0) <= 5


@pytest.mark.parametrize(
    ("name", "seeds"),
    [
        ("8 standard errors", 3),
        pytest.param("8 standard errors, among 20", 5, marks=pytest.mark.slow),
    ],
)
def test_a_large_gain_on_every_answer_type_is_found(name, seeds):
    design = designs_with_a_gain(seeds)["gain", name]

    assert verdicts_on_the_first(design, studies=48)["gain"] >= 80
