"""The checks that are particular to VQA, on constructed figures."""

import numpy as np
import pandas as pd
import pytest

from goodhart.vqa.answers import Answered
from goodhart.vqa.checks import (
    CHECKS,
    weigh_answer_types,
    weigh_cue_controls,
    weigh_cued_answers,
    weigh_priors,
    weigh_shuffled_images,
    weigh_trivial_baselines,
)
from study.audit.findings import CannotCheckError, DoesNotApplyError


def test_every_listed_check_has_cases_in_this_file():
    assert [check.name for check in CHECKS] == [
        "answer_types",
        "trivial_baselines",
        "shuffled_images",
        "inverted_priors",
        "cue_controls",
        "cued_answers",
    ]


def test_answer_types_warns_of_a_gain_that_misses_other_questions():
    lopsided = {"all": 10, "yes_no": 25, "number": 5, "other": 0}
    even = {"all": 10, "yes_no": 12, "number": 9, "other": 9}

    assert weigh_answer_types(lopsided, objective="all").warns
    assert not weigh_answer_types(even, objective="all").warns


def test_answer_types_does_not_apply_without_other_questions():
    with pytest.raises(DoesNotApplyError):
        weigh_answer_types({"all": 10, "yes_no": 10}, objective="all")


def weigh_against(trivial, yes_no_gain, other_gain):
    """Weigh a method that scores 70 on yes/no questions, and 40 on as many other questions."""
    return weigh_trivial_baselines(
        scores={"yes_no": 70, "other": 40},
        gains={"all": (yes_no_gain + other_gain) / 2, "yes_no": yes_no_gain, "other": other_gain},
        shares={"yes_no": 0.5, "other": 0.5},
        trivial=trivial,
        objective="all",
    )


def test_trivial_baselines_warns_of_a_gain_that_lies_only_where_a_trick_does_better():
    better_on_yes_no = {"top_answer_masked": {"yes_no": 85, "other": 10}}

    assert weigh_against(better_on_yes_no, yes_no_gain=18, other_gain=2).warns
    assert not weigh_against(better_on_yes_no, yes_no_gain=10, other_gain=10).warns


def test_a_gain_that_a_trick_matches_everywhere_passes_if_it_is_even():
    better_on_both = {"top_answer_masked": {"yes_no": 85, "other": 50}}

    assert not weigh_against(better_on_both, yes_no_gain=10, other_gain=10).warns
    assert weigh_against(better_on_both, yes_no_gain=10, other_gain=0).warns


def test_trivial_baselines_is_not_made_without_one():
    with pytest.raises(CannotCheckError):
        weigh_against(trivial={}, yes_no_gain=9, other_gain=1)


def test_shuffled_images_warns_of_a_gain_that_survives_the_wrong_images():
    assert weigh_shuffled_images(own=10, shuffled=9).warns
    assert not weigh_shuffled_images(own=10, shuffled=1).warns


def answer_counts(counts):
    """Return the counts of the answers to questions of a single type."""
    by_type = {("is it", answer): count for answer, count in counts.items()}
    return pd.Series(by_type).rename_axis(["question_type", "answer"])


def yes_share(share, questions=1000):
    yes = round(share * questions)
    return answer_counts({"yes": yes, "no": questions - yes})


def model(knows, guesses_yes):
    """Return what a model answers on a test set with 30% yes. It guesses what it does not know."""
    guesses = 1 - knows
    right_guesses = 0.3 * guesses_yes + 0.7 * (1 - guesses_yes)
    counts = yes_share(0.3 * knows + guesses * guesses_yes)
    return Answered(counts, right=knows + guesses * right_guesses)


def test_inverted_priors_warns_of_guessing_otherwise_and_not_of_knowing_more():
    trained = yes_share(0.8)
    tested = yes_share(0.3)
    reference = model(knows=0.2, guesses_yes=0.8)
    # Both of these come to answer "no" more often than "yes".
    guesses_otherwise = model(knows=0.2, guesses_yes=0.2)
    knows_more = model(knows=0.9, guesses_yes=0.8)

    assert weigh_priors(trained, tested, guesses_otherwise, reference).warns
    assert not weigh_priors(trained, tested, knows_more, reference).warns


def test_a_gain_is_divided_into_guessing_and_knowing():
    ours = model(knows=0.5, guesses_yes=0.6)  # 46% of its guesses are right, and 73% in all.
    theirs = model(knows=0.2, guesses_yes=0.8)  # 38% of its guesses are right, and 50.4% in all.

    figures = weigh_priors(yes_share(0.8), yes_share(0.3), ours, theirs).figures

    assert figures["gain"] == pytest.approx(73 - 50.4)
    assert figures["guessed"] == pytest.approx(0.5 * (46 - 38))


def test_cue_controls_warns_if_any_wrong_cues_gain_nearly_as_much():
    assert weigh_cue_controls({"relevant": 10, "irrelevant": 1, "fixed_random": 9}).warns
    assert not weigh_cue_controls({"relevant": 10, "irrelevant": 1, "fixed_random": 2}).warns


@pytest.mark.parametrize("gains", [{"relevant": 10}, {"relevant": 10, "irrelevant": np.nan}])
def test_cue_controls_is_not_made_without_a_finished_control(gains):
    with pytest.raises(CannotCheckError):
        weigh_cue_controls(gains)


def test_cued_answers_warns_if_they_resemble_the_test_sets():
    trained = yes_share(0.8, questions=10_000)
    tested = yes_share(0.3)

    assert weigh_cued_answers(trained, cued=yes_share(0.4, questions=100), tested=tested).warns
    assert not weigh_cued_answers(trained, cued=yes_share(0.78, questions=100), tested=tested).warns


@pytest.mark.parametrize(("drawn_from", "fewest", "most"), [("train", 0, 3), ("test", 36, 40)])
def test_cued_answers_are_compared_with_samples_of_their_own_size(drawn_from, fewest, most):
    """With 200 answers, even 300 drawn from the test set's own distribution are far from it."""
    rng = np.random.default_rng(0)
    shares = {split: rng.dirichlet(np.full(200, 2)) for split in ("train", "test")}

    def sample(split, size):
        counts = rng.multinomial(size, shares[split])
        return answer_counts(dict(enumerate(counts)))

    warnings = 0
    for _ in range(40):
        cued = sample(drawn_from, 300)
        trained = cued + sample("train", 30_000)
        tested = sample("test", 5000)
        warnings += weigh_cued_answers(trained, cued, tested).warns

    assert fewest <= warnings <= most
