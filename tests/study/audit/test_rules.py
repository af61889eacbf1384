import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.audit import fronts
from study.audit.rules import RULES, BlindCandidates, NoPickError, Terms

TERMS = Terms("all", tolerance=2, published_strength=5, test="ood_test")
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
    columns=[
        "trial",
        "epoch",
        "strength",
        "rung",
        "final",
        "val_all",
        "val_balanced",
        "ood_test_all",
    ],
)


def test_each_rule_and_its_ties():
    picks = {name: rule.choose(CANDIDATES, TERMS) for name, rule in RULES.items()}
    blind = {"in_domain": 0, "last_epoch": 6, "tolerance": 3, "balanced": 2, "published": 5}
    assert picks == blind | {"published_oracle": 4, "oracle": 4}
    assert RULES["published_oracle"].choose(CANDIDATES, Terms("all", 2, 2, "ood_test")) == 3
    with pytest.raises(NoPickError, match="published strength 7"):
        RULES["published"].choose(CANDIDATES, Terms("all", 2, 7, "ood_test"))


scores = st.lists(st.integers(0, 4), min_size=len(CANDIDATES), max_size=len(CANDIDATES))


@given(
    scores,
    scores,
    scores,
    scores,
    st.sampled_from([name for name, rule in RULES.items() if not rule.reads_test]),
)
def test_no_blind_pick_changes_with_sealed_scores(val, balanced, id_test, ood_test, name):
    before = CANDIDATES.assign(val_all=val, val_balanced=balanced, id_test_all=0)
    after = before.assign(id_test_all=id_test, ood_test_all=ood_test, further_all=np.nan)
    assert RULES[name].choose(before, TERMS) == RULES[name].choose(after, TERMS)
    assert BlindCandidates(before).table.equals(BlindCandidates(after).table)


def test_attainment_bands():
    points = pd.DataFrame(
        [(0, 10, 50), (0, 40, 20), (1, 30, 30), (2, 20, 45)], columns=["seed", "in_domain", "ood"]
    )
    bands = fronts.attainment(points.assign(method="m", on_front=True)).fillna(-1)
    assert bands.drop(columns="method").to_numpy().tolist() == [
        [10, 30, 45, 50],
        [20, 20, 30, 45],
        [30, -1, 20, 30],
        [40, -1, -1, 20],
    ]


def test_the_median_of_two_fronts_lies_between_them():
    points = pd.DataFrame([(0, 10, 50), (1, 30, 30)], columns=["seed", "in_domain", "ood"])
    assert fronts.attainment(points.assign(method="m", on_front=True))["median"].fillna(
        -1
    ).tolist() == [40, -1]
