"""The open root: the settings, the trials and their epochs. It is all that a search can read."""

from collections.abc import Callable, Collection, Iterable
from functools import partial

import msgspec

from study.errors import DamagedError
from study.record.blobs import BLOBS, Blob, is_intact, write_blob
from study.record.facts import (
    AnyFact,
    Checkpoint,
    Configured,
    Ended,
    Finished,
    Halted,
    Reported,
    Started,
)
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.log import FACTS
from study.record.redoing import Redoing, read_redoing
from study.record.root import Root
from study.record.runs import Run, files_to_keep
from study.record.store import Store
from study.record.trials import Ending, TrialStart, safe_name

SAVED = "saved"  # In a trial's folder, this holds the files that were reported with its epochs.
OWN_FILES = "files"  # And this holds whatever the trial keeps for itself.
_COPIES_OF_SETTINGS = 2


class OpenRoot(Root):
    def __init__(self, folder: StudyFolder, store: Store, study_id: str) -> None:
        self.folder = folder
        self._draft: StudyInfo | None = None
        super().__init__(store, study_id, folder.sync_remedy)

    @property
    def info(self) -> StudyInfo:
        if self._draft:
            return self._draft
        if self._info is None:
            raise DamagedError(
                self.store.path / FACTS, "has lost the study's settings", self.folder.anew_remedy
            )
        return self._info

    @property
    def redoing(self) -> Redoing | None:
        """The redo whose command has not come to its end, if there is one."""
        return read_redoing(self.store, self._info) if self._info else None

    @property
    def redo_id(self) -> str:
        """What marks the runs that begin now. It is empty unless this is a draft."""
        return self._draft.redos[-1] if self._draft else ""

    def draft(self, info: StudyInfo) -> None:
        """Go on as if a redo's settings were in force. Other readers see the study as it was."""
        self._draft = info
        self._replay()

    def adopt_draft(self) -> None:
        """Put the redo's settings in force, and with that one write all of its runs."""
        info = self.info
        self._draft = None
        self.configure(info)
        self._replay()

    @property
    def runs(self) -> dict[str, Run]:
        """The trials and prerequisites by name, without those of entries that were begun anew."""
        return {name: run for name, run in self._runs.items() if self._counts(run.start)}

    @property
    def trials(self) -> list[Run]:
        return [run for run in self.runs.values() if not run.is_prerequisite]

    def run(self, name: str) -> Run:
        return self._runs[name]

    @property
    def finish(self) -> Finished | None:
        """The fact that the latest launch had nothing left to train, if that is so."""
        if self._finish and self._finish[1].launch == self.info.last_launch:
            return self._finish[1]
        return None

    @property
    def halt(self) -> Halted | None:
        """The fact that the latest launch was ended with work left, if that is so."""
        if self._halt and self._halt[1].launch == self.info.last_launch:
            return self._halt[1]
        return None

    @property
    def has_spare_settings(self) -> bool:
        return len(self._settings_files) >= _COPIES_OF_SETTINGS

    def was_ever_scored(self) -> bool:
        """Return whether sealed scores have existed, even if they were deleted since."""
        info = self.info
        if info.was_scored or any(revision.sealed_scores_existed for revision in info.history):
            return True
        has_checkpoints = bool(info.batches) or any(run.checkpoints for run in self.trials)
        return info.seal is not None and has_checkpoints

    def configure(self, info: StudyInfo) -> None:
        """Put new settings in force. The first of the two writes makes them visible."""
        if self._draft:
            self._draft = info
            return
        if info == self._info and self.has_spare_settings:
            return
        self._counted_redos.update(info.redos)
        for _ in range(_COPIES_OF_SETTINGS):
            self.add(Configured(info))

    def start(self, trial: TrialStart) -> Run:
        self.add(Started(trial))
        return self._runs[trial.trial]

    def report(
        self,
        name: str,
        checkpoint: Checkpoint,
        predictions: bytes | None = None,
        first: Callable[[str], None] | None = None,
    ) -> None:
        """Put an epoch on record. `first` is called with its id, just before it counts."""
        if predictions is not None:
            # Equal predictions do not share a file, or its loss would damage several trials.
            prefix = f"{BLOBS}/{safe_name(name)}-{checkpoint.epoch:03d}-"
            blob = write_blob(self.store, predictions, ".safetensors", prefix)
            checkpoint = msgspec.structs.replace(checkpoint, predictions=blob)
        run = self._runs[name]
        if first:
            first(run.id_of(checkpoint))
        self.add(Reported(run.start, checkpoint))

    def begin(self, trial: TrialStart) -> Run:
        """Start a run from nothing. In a draft it gets a new folder, and spares the old run's."""
        folder = trial.folder
        if self._draft:
            folder = f"{folder.partition('.')[0]}.{self.redo_id}"
        return self.start(msgspec.structs.replace(trial, folder=folder, redo=self.redo_id))

    def end(self, name: str, state: Ending = "complete", error: str | None = None) -> None:
        run = self._runs[name]
        self.add(Ended(run.start, state, error, run.ids()))

    def note_finished(self) -> None:
        finished = Finished(self.info.last_launch, len(self.trials), self.redo_id)
        if finished != self.finish:
            self.add(finished)

    def copy_run(self, run: Run, source: "OpenRoot", start: TrialStart) -> None:
        """Put another root's run on record here, as that of the trial `start`."""
        blobs = [checkpoint.predictions for checkpoint in run.checkpoints]
        blobs += files_to_keep(run.checkpoints, source.info.study.objective, resumable=False)
        for blob in filter(None, blobs):
            self.store.put(blob.name, source.read(blob, "Restore it from a copy."))

        self.begin(start)
        for checkpoint in run.checkpoints:
            self.report(start.trial, checkpoint)
        if run.state != "running":
            self.end(start.trial, run.state, run.error)

    def has_kept_files(self, run: Run) -> bool:
        """Return whether a run that has ended has its epochs, predictions and kept weights."""
        kept = files_to_keep(run.checkpoints, self.info.study.objective, resumable=False)
        kept |= {each.predictions for each in run.checkpoints if each.predictions}
        return not run.lost_epochs() and all(map(partial(is_intact, self.store), kept))

    def remove_saved_files(self, run: Run, keep: set[Blob]) -> None:
        """Delete the files that a run saved, except for those to `keep`."""
        folder = run.start.folder
        saved = set(self.store.names_in(f"{folder}/{SAVED}"))
        # A study that began in an earlier format has some in the trial's folder itself.
        on_record = {blob.name for each in run.checkpoints for blob in each.files.values()}
        saved |= on_record.intersection(self.store.names_in(folder))
        self.remove_files(saved - {blob.name for blob in keep})

    def remove_files(self, names: Collection[str]) -> None:
        if names:
            self._log.require_current()
            self.store.delete(*names)

    def remove_unused_folders(self) -> None:
        """Delete the logs and the saved files of runs that have been superseded."""
        if self._draft:
            return
        starts = [run.start for run in self.runs.values()]
        starts += [fact.trial for fact in self._awaited().values() if isinstance(fact, Started)]
        unused = self._folders - {start.folder for start in starts}
        if not unused:
            return
        self._log.require_current()
        needed = self._needed_blobs()
        for folder in unused:
            names = {*self.store.names_in(f"{folder}/{SAVED}"), *self.store.names_in(folder)}
            self.store.delete(*names - needed)
            self.store.delete_folder(f"{folder}/{OWN_FILES}")
            self.store.drop_if_empty(f"{folder}/{SAVED}")
            self.store.drop_if_empty(folder)

    def tidy(self) -> None:
        self.remove_unused_folders()
        super().tidy()

    def _clear(self) -> None:
        self._info: StudyInfo | None = None
        self._settings_files: list[str] = []
        self._runs: dict[str, Run] = {}
        self._finish: tuple[str, Finished] | None = None
        self._halt: tuple[str, Halted] | None = None
        self._folders: set[str] = set()  # Of every run, whether or not it counts.
        self._uncounted: dict[str, AnyFact] = {}  # The facts of redos that are not in force.

        settings = self._draft or next(reversed(self.settings_on_record()), None)
        self._counted_redos = {"", *(settings.redos if settings else ())}

    def settings_on_record(self) -> list[StudyInfo]:
        """Return the settings in force, last, and before them any that are yet to be tidied."""
        return [fact.info for _, fact in self._log.facts() if isinstance(fact, Configured)]

    def _apply(self, name: str, fact: AnyFact) -> None:
        if isinstance(fact, Started) and fact.trial.folder:
            self._folders.add(fact.trial.folder)
        if _redo_of(fact) not in self._counted_redos:
            self._uncounted[name] = fact
            return
        match fact:
            case Configured(info=info):
                earlier_copies = self._settings_files if info == self._info else []
                self._settings_files = [*earlier_copies, name][-_COPIES_OF_SETTINGS:]
                self._info = info
            case Started(trial=trial):
                run = self._reopened(trial)
                run.files["start"] = name
                self._finish = None
            case Reported(trial=trial, checkpoint=checkpoint):
                run = self._reopened(trial)
                while run.checkpoints and run.checkpoints[-1].epoch >= checkpoint.epoch:
                    del run.files[run.checkpoints.pop().epoch]
                run.checkpoints.append(checkpoint)
                run.files[checkpoint.epoch] = name
            case Ended():
                run = self._reopened(fact.trial)
                run.state = fact.state
                run.error = fact.error
                run.ended_with = fact.checkpoints
                run.files["end"] = name
            case Finished():
                self._finish = name, fact
            case Halted():
                self._halt = name, fact

    def _reopened(self, trial: TrialStart) -> Run:
        """Return a trial's run in the running state. If its settings differ, it has no epochs."""
        run = self._runs.get(trial.trial)
        if run is None or run.start != trial:
            run = Run(trial)
            self._runs[trial.trial] = run
        run.state = "running"
        run.error = None
        run.files.pop("end", None)
        return run

    def _counts(self, trial: TrialStart) -> bool:
        info = self._draft or self._info
        if trial.origin == "prerequisite" or info is None:
            return True
        is_listed = trial.method in info.methods
        return is_listed and trial.revision >= info.restarts.get(trial.method, 0)

    def _awaited(self) -> dict[str, AnyFact]:
        """Return the facts of the redo that is under way. Those of an abandoned one may go."""
        redoing = self.redoing if self._uncounted else None
        if redoing is None:
            return {}
        facts = self._uncounted.items()
        return {name: fact for name, fact in facts if _redo_of(fact) == redoing.id}

    def _files_in_force(self) -> Iterable[str]:
        if self._draft:  # It supersedes nothing until it is adopted.
            yield from self._log.others(())
            return
        yield from self._awaited()
        yield from self._settings_files
        yield from (name for name, _ in filter(None, [self._finish, self._halt]))
        for run in self.runs.values():
            yield from run.files.values()

    def _blobs_of(self, fact: AnyFact) -> Iterable[Blob]:
        if isinstance(fact, Configured):
            info = fact.info
            tables = [batch.checkpoints for batch in info.batches]
            return filter(None, [*info.source_files.values(), *tables, info.batch_trials])
        if isinstance(fact, Reported):
            checkpoint = fact.checkpoint
            return filter(None, [checkpoint.predictions, *checkpoint.files.values()])
        return ()


def _redo_of(fact: AnyFact) -> str:
    if isinstance(fact, Started | Reported | Ended):
        return fact.trial.redo
    return fact.redo if isinstance(fact, Finished) else ""
