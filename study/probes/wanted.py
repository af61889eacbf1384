"""Which checkpoints are probed."""

import pandas as pd

from search_spaces.catalog import builtin_methods
from study.audit.claims import claims_of
from study.audit.study import Study

Key = tuple[str, int]  # A trial and an epoch.


def never_probed(study: Study) -> list[Key]:
    """Return the picks that have their weights, and no probe at all."""
    return [
        key for key in _with_weights(study, _picks(study)) if not study.records.sighted.probe(*key)
    ]


def to_probe(study: Study) -> list[Key]:
    """Return the checkpoints that a verdict may ask about, and that lack a probe of some test set."""
    near_rungs = [rung.picks for claim in claims_of(study) for rung in claim.near_rungs()]
    test_scores = [f"{test}_all" for test in study.records.test_sets]

    def is_probed(key: Key) -> bool:
        scored = study.checkpoint(*key)[test_scores].dropna().index
        return set(scored) <= study.records.shuffled_scores(*key).keys()

    return [
        key for key in _with_weights(study, [*_picks(study), *near_rungs]) if not is_probed(key)
    ]


def needs_users_code(study: Study, trial: str) -> bool:
    method = study.manifest.methods[study.trials[trial].method].name
    return method not in builtin_methods() or not study.settings.model.is_builtin


def _picks(study: Study) -> list[pd.DataFrame]:
    """Return every rule's picks, and what they are measured from."""
    return [study.picks] if study.baseline else [study.picks, study.controls]


def _with_weights(study: Study, picks: list[pd.DataFrame]) -> list[Key]:
    """Return those whose own epoch has weights. A trial keeps them by val alone, so a test-set pick often has none."""
    keys = dict.fromkeys((row.trial, int(row.epoch)) for rows in picks for row in rows.itertuples())
    return [
        (trial, epoch)
        for trial, epoch in keys
        if study.records.folder.trial(trial).has_weights(epoch)
    ]
