"""The open root: the settings, the trials and their epochs. It is all that a search can read."""

from collections.abc import Iterable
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
    Reported,
    Started,
)
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.log import FACTS
from study.record.root import Root
from study.record.runs import Run, files_to_keep
from study.record.store import Store
from study.record.trials import TrialStart, safe_name

SAVED = "saved"  # In a trial's folder, this holds the files that were reported with its epochs.
_COPIES_OF_SETTINGS = 2


class OpenRoot(Root):
    def __init__(self, folder: StudyFolder, store: Store, study_id: str) -> None:
        self.folder = folder
        super().__init__(store, study_id, folder.sync_remedy)

    @property
    def info(self) -> StudyInfo:
        if self._info is None:
            raise DamagedError(
                self.store.path / FACTS, "has lost the study's settings", self.folder.anew_remedy
            )
        return self._info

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
        if info == self._info and self.has_spare_settings:
            return
        for _ in range(_COPIES_OF_SETTINGS):
            self.add(Configured(info))

    def start(self, trial: TrialStart) -> Run:
        self.add(Started(trial))
        return self._runs[trial.trial]

    def report(self, name: str, checkpoint: Checkpoint, predictions: bytes | None = None) -> None:
        if predictions is not None:
            # Equal predictions do not share a file, or its loss would damage several trials.
            prefix = f"{BLOBS}/{safe_name(name)}-{checkpoint.epoch:03d}-"
            blob = write_blob(self.store, predictions, ".safetensors", prefix)
            checkpoint = msgspec.structs.replace(checkpoint, predictions=blob)
        self.add(Reported(self._runs[name].start, checkpoint))

    def end(self, name: str, error: str | None = None, pruned: bool = False) -> None:
        run = self._runs[name]
        if error:
            self.add(Ended(run.start, "failed", error, run.ids()))
        else:
            self.add(Ended(run.start, "pruned" if pruned else "complete", None, run.ids()))

    def note_finished(self) -> None:
        finished = Finished(self.info.last_launch, len(self.trials))
        if finished != self.finish:
            self.add(finished)

    def copy_run(self, run: Run, source: "OpenRoot", start: TrialStart, with_weights: bool) -> None:
        """Put another root's run on record here, as that of the trial `start`."""
        blobs = [checkpoint.predictions for checkpoint in run.checkpoints]
        if with_weights:
            blobs += files_to_keep(run.checkpoints, source.info.study.objective, resumable=False)
        for blob in filter(None, blobs):
            self.store.put(blob.name, source.read(blob, "Restore it from a copy."))

        self.start(start)
        for checkpoint in run.checkpoints:
            self.report(start.trial, checkpoint)
        if run.state != "running":
            self.end(start.trial, run.error, pruned=run.state == "pruned")

    def has_kept_files(self, run: Run) -> bool:
        """Return whether a run that has ended has all of its epochs, and the weights it keeps."""
        kept = files_to_keep(run.checkpoints, self.info.study.objective, resumable=False)
        return not run.lost_epochs() and all(map(partial(is_intact, self.store), kept))

    def remove_saved_files(self, run: Run, keep: set[Blob]) -> None:
        """Delete the files that a run saved, except for those to `keep`."""
        folder = run.start.folder
        saved = set(self.store.names_in(f"{folder}/{SAVED}"))
        # A study that began in an earlier format has some in the trial's folder itself.
        on_record = {blob.name for each in run.checkpoints for blob in each.files.values()}
        saved |= on_record.intersection(self.store.names_in(folder))
        outdated = saved - {blob.name for blob in keep}
        if outdated:
            self._log.require_current()
        for name in outdated:
            self.store.delete(name)

    def remove_folder(self, run: Run) -> None:
        """Delete the log and the saved files of a run that has been superseded."""
        self._log.require_current()
        for folder in (f"{run.start.folder}/{SAVED}", run.start.folder):
            for name in self.store.names_in(folder):
                self.store.delete(name)

    def _clear(self) -> None:
        self._info: StudyInfo | None = None
        self._settings_files: list[str] = []
        self._runs: dict[str, Run] = {}
        self._finish: tuple[str, Finished] | None = None

    def _apply(self, name: str, fact: AnyFact) -> None:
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
        if trial.origin == "prerequisite" or self._info is None:
            return True
        is_listed = trial.method in self._info.methods
        return is_listed and trial.revision >= self._info.restarts.get(trial.method, 0)

    def _files_in_force(self) -> Iterable[str]:
        yield from self._settings_files
        if self._finish:
            yield self._finish[0]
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
