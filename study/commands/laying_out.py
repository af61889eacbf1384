"""From a checked plan to a folder that is ready to run, whether that is new or holds the study already."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from search_spaces.schema import SCENES
from study import __version__
from study.commands.verifying import refuse
from study.files.stored import relative_path
from study.planning.plan import Plan
from study.planning.reuse import borrow_pretraining
from study.planning.revisions import Revised, Standing, now, revise
from study.scoring.scorer import Scorer
from study.search.history import mended_history
from study.store.folder import StudyFolder
from study.store.manifest import Manifest, Start
from study.store.progress import JournalMark, Progress
from study.store.trials import StoredTrials


@dataclass(frozen=True)
class Request:
    plan: Plan
    pretrained_in: StudyFolder | None = None
    retraining: "Request | None" = None
    redo: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # By label, the trials; none for all of them.
    given_model: Any = None
    preset: str | None = None

    @property
    def studies(self) -> list["Request"]:
        return [self, *filter(None, [self.retraining])]

    def manifest(self) -> Manifest:
        """As the folder will hold it. Raises InputError if the folder's study cannot be continued so."""
        folder = self.plan.folder
        return self._revised(folder.progress()).manifest if folder.exists else self._proposed()

    def lay_out(self) -> Manifest:
        """Writes what reports will need of the open data, and last the manifest, which makes it a study."""
        plan, folder = self.plan, self.plan.folder
        manifest, is_finished = self._take_over() if folder.exists else (self._proposed(), False)
        if not is_finished:
            manifest = replace(
                manifest, starts=[*manifest.starts, Start(uuid.uuid4().hex[:8], now(), __version__)]
            )
        folder.copy_open_data(plan.data, plan.study.questions)
        folder.write_code(
            {name: text for source in plan.sources.values() for name, text in source.files.items()}
        )
        if self.pretrained_in:
            borrow_pretraining(plan, self.pretrained_in)
        folder.write_manifest(manifest)
        return manifest

    def _take_over(self) -> tuple[Manifest, bool]:
        """Mends the stored study, and drops what is to be trained again. Also returns whether nothing is left to do."""
        folder = self.plan.folder
        stored, trials = folder.manifest(), StoredTrials(folder)
        progress = (
            folder.progress() if mended_history(folder).storage.get_all_studies() else Progress()
        )
        revised = self._revised(progress)
        again = {name for names in self.redo.values() for name in names}
        names = dict.fromkeys([*(trial.trial for trial in progress.trials), *folder.trial_names()])
        dropped = [
            name for name in names if name in again or trials.label_of(name) in revised.restarted
        ]
        refuse(trials.problems(progress.trials, ignored=dropped))
        if (revised.manifest.history, revised.manifest.settings) == (
            stored.history,
            stored.settings,
        ) and not dropped:
            return revised.manifest, progress.finished
        folder.write_manifest(
            replace(stored, history=revised.manifest.history)
        )  # Nothing goes before it is logged.
        Scorer(folder).forget(dropped)
        for name in dropped:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder.trial(name).path)
        anew: dict[str, Any] = {
            "state": "running",
            "value": None,
            "values": [],
            "revision": len(revised.manifest.history),
        }
        kept = [trial for trial in progress.trials if trial.method not in revised.restarted]
        # Optuna can forget neither a trial nor a space. No journal fits an empty mark, so it is then made again.
        is_outdated = dropped or any(
            entry.space != self.plan.study.methods.get(label, entry).space
            or label in revised.restarted
            for label, entry in stored.study.methods.items()
        )
        kept = [replace(trial, **anew) if trial.trial in again else trial for trial in kept]
        mark = JournalMark(0, "") if is_outdated else progress.journal
        folder.write_progress(replace(progress, trials=kept, finished=False, journal=mark))
        return revised.manifest, False

    def _proposed(self) -> Manifest:
        plan = self.plan

        def stored(path: Path) -> str:
            return relative_path(path, plan.folder.path)

        source = stored(self.pretrained_in.path) if self.pretrained_in else None
        paths = {
            "data": SCENES if plan.study.data == SCENES else stored(plan.data.path),
            "retrain_on": stored(self.retraining.plan.data.path) if self.retraining else None,
            "pretrain": plan.study.pretrain.model_copy(update={"source": source}),
        }
        return Manifest(
            id=uuid.uuid4().hex,
            version=__version__,
            settings=plan.study.model_copy(update=paths).model_dump(mode="json"),
            data=plan.data.manifest,
            methods={label: method.facts for label, method in plan.methods.items()},
            history=[],
            code={reference: source.hash for reference, source in plan.sources.items()},
            given_model=self.given_model,
            preset=self.preset,
        )

    def _revised(self, progress: Progress) -> Revised:
        folder = self.plan.folder
        trials = StoredTrials(folder)
        on_disk = {
            trials.label_of(name) or ""
            for name in folder.trial_names()
            if folder.trial(name).last_recorded()
        }
        standing = Standing(
            trained=on_disk
            | {trial.method for trial in progress.trials if trial.is_settled or trial.values},
            searched={trial.method for trial in progress.trials if trial.origin == "search"},
            scored=folder.has_sealed_scores,
            redo=self.redo,
        )
        return revise(folder.manifest(), self._proposed(), standing)
