"""The blind view of a record. The honest rules, the dashboard and `verify` all rest on it."""

import json

import msgspec
import pandas as pd

from study.record.record import Record
from study.record.trials import TrialFacts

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

    is_open = record.scores.columns.get_level_values("split").isin(info.open_splits)
    return Record(
        info=info.replace(seal=None, batches=[], batch_trials=None),  # They hash sealed values.
        progress=record.progress,
        trials=trials,
        checkpoints=checkpoints,
        scores=record.scores.loc[:, is_open],
        is_blind=True,
    )


def _blind_trial(trial: TrialFacts) -> TrialFacts:
    if trial.has_known_settings:
        return trial
    known = {name: value for name, value in trial.params.items() if name == "strength"}
    return msgspec.structs.replace(trial, params=known)
