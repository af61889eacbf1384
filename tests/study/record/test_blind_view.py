"""No sealed value may change what the blind view holds, or what a blind rule picks."""

import json
from dataclasses import dataclass, fields, replace

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from study.audit.rules import RULES
from study.audit.study import Study
from study.record.attachments import Attachments
from study.record.blind import blind_view
from study.record.blobs import Blob
from study.record.info import ANY_TASK, Batch, MethodFacts, Seal, StudyInfo
from study.record.record import Progress, Record, score_table
from study.record.splits import Split
from study.record.trials import TrialFacts

BLIND_RULES = [name for name, rule in RULES.items() if not rule.reads_test]
SPLITS = {
    "val": Split(sealed=False, measures=("all", "balanced")),
    "ood_test_like": Split(sealed=False),
    "id_test": Split(sealed=True),
    "ood_test": Split(sealed=True),
    "val_shifted": Split(sealed=True),
    "hard": Split(sealed=True, parent="ood_test"),
}
CHECKPOINTS = pd.DataFrame(
    {
        "trial": ["off", "off", "on", "on", "imported", "imported"],
        "epoch": [1, 2, 1, 2, 1, 2],
        "strength": [0.0, 0.0, 1.0, 1.0, 2.0, 2.0],
        "seconds": 1.0,
        "finished_at": 0.0,
        "compute": "{}",
    }
)
ROWS = len(CHECKPOINTS)


@dataclass(frozen=True)
class Sealed:
    """All that the blind view must leave out. Each list has a value for each checkpoint."""

    id_test: list
    ood_test: list
    ood_test_group: list
    val_shifted: list
    hard: list
    outcomes: list
    predictions: list
    attachment: list
    linked_scores: list
    logged: list
    loss: list
    unknown_column: list
    imported_parameter: int
    fingerprint: str


# The range is small so that val often ties, which is where a leak would most easily decide a pick.
scores = st.lists(st.integers(0, 3), min_size=ROWS, max_size=ROWS)
sealed_scores = scores | st.just([np.nan] * ROWS)
sealed_values = st.builds(
    Sealed,
    **{field.name: sealed_scores for field in fields(Sealed) if field.type is list},
    imported_parameter=st.integers(0, 100),
    fingerprint=st.text("abc", max_size=2),
)
SOME_SEALED = Sealed(
    **{field.name: [1] * ROWS for field in fields(Sealed) if field.type is list},
    imported_parameter=1,
    fingerprint="a",
)


def trial(name, origin, params):
    return TrialFacts(
        trial=name,
        method="m",
        seed=0,
        number=0,
        origin=origin,
        rung=origin == "ladder",
        params=params,
        revision=0,
        state="complete",
    )


