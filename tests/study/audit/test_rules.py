"""What each selection rule picks, and what it is given to pick from."""

from dataclasses import replace

import pandas as pd
import pytest

from study.audit.rules import RULES, NoPickError, Rule, Terms, every_epoch
from study.audit.study import Study
from study.record.frames import record_from_frames

TERMS = Terms(val="val_all", tested="ood_test_all", tolerance=2, published={"strength": 5})
COLUMNS = ["trial", "epoch", "strength", "rung", "final", "val_all", "val_balanced", "ood_test_all"]
CANDIDATES = pd.DataFrame(
    [
        ("a", 1, 0, True, False, 52, 10, 20),
        ("a", 2, 0, True, True, 50, 10, 21),
        ("b", 1, 2, True, False, 52, 14, 22),
        ("b", 2, 2, True, True, 48, 11, 30),
        ("c", 1, 5, True, False, 40, 12, 60),
        ("c", 2, 5, True, True, 30, 12, 55),
        ("d", 2, 9, False, True, 51, 13, 60),
    ],
    columns=COLUMNS,
)


def pick(rule, terms=TERMS):
    row = RULES[rule].choose(CANDIDATES, terms)
    return CANDIDATES.at[row, "trial"], CANDIDATES.at[row, "epoch"]


def test_each_rule_picks_its_checkpoint_and_the_earlier_one_wins_a_tie():
    assert {rule: pick(rule) for rule in RULES} == {
        "in_domain": ("a", 1),  # It ties with b's first epoch.
        "last_epoch": ("d", 2),
        "tolerance": ("b", 2),
        "balanced": ("b", 1),
        "published": ("c", 2),
        "published_oracle": ("c", 1),
        "oracle": ("c", 1),  # It ties with d.
    }


def test_published_oracle_chooses_only_among_the_epochs_of_the_published_rung():
    terms = replace(TERMS, published={"strength": 2})

    assert pick("published_oracle", terms) == ("b", 2)


def test_published_has_no_pick_if_no_rung_has_the_published_strength():
    with pytest.raises(NoPickError, match="published strength 7"):
        pick("published", replace(TERMS, published={"strength": 7}))


def test_published_has_no_pick_if_the_published_settings_are_not_known():
    with pytest.raises(NoPickError, match="not known"):
        pick("published", replace(TERMS, published=None))


@pytest.mark.parametrize(("reads_test", "picked_epoch"), [(True, 2), (False, 1)])
def test_a_rule_sees_sealed_scores_only_if_it_says_so(reads_test, picked_epoch, monkeypatch):
    def best_on_test_or_else_first(candidates, terms):
        return candidates[terms.tested].fillna(0).idxmax()

    rule = Rule(every_epoch, best_on_test_or_else_first, "", "", reads_test=reads_test)
    monkeypatch.setitem(RULES, "peeking", rule)
    checkpoints = pd.DataFrame({"method": "m", "seed": 0, "trial": "a", "epoch": [1, 2]})
    scores = {"val": pd.Series([50, 40]), "ood_test": pd.Series([10, 90])}

    study = Study(record_from_frames(checkpoints, scores))

    assert study.picked("peeking")["epoch"].tolist() == [picked_epoch]
