"""The audit of a record that is made from DataFrames, with no folder and no task."""

import re

import numpy as np
import pandas as pd
import pytest

from study.audit.claims import Claim
from study.audit.study import Study
from study.record.frames import record_from_frames

VQA_WORDS = re.compile("question|answer|image|vqa|butd|accuracy|yes/no|cue", re.IGNORECASE)


def test_picks_and_gaps_follow_from_the_scores():
    runs = pd.DataFrame(
        [
            ("irm", 0, "a", 1, 80, 30),
            ("irm", 0, "a", 2, 78, 35),
            ("irm", 0, "b", 1, 70, 55),
            ("irm", 0, "b", 2, 79, 40),
            ("irm", 1, "c", 1, 75, 42),
            ("irm", 1, "c", 2, 82, 45),
        ],
        columns=["method", "seed", "trial", "epoch", "val", "ood_test"],
    )
    scores = {"val": runs.pop("val"), "ood_test": runs.pop("ood_test")}

    study = Study(record_from_frames(runs, scores))

    def picks(rule):
        return study.picked(rule)[["trial", "epoch"]].to_numpy().tolist()

    assert picks("in_domain") == [["a", 1], ["c", 2]]
    assert picks("last_epoch") == [["b", 2], ["c", 2]]
    assert picks("oracle") == [["b", 1], ["c", 2]]
    assert study.gaps["gap"].tolist() == [55 - 30, 0]
    assert study.gaps["price"].tolist() == [80 - 70, 0]


def claim_of_irm(irm_scores, with_outcomes):
    """Judge irm against erm, which scores 40, 41 and 42 in its three seeds. They tie on val.

    The test set has 1000 examples, and a model that scores 40 is right on the first 400.
    """
    runs = pd.DataFrame(
        {"method": ["erm"] * 3 + ["irm"] * 3, "seed": [0, 1, 2] * 2, "trial": list("abcdef")}
    ).assign(epoch=1)
    test_scores = pd.Series([40, 41, 42, *irm_scores])
    scores = {"val": pd.Series([80] * 6), "ood_test": test_scores}
    points = pd.DataFrame([100 * (np.arange(1000) < 10 * score) for score in test_scores])
    outcomes = {"ood_test": points} if with_outcomes else None
    return Claim(Study(record_from_frames(runs, scores, outcomes, baseline="erm")), "irm")


@pytest.mark.parametrize(
    ("irm_scores", "with_outcomes", "word", "gain"),
    [
        ([59, 61, 63], True, "gain", 20),
        ([34, 36, 38], True, "no gain", -5),
        ([59, 61, 63], False, "undecided", 20),
    ],
)
def test_a_verdict_is_given_in_words_that_suit_any_task(irm_scores, with_outcomes, word, gain):
    claim = claim_of_irm(irm_scores, with_outcomes)

    assert claim.verdict.verdict == word
    assert claim.verdict.gain == pytest.approx(gain)
    texts = [claim.verdict.sentence, claim.verdict.interval]
    texts += [check.sentence for check in claim.checks]
    assert VQA_WORDS.findall(" ".join(texts)) == []