def record_of(val, sealed):
    """Return a record that has every part filled in, and whose logs are not known to be open."""
    trials = {
        "off": trial("off", "ladder", {"strength": 0, "lr": 0.1}),
        "on": trial("on", "ladder", {"strength": 1, "lr": 0.1}),
        "imported": trial("imported", "import", {"strength": 2, "acc": sealed.imported_parameter}),
    }
    blob = Blob("some.parquet", sealed.fingerprint)
    info = StudyInfo(
        id="study",
        version=None,
        task=ANY_TASK,
        settings={"name": "study", "methods": ["m"]},
        splits=SPLITS,
        methods={"m": MethodFacts(name="m", published={"strength": 1})},
        has_open_logs=False,
        notes=[f"{sealed.imported_parameter} predictions were nearly right."],
        seal=Seal(labels=sealed.fingerprint, subsets=sealed.fingerprint),
        batches=[Batch(checkpoints=blob, sealed_scores=blob)],
        batch_trials=blob,
    )

    checkpoints = CHECKPOINTS.copy()
    checkpoints["params"] = [json.dumps(trials[name].params) for name in checkpoints["trial"]]
    checkpoints["id"] = sealed.fingerprint  # It hashes the predictions.
    checkpoints["loss"] = sealed.loss
    checkpoints["logged/test_score"] = sealed.logged
    checkpoints["val_unknown"] = sealed.unknown_column

    columns = {
        ("val", "all"): val,
        ("val", "balanced"): val[::-1],
        ("ood_test_like", "all"): [10, 20, 30, 40, 50, 60],
        ("id_test", "all"): sealed.id_test,
        ("ood_test", "all"): sealed.ood_test,
        ("ood_test", f"group_{sealed.fingerprint}"): sealed.ood_test_group,
        ("val_shifted", "all"): sealed.val_shifted,
        ("hard", "all"): sealed.hard,
    }
    record = Record(
        info=info,
        progress=Progress(planned=3, ended=3, finished=True),
        trials=trials,
        checkpoints=checkpoints,
        scores=score_table(columns, checkpoints.index),
        outcomes=lambda trial, epoch, split: np.array(sealed.outcomes),
        predictions=lambda trial, epoch, split: np.array(sealed.predictions),
        attachments=Attachments({"probe": lambda: sealed.attachment}),
    )
    linked_scores = score_table({("val", "all"): sealed.linked_scores}, checkpoints.index)
    return replace(record, linked=replace(record, scores=linked_scores))


def contents(value):
    """Return what can be read from a record or from a part of one, in a form that == compares."""
    if isinstance(value, Record):
        parts = {field.name: getattr(value, field.name) for field in fields(Record)}
        parts["candidates"] = value.candidates
        return {name: contents(part) for name, part in parts.items()}
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    if isinstance(value, Attachments):
        return contents(value.value("probe", list))
    if callable(value):
        return contents(value("on", 1, "ood_test").tolist())
    return msgspec.json.encode(value)


def blind_picks(record):
    picks = Study(record).picks.set_index("rule")
    return picks.loc[BLIND_RULES, ["trial", "epoch", "marks"]].to_dict("index")


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(val=scores, sealed=sealed_values)
def test_no_sealed_value_changes_the_blind_view_or_a_blind_pick(val, sealed):
    record = record_of(val, SOME_SEALED)
    changed = record_of(val, sealed)

    assert contents(blind_view(changed)) == contents(blind_view(record))

    picks = blind_picks(blind_view(record))
    assert blind_picks(blind_view(changed)) == picks
    assert blind_picks(changed) == picks


def test_a_val_score_changes_the_blind_view_and_the_honest_pick():
    before = blind_view(record_of([3, 0, 0, 0, 0, 0], SOME_SEALED))
    after = blind_view(record_of([3, 0, 4, 0, 0, 0], SOME_SEALED))

    assert contents(before)["scores"] != contents(after)["scores"]
    assert contents(before)["candidates"] != contents(after)["candidates"]
    assert blind_picks(before)["in_domain"]["trial"] == "off"
    assert blind_picks(after)["in_domain"]["trial"] == "on"


def test_an_open_split_gets_through_whatever_its_name():
    candidates = blind_view(record_of([0] * ROWS, SOME_SEALED)).candidates

    of_one_trial = candidates[candidates["trial"] == "on"]
    assert of_one_trial["ood_test_like_all"].tolist() == [30, 40]


def test_only_the_strength_of_an_imported_trial_gets_through():
    trials = blind_view(record_of([0] * ROWS, SOME_SEALED)).trials

    assert trials["imported"].params == {"strength": 2}
    assert trials["on"].params == {"strength": 1, "lr": 0.1}


@pytest.mark.parametrize("column", ["loss", "logged/test_score"])
def test_logged_numbers_get_through_if_the_record_says_that_they_are_open(column):
    record = record_of([0] * ROWS, SOME_SEALED)
    record = replace(record, info=record.info.replace(has_open_logs=True))

    assert blind_view(record).checkpoints[column].tolist() == [1] * ROWS
