"""The blind view of a record. The honest rules, the dashboard and `verify` all rest on it."""

import json

import msgspec
import pandas as pd

from study.record.info import StudyInfo
from study.record.record import Record
from study.record.splits import Split
from study.record.trials import TrialFacts

# These fields of `StudyInfo` get through. Its notes may count what was right on a test set, and
# its seal and its batches hash sealed values.
_OPEN_FIELDS = """
    id version task settings methods data_name baseline details is_known_blind has_open_logs
    has_weights pretrained_epochs planned_trials plans_linked_study history launches left_out
"""
_OPEN_COLUMNS = ["trial", "epoch", "strength", "seconds", "finished_at", "compute"]


def blind_view(record: Record) -> Record:
    """Return a record as if nothing had ever been scored against sealed labels.

    It is built from what is known to be open, so whatever a record gains later stays out until it
    is listed here. These get through:

    - the settings, and each trial's name, state and strength;
    - the parameters that we chose, since a column of a user's table may be a test score;
    - the scores of open splits;
    - the loss and logged numbers, if the record says that they are open.

    Outcomes, predictions, attachments and a linked record never do.
    """
    info = record.info
    trials = {name: _blind_trial(trial) for name, trial in record.trials.items()}

    columns = list(_OPEN_COLUMNS)
    if info.has_open_logs:
        columns += ["loss", *record.logged_columns]
    checkpoints = record.checkpoints.reindex(columns=columns)
    params = pd.Series({name: json.dumps(trial.params) for name, trial in trials.items()})
    checkpoints["params"] = checkpoints["trial"].map(params)

    splits = {name: _blind_split(split) for name, split in info.splits.items()}
    is_open = record.scores.columns.get_level_values("split").isin(info.open_splits)
    return Record(
        info=StudyInfo(
            splits=splits, **{name: getattr(info, name) for name in _OPEN_FIELDS.split()}
        ),
        progress=record.progress,
        trials=trials,
        checkpoints=checkpoints,
        scores=record.scores.loc[:, is_open],
        is_blind=True,
    )


def _blind_split(split: Split) -> Split:
    """Forget a sealed split's unit, since that may have been told from its scores."""
    if not split.sealed:
        return split
    return msgspec.structs.replace(split, given_as_shares=False, is_percentage=True)


def _blind_trial(trial: TrialFacts) -> TrialFacts:
    if trial.has_known_settings:
        return trial
    known = {name: value for name, value in trial.params.items() if name == "strength"}
    return msgspec.structs.replace(trial, params=known)
