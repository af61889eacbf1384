"""The trials so far. Optuna's journal and progress.json both hold them, so either is mended from the other."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from study.search.distributions import distributions
from study.store.folder import StudyFolder, search_name
from study.store.journal import Journal
from study.store.progress import Progress, State, TrialFacts
from vqa_data.checksums import DamagedError

_STATES: dict[TrialState, State] = {
    TrialState.RUNNING: "running",
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
}
_STANDING = "standing"  # An attribute of Optuna's first study, with the rest of progress.json.
_FIRST_STUDY = 0


@contextmanager
def optuna_silenced() -> Iterator[None]:
    """Only for the moment: the verbosity is the whole process's."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def facts_of(frozen: FrozenTrial) -> TrialFacts:
    facts = msgspec.convert(frozen.user_attrs["facts"], TrialFacts)
    facts.state, facts.error = _STATES[frozen.state], frozen.user_attrs.get("error")
    facts.values = [value for _, value in sorted(frozen.intermediate_values.items())]
    facts.value = None if facts.state == "running" else max(facts.values, default=None)
    return facts


def as_frozen(facts: TrialFacts, space: Mapping[str, BaseDistribution]) -> FrozenTrial:
    """The sampler learns from those of the trial's settings that lie in its space."""
    known = {name: facts.params[name] for name in space if name in facts.params}
    known = {name: value for name, value in known.items() if _holds(space[name], value)}
    return optuna.trial.create_trial(
        state=next(state for state, name in _STATES.items() if name == facts.state),
        value=facts.value if facts.is_settled else None,
        params=known,
        distributions={name: space[name] for name in known},
        user_attrs={"facts": msgspec.to_builtins(facts)}
        | ({"error": facts.error} if facts.error else {}),
        intermediate_values=dict(enumerate(facts.values, start=1)),
    )


class History:
    """The journal of one folder, in memory until `commit`."""

    def __init__(self, folder: StudyFolder, content: bytes = b"") -> None:
        self._folder, self._journal = folder, Journal(content)
        self.storage = optuna.storages.JournalStorage(self._journal)

    def progress(self) -> Progress:
        """In order of seed, method and number. Format 1 does not say here how far the study is."""
        study, studies = self._folder.manifest().study, self.storage.get_all_studies()
        numbers = [self.storage.get_study_id_from_name(each.study_name) for each in studies]
        attempts = [self.storage.get_all_trials(number, deepcopy=False) for number in numbers]
        latest = {facts.trial: facts for own in attempts for facts in map(facts_of, own)}
        places = {
            pair: place
            for place, pair in enumerate((s, label) for s in study.seeds for label in study.methods)
        }
        trials = sorted(
            latest.values(), key=lambda trial: (places[trial.seed, trial.method], trial.number)
        )
        standing: Any = next(
            (each.user_attrs[_STANDING] for each in studies if _STANDING in each.user_attrs), {}
        )
        progress = msgspec.convert({"planned": len(trials)} | standing, Progress, str_keys=True)
        return msgspec.structs.replace(progress, trials=trials)

    def commit(self, progress: Progress) -> None:
        standing = msgspec.to_builtins(
            msgspec.structs.replace(progress, trials=[], journal=None), str_keys=True
        )
        if self.storage.get_study_user_attrs(_FIRST_STUDY).get(_STANDING) != standing:
            self.storage.set_study_user_attr(_FIRST_STUDY, _STANDING, standing)
        mark = self._journal.commit(self._folder.journal_file)
        self._folder.write_progress(msgspec.structs.replace(progress, journal=mark))

    def covers(self, progress: Progress) -> bool:
        """Whether it holds all that `progress` does. After a crash it may hold more."""
        if progress.journal:
            return self._journal.begins_with(progress.journal)
        own = {trial.trial: trial.params for trial in self.progress().trials}
        return all(own.get(trial.trial) == trial.params for trial in progress.trials)


def read_history(folder: StudyFolder) -> History:
    """Raises DamagedError if the journal cannot be read to its end."""
    if not folder.journal_file.exists():
        raise DamagedError(folder.journal_file, "is missing", folder.sync_remedy)
    content = folder.journal_file.read_bytes()
    try:
        history = History(folder, content)
        history.progress()
    except Exception as error:  # Optuna replays whatever it is given, and fails in any way.
        problem = f"is damaged ({type(error).__name__}: {error})"
        raise DamagedError(folder.journal_file, problem, folder.sync_remedy) from error
    return history


@optuna_silenced()
def mended_history(folder: StudyFolder) -> History:
    """With both files sound and in step. If both are lost, it is empty and nothing is written."""
    history = progress = None
    with suppress(DamagedError):
        history = read_history(folder)
    with suppress(DamagedError):
        progress = folder.progress() if folder.progress_file.exists() else None
    if progress and not (history and history.covers(progress)):
        return rewrite_history(folder, progress)
    if not (history and history.storage.get_all_studies()):
        return History(folder)
    found = history.progress()
    if not progress or (
        progress.journal and found != msgspec.structs.replace(progress, journal=None)
    ):
        history.commit(found)
    return history


@optuna_silenced()
def rewrite_history(folder: StudyFolder, progress: Progress) -> History:
    """A new journal that holds just these trials."""
    manifest, history = folder.manifest(), History(folder)
    for seed in manifest.study.seeds:
        for label, entry in manifest.study.methods.items():
            name, space = (
                search_name(label, seed),
                distributions(entry.space, manifest.methods[label].settings),
            )
            study = optuna.create_study(
                storage=history.storage, study_name=name, direction="maximize"
            )
            for trial in (
                trial for trial in progress.trials if (trial.method, trial.seed) == (label, seed)
            ):
                if trial.is_settled and not trial.values:  # Format 1.
                    trial.values = [epoch.objective for epoch in folder.trial(trial.trial).epochs()]
                study.add_trial(as_frozen(trial, space))
    history.commit(progress)
    return history


def _holds(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high
