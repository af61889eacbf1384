"""Every check on constructed figures: a case that must warn, and one that must pass."""

import numpy as np
import pandas as pd
import pytest

from study.audit import checks
from study.audit.checks import CannotCheckError
from study.audit.claims import CHECKS
from study.audit.scored_split import Answered
from study.store.sighted import Probe


def counts(**types):
    rows = {(kind, answer): count for kind, own in types.items() for answer, count in own.items()}
    return pd.Series(rows).rename_axis(["question_type", "answer"])


def yes(share, questions=1000):
    return counts(is_it={"yes": round(share * questions), "no": round((1 - share) * questions)})


def model(knows, guesses):
    """On a test set with 30% yes. It `guesses` yes to that share of what it does not know."""
    right = knows + (1 - knows) * (0.3 * guesses + 0.7 * (1 - guesses))
    return Answered(yes(knows * 0.3 + (1 - knows) * guesses), right)


def probes(own, shuffled):
    return [(Probe({"all": own}, {"all": shuffled}, {}, {}), Probe({"all": 30}, {"all": 20}, {}, {}))]


def ladder(*scores):
    rows = [(seed, strength, score + 50 * seed) for seed in (0, 1) for strength, score in enumerate(scores)]
    return pd.DataFrame(rows, columns=["seed", "strength", "score"])


SCORES, TRIVIAL = {"yes_no": 70, "other": 40}, {"top_answer_masked": {"yes_no": 85, "other": 10}}
CASES = {
    "answer_types": (
        [{"all": 10, "yes_no": 25, "number": 5, "other": 0}, "all"],
        [{"all": 10, "yes_no": 12, "number": 9, "other": 9}, "all"],
    ),
    # The trivial baseline wins on yes/no both times. That matters only if the gain lies there.
    "trivial_baselines": ([SCORES, {"yes_no": 9, "other": 1}, TRIVIAL], [SCORES, {"yes_no": 1, "other": 9}, TRIVIAL]),
    "shuffled_images": ([probes(40, 29), "all"], [probes(40, 21), "all"]),
    # Both come to answer "no" more often than "yes": one by guessing so, the other by knowing.
    "inverted_priors": (
        [yes(0.8), yes(0.3), model(knows=0.2, guesses=0.2), model(knows=0.2, guesses=0.8)],
        [yes(0.8), yes(0.3), model(knows=0.9, guesses=0.8), model(knows=0.2, guesses=0.8)],
    ),
    "zero_rung": ([9, 10], [1, 10]),
    "dose_response": ([ladder(34, 31, 35, 30, 33), 2], [ladder(30, 33, 36, 20, 10), 2]),
    "training_accuracy": ([-8, 10], [3, 10]),
    "cue_controls": ([{"irrelevant": 1, "fixed_random": 9}, 10], [{"irrelevant": 1, "fixed_random": 2}, 10]),
    "cued_answers": ([yes(0.8, 10_000), yes(0.4, 100), yes(0.3)], [yes(0.8, 10_000), yes(0.78, 100), yes(0.3)]),
    "retraining": ([10, 1, 5], [10, 9, 5]),
}


@pytest.mark.parametrize("name", CHECKS)
def test_it_warns_and_passes(name):
    assert [getattr(checks, name)(*arguments).warns for arguments in CASES[name]] == [True, False]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("answer_types", [{"all": 10, "yes_no": 10, "other": np.nan}, "all"]),
        ("trivial_baselines", [SCORES, {"yes_no": 9, "other": 1}, {}]),
        ("shuffled_images", [[*probes(40, 21), (None, probes(40, 21)[0][1])], "all"]),
        ("shuffled_images", [probes(29, 10), "all"]),
        ("zero_rung", [np.nan, 10]),
        ("dose_response", [ladder(30, 40), 1]),
        ("training_accuracy", [np.nan, 10]),
        ("cue_controls", [{"irrelevant": np.nan}, 10]),
        ("retraining", [10, np.nan, 5]),
    ],
)
def test_a_check_that_could_not_look_does_not_pass(name, arguments):
    with pytest.raises(CannotCheckError):
        getattr(checks, name)(*arguments)


def test_a_gain_is_parted_into_guessing_and_knowing():
    """Guessing 60% yes for 80% is right on 46% for 38%, of the half that the model does not know."""
    found = checks.inverted_priors(yes(0.8), yes(0.3), model(0.5, 0.6), model(0.2, 0.8)).figures
    assert (found["gain"], found["guessed"]) == pytest.approx((73 - 50.4, 4))


@pytest.mark.parametrize(("leak", "warnings"), [(False, range(4)), (True, range(36, 41))])
def test_cued_answers_are_compared_with_samples_of_their_own_size(leak, warnings):
    """With 200 answers, even 300 drawn from the test set's own distribution are far from it."""
    rng = np.random.default_rng(0)
    train, test = rng.dirichlet(np.full(200, 2), 2)

    def sample(shares, size):
        return counts(what=dict(enumerate(rng.multinomial(size, shares))))

    found = []
    for _ in range(40):
        cued = sample(test if leak else train, 300)
        found.append(checks.cued_answers(cued + sample(train, 30_000), cued, sample(test, 5000)).warns)
    assert sum(found) in warnings
