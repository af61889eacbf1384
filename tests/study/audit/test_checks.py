"""Every check on constructed figures: a case that must warn, and one that must pass."""

import numpy as np
import pandas as pd
import pytest

from study.audit import checks
from study.audit.checklist import CHECKS
from study.audit.checks import CannotCheckError, DoesNotApplyError
from study.audit.scored_split import Answered
from study.audit.tuning import tuning_of
from study.store.progress import TrialFacts


def counts(**types):
    rows = {(kind, answer): count for kind, own in types.items() for answer, count in own.items()}
    return pd.Series(rows).rename_axis(["question_type", "answer"])


def yes(share, questions=1000):
    return counts(is_it={"yes": round(share * questions), "no": round((1 - share) * questions)})


def model(knows, guesses):
    """On a test set with 30% yes. It `guesses` yes to that share of what it does not know."""
    right = knows + (1 - knows) * (0.3 * guesses + 0.7 * (1 - guesses))
    return Answered(yes(knows * 0.3 + (1 - knows) * guesses), right)


def ladder(*scores):
    rows = [
        (seed, strength, score + 50 * seed)
        for seed in (0, 1)
        for strength, score in enumerate(scores)
    ]
    return pd.DataFrame(rows, columns=["seed", "strength", "score"])


def against_a_trick(yes_no, other, trick_on_other=10):
    """With these gains. The trick does better than the method on yes/no questions."""
    gains = {"all": (yes_no + other) / 2, "yes_no": yes_no, "other": other}
    trick = {"top_answer_masked": {"yes_no": 85, "other": trick_on_other}}
    return [{"yes_no": 70, "other": 40}, gains, {"yes_no": 0.5, "other": 0.5}, trick, "all"]


CASES = {
    "answer_types": (
        [{"all": 10, "yes_no": 25, "number": 5, "other": 0}, "all"],
        [{"all": 10, "yes_no": 12, "number": 9, "other": 9}, "all"],
    ),
    "trivial_baselines": (
        against_a_trick(yes_no=18, other=2),
        against_a_trick(yes_no=10, other=10),
    ),
    "shuffled_images": ([10, 9], [10, 1]),
    # Both come to answer "no" more often than "yes": one by guessing so, the other by knowing.
    "inverted_priors": (
        [yes(0.8), yes(0.3), model(knows=0.2, guesses=0.2), model(knows=0.2, guesses=0.8)],
        [yes(0.8), yes(0.3), model(knows=0.9, guesses=0.8), model(knows=0.2, guesses=0.8)],
    ),
    "zero_rung": ([9, 10], [1, 10]),
    "dose_response": ([ladder(34, 31, 33, 40, 45), [], 2], [ladder(30, 33, 36, 20, 10), [], 2]),
    "cue_controls": (
        [{"relevant": 10, "irrelevant": 1, "fixed_random": 9}],
        [{"relevant": 10, "irrelevant": 1, "fixed_random": 2}],
    ),
    "cued_answers": (
        [yes(0.8, 10_000), yes(0.4, 100), yes(0.3)],
        [yes(0.8, 10_000), yes(0.78, 100), yes(0.3)],
    ),
    "retraining": ([10, 1, 5], [10, 9, 5]),
}


@pytest.mark.parametrize("name", [name for name in CHECKS if name != "equal_tuning"])
def test_it_warns_and_passes(name):
    assert [getattr(checks, name)(*arguments).warns for arguments in CASES[name]] == [True, False]


@pytest.mark.parametrize(("other", "warns"), [(10, False), (0, True)])
def test_a_gain_that_a_trick_matches_everywhere_passes_if_it_is_even(other, warns):
    assert checks.trivial_baselines(*against_a_trick(10, other, trick_on_other=50)).warns == warns


@pytest.mark.parametrize(
    ("name", "arguments", "outcome"),
    [
        ("answer_types", [{"all": 10, "yes_no": 10}, "all"], DoesNotApplyError),
        ("trivial_baselines", [*against_a_trick(9, 1)[:3], {}, "all"], CannotCheckError),
        ("zero_rung", [np.nan, 10], CannotCheckError),
        ("dose_response", [ladder(30, 40, 50, 60), [0, 1, 2, 3], 1], DoesNotApplyError),
        ("dose_response", [ladder(30, 40), [0, 0.5, 1], 1], CannotCheckError),
        ("cue_controls", [{"relevant": 10}], CannotCheckError),
        ("cue_controls", [{"relevant": 10, "irrelevant": np.nan}], CannotCheckError),
        ("retraining", [10, np.nan, 5], CannotCheckError),
    ],
)
def test_a_check_that_could_not_look_does_not_pass(name, arguments, outcome):
    with pytest.raises(outcome):
        getattr(checks, name)(*arguments)


def tuned(*seeds, origin="search", first_seed=0):
    """From each seed's trials, given by their parameters. Unless they are imported, the first is a rung."""
    facts = {"trial": "", "method": "", "number": 0, "rung": False, "revision": 0}
    origins = {0: "import" if origin == "import" else "ladder"}
    return tuning_of(
        TrialFacts(seed=seed, params=params, origin=origins.get(place, origin), **facts)
        for seed, tried in enumerate(seeds, start=first_seed)
        for place, params in enumerate(tried)
    )


def rates(*values, **others):
    return [{"lr": value, **others} for value in values]


LADDER = [{"lr": 1, "strength": strength} for strength in (0, 1, 2)]


@pytest.mark.parametrize(
    ("method", "baseline", "why_not"),
    [
        (tuned(LADDER, LADDER), tuned(rates(1), rates(1)), None),
        (tuned(rates(1, 2), rates(1, 3)), tuned(rates(1, 4), rates(1, 5)), None),
        (
            tuned(rates(1, 2), rates(1, 3)),
            tuned(rates(1), rates(1)),
            "2 settings in a seed, and butd only 1",
        ),
        (tuned(rates(1, 2), rates(1, 3)), tuned(rates(1, 2, 3, 4), rates(1)), "and butd only 1"),
        (tuned(rates(1, 2), rates(1, 3)), tuned(rates(1, 1), rates(1, 1)), "and butd only 1"),
        (
            tuned([{}] * 8, [{}] * 8, origin="import"),
            tuned([{}], [{}], origin="import"),
            "8 settings",
        ),
        (tuned(rates(1, 2, alpha=1), rates(1)), tuned(rates(1, 2), rates(1)), None),
        (tuned(rates(0.1, 2), rates(0.1)), tuned(rates(1, 2), rates(1)), None),
        (
            tuned(rates(1, 2), rates(1, 3), first_seed=10),
            tuned(rates(1, 2), rates(1)),
            "and butd only 1",
        ),
        (tuned(rates(1, 2), rates(1)), tuned(rates(1, 3), rates(1)), "only one seed searched"),
        (tuned(rates(1), rates(1)), tuned(rates(1, 3), rates(1)), None),
    ],
)
def test_equal_tuning_passes_or_is_not_made(method, baseline, why_not):
    if why_not is None:
        assert not checks.equal_tuning(method, baseline, "butd").warns
    else:
        with pytest.raises(CannotCheckError, match=why_not):
            checks.equal_tuning(method, baseline, "butd")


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
        found.append(
            checks.cued_answers(cued + sample(train, 30_000), cued, sample(test, 5000)).warns
        )
    assert sum(found) in warnings
