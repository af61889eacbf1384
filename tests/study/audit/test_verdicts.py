"""Verdicts are statistical claims, so they are tested on simulated and constructed records."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.verdicts import World, rates
from study.audit import verdicts
from study.audit.checks import Check
from study.audit.comparison import Picked, gain_of, pick
from study.audit.gain import from_credits, from_scores
from study.audit.importance import importance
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
def test_verdicts_are_right_as_often_as_they_claim(world, runs):
    found = rates(world, runs)
    assert found["claimed"] <= 7 and found["covered"] >= 92 and (found["found"] >= 80 or world.seeds < 3)


def judged(ours, theirs, rule):
    """Each is seeds × epochs × questions of one trial a seed, and val prefers later epochs."""
    credits, rows = {}, []
    for method, own in (("ours", ours), ("theirs", theirs)):
        for seed, epoch in np.ndindex(own.shape[:2]):
            credits[f"{method}{seed}", epoch] = scores = 100.0 * own[seed, epoch]
            rows.append((method, seed, f"{method}{seed}", epoch, epoch == own.shape[1] - 1, scores.mean()))
    table = pd.DataFrame(rows, columns=["method", "seed", "trial", "epoch", "final", "ood_test_all"])
    table = table.assign(strength=np.nan, rung=True, val_all=table["epoch"], val_balanced=table["epoch"])
    questions = pd.DataFrame({"image": range(QUESTIONS), "answer_type": "other"})
    split = ScoredSplit(questions, lambda *key: credits[key], None, None)
    sides = (pick(table[table["method"] == name], RULES[rule], TERMS, split) for name in ("ours", "theirs"))
    return gain_of(*sides, TERMS, split)


@pytest.mark.parametrize("rule", RULES)
def test_what_the_baseline_gains_by_the_same_rule_is_no_gain(rule):
    """The test set prefers everyone's first epoch, by 30 points."""
    rng, accuracy = np.random.default_rng(0), np.array([0.6, 0.3, 0.3])[:, None]
    same, better, baseline = (rng.random((3, 3, QUESTIONS)) < accuracy + more for more in (0, 0.3, 0))
    found = [judged(own, baseline, rule) for own in (same, better)]
    assert [verdicts.standing(gain, False) for gain in found] == ["no gain", "gain"]
    assert [gain.both.value for gain in found] == pytest.approx([0, 30], abs=4)


@pytest.mark.parametrize("rule", ["oracle", "published_oracle"])
def test_the_best_of_many_equal_candidates_is_no_gain(rule):
    rng = np.random.default_rng(0)
    many, one = (rng.random((5, epochs, QUESTIONS)) < 0.5 for epochs in (200, 1))
    held_fixed = many[range(5), many.mean(axis=2).argmax(axis=1)][:, None]
    assert judged(held_fixed, one, rule).stands and not judged(many, one, rule).stands


def test_runs_with_no_seed_in_common_are_paired_in_order():
    ours, theirs = (
        Picked(pd.DataFrame({"ood_test_all": scores}, seeds), None, False)
        for seeds, scores in (([7, 8, 9], [50, 60, 70]), ([1, 2], [45, 52]))
    )
    assert gain_of(ours, theirs, TERMS, None).seeds.points == (5, 8)


def gain(*means, noise=10):
    errors = np.random.default_rng(0).normal(0, noise, QUESTIONS)
    return from_credits(np.array(means)[:, None] + errors - errors.mean(), np.arange(QUESTIONS), False)


def test_the_interval_is_the_t_interval_where_only_one_thing_varies():
    by_seeds, by_images = gain(1, 2, 4, noise=0).both, gain(1, 1, 1).both
    errors = np.random.default_rng(0).normal(0, 10, QUESTIONS)
    for found, values in ((by_seeds, [1, 2, 4]), (by_images, 1 + errors - errors.mean())):
        expected = stats.ttest_1samp(values, 0)
        assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
        assert found.p == pytest.approx(expected.pvalue, rel=0.01)


WARNS = [Check("m", name, "warning", f"Because of {name}.", {}) for name in ("answer_types", "zero_rung")]


@pytest.mark.parametrize(
    ("found", "checks", "verdict", "words"),
    [
        (gain(9, 10, 11), [Check("m", "zero_rung", "not made", "", {})], "gain", "0 of 1 could be made"),
        (gain(9, 10, 11), WARNS, "suspect gain", "Because of answer_types. Further warnings: zero rung."),
        (gain(0.4, 0.5, 0.6), WARNS[:0], "no gain", "test sampling can explain"),
        (gain(-5, 10, 25), [], "undecided", "More seeds would decide it"),
        (gain(50), [], "undecided", "Three or more seeds would decide it"),
        (gain(-5), [], "no gain", "m scores -5.0 against butd"),
        (from_scores([9, 10, 11]), [], "undecided", "predictions would decide it"),
    ],
)
def test_the_sentence_gives_the_reason(found, checks, verdict, words):
    judgement = verdicts.judge("m", "oracle", "butd", found, checks)
    assert judgement.verdict == verdict and words in judgement.sentence


def test_a_narrow_gain_among_many_methods_says_so():
    narrow, clear = (verdicts.judge("m", "oracle", "butd", gain(size, size, size), []) for size in (1.1, 5))
    found = verdicts.among_many([narrow] * 5 + [clear])
    assert {own.verdict for own in found} == {"gain"} and verdicts.among_many([narrow]) == [narrow]
    assert ["Holm" in own.sentence for own in found[-2:]] == [True, False]


@pytest.mark.parametrize("effect", [0, 1])
def test_importance_names_the_parameter_that_matters_and_else_none(effect):
    """The best learning rate is in the middle of its range, and the seeds differ by more than it does."""
    rng, named = np.random.default_rng(0), []
    for _ in range(60):
        place, seeds = rng.uniform(-1, 1, 24), pd.Series([0, 1] * 12)
        params = pd.DataFrame({"dropout": rng.random(24), "lr": 10**place, "optimizer": rng.choice(["a", "b"], 24)})
        found = importance(params, 20 * seeds - 10 * effect * place**2 + rng.normal(size=24), seeds)
        named.append(list(found.loc[found["p"] < 0.05, "parameter"]))
    assert np.mean([own == ["lr"] * effect for own in named]) >= 0.88
