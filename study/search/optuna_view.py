"""The record's trials as Optuna sees them. Optuna's own storage is only ever made from this."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import optuna
from optuna.trial import FrozenTrial, TrialState

from study.record.folder import JOURNAL
from study.record.info import StudyInfo
from study.record.journal import MemoryJournal
from study.record.open_root import OpenRoot
from study.record.runs import Run
from study.record.trials import search_name
from study.search.distributions import Space, distributions, holds

STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "timed_out": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


@contextmanager
def optuna_silenced() -> Iterator[None]:
    """Silence Optuna for a moment only, since its verbosity is the whole process's."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def direction_of(info: StudyInfo) -> Literal["maximize", "minimize"]:
    return "maximize" if info.val_sign > 0 else "minimize"


def as_optuna_trial(run: Run, space: Space, info: StudyInfo) -> FrozenTrial:
    """Describe a trial by its val scores, and by those of its settings that lie in the space."""
    params = {
        name: run.start.params[name]
        for name, distribution in space.items()
        if name in run.start.params and holds(distribution, run.start.params[name])
    }
    objective = info.study.objective
    return optuna.trial.create_trial(
        state=STATES[run.state],
        value=run.best_val(objective, info.val_sign) if run.is_settled else None,
        params=params,
        distributions={name: space[name] for name in params},
        user_attrs={"trial": run.start.trial},
        intermediate_values=run.val_scores(objective),
    )


@optuna_silenced()
def write_journal(root: OpenRoot) -> None:
    """Write the search as a journal for Optuna's own tools, with a study per method and seed."""
    info = root.info
    journal = MemoryJournal()
    storage = optuna.storages.JournalStorage(journal)
    studies = {}
    for run in root.trials:
        label = run.start.method
        name = search_name(label, run.start.seed)
        if name not in studies:
            studies[name] = optuna.create_study(
                storage=storage, study_name=name, direction=direction_of(info)
            )
        space = distributions(info.study.methods[label].space, info.methods[label].settings)
        if run.checkpoints or not run.is_settled:
            studies[name].add_trial(as_optuna_trial(run, space, info))
    if studies:
        root.store.put(JOURNAL, journal.content())
