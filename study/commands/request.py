"""From a study's name and options to a checked plan, and from the plan to a folder that is ready to run."""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from search_spaces.loading import Origin
from search_spaces.schema import SCENES, StudyFile
from study import __version__
from study.commands.finding import builtin_scenes
from study.commands.presets import preset_hash
from study.commands.verifying import refuse
from study.planning.plan import Plan
from study.planning.resolving import given_model, make_plan, with_whole_model
from study.planning.reuse import borrow_pretraining, check_borrowed, with_borrowed_settings
from study.planning.revisions import Revised, Standing, now, revise
from study.scoring.scorer import Scorer
from study.search.history import mended_history
from study.store.folder import StudyFolder, safe_name
from study.store.manifest import Manifest, Start
from study.store.progress import JournalMark, Progress
from study.store.trials import StoredTrials
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError, suggestion
from vqa_data.storage import relative_path

STUDIES = Path("studies")


@dataclass(frozen=True)
class Request:
    plan: Plan
    pretrained_in: StudyFolder | None = None
    retraining: "Request | None" = None
    redo: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By label, the trials; none for all of them.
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
            manifest = replace(manifest, starts=[*manifest.starts, Start(uuid.uuid4().hex[:8], now(), __version__)])
        folder.copy_open_data(plan.data, plan.study.questions)
        folder.write_code({name: text for source in plan.sources.values() for name, text in source.files.items()})
        if self.pretrained_in:
            borrow_pretraining(plan, self.pretrained_in)
        folder.write_manifest(manifest)
        return manifest

    def _take_over(self) -> tuple[Manifest, bool]:
        """Mends the stored study, and drops what is to be trained again. Also returns whether nothing is left to do."""
        folder = self.plan.folder
        stored, trials = folder.manifest(), StoredTrials(folder)
        progress = folder.progress() if mended_history(folder).storage.get_all_studies() else Progress()
        revised = self._revised(progress)
        again = {name for names in self.redo.values() for name in names}
        names = dict.fromkeys([*(trial.trial for trial in progress.trials), *folder.trial_names()])
        dropped = [name for name in names if name in again or trials.label_of(name) in revised.restarted]
        refuse(trials.problems(progress.trials, ignored=dropped))
        if (revised.manifest.history, revised.manifest.settings) == (stored.history, stored.settings) and not dropped:
            return revised.manifest, progress.finished
        folder.write_manifest(replace(stored, history=revised.manifest.history))  # Nothing goes before it is logged.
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
            entry.space != self.plan.study.methods.get(label, entry).space or label in revised.restarted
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
        on_disk = {trials.label_of(name) or "" for name in folder.trial_names() if folder.trial(name).last_recorded()}
        standing = Standing(
            trained=on_disk | {trial.method for trial in progress.trials if trial.is_settled or trial.values},
            searched={trial.method for trial in progress.trials if trial.origin == "search"},
            scored=folder.has_sealed_scores,
            redo=self.redo,
        )
        return revise(folder.manifest(), self._proposed(), standing)


def folder_for(study: StudyFile, out: Path | None) -> StudyFolder:
    name = study.name if study.name.replace("-", "").replace("_", "").isalnum() else safe_name(study.name)
    return StudyFolder(out or STUDIES / name)


def make_request(
    study: StudyFile, origin: Origin, out: Path | None, scenes_in: Path | None = None, redo: Sequence[str] = ()
) -> Request:
    folder = folder_for(study, out)
    if folder.has_traces:
        if folder.manifest().imported:
            raise InputError(
                f"{folder.path} holds runs that were trained elsewhere, and `goodhart import` adds to those. "
                "To train a study, choose another --out."
            )
    elif not folder.is_free:
        raise InputError(f"{folder.path} exists and is not a study folder. Choose another --out.")
    if study.data == SCENES:
        dataset = builtin_scenes(folder, scenes_in)
        dataset.verify()
    else:
        dataset = _open(origin.locate(study.data), "data", origin)
    source = StudyFolder(origin.locate(study.pretrain.source)) if study.pretrain.source else None
    if source:
        # Once copied, the pretraining no longer needs the study that it came from.
        lender = source if source.exists or not folder.exists else folder
        study = with_borrowed_settings(with_whole_model(study, origin, folder), lender, dataset, origin)
    plan = make_plan(study, origin, dataset, folder)
    if source and source.exists:
        check_borrowed(plan, source, origin)
    again = _to_redo(redo, plan)
    retraining = _retraining(plan, origin, again) if study.retrain_on else None
    request = Request(plan, source, retraining, again, given_model(origin), preset_hash(origin))
    for each in request.studies:
        with suppress(DamagedError):  # `lay_out` mends what it can, and checks again.
            each.manifest()
    return request


def _open(path: Path, key: str, origin: Origin) -> DataSet:
    try:
        data = DataSet(path)
        data.verify()
        _ = data.regions  # A data set for scoring only has none, and says so.
    except InputError as error:
        raise origin.mistake([key], str(error)) from error
    return data


def _to_redo(names: Sequence[str], plan: Plan) -> dict[str, list[str]]:
    folder = plan.folder
    stored = [label for label in plan.methods if folder.exists and label in folder.manifest().methods]
    found: dict[str, list[str]] = {name: [] for name in names if name in stored}
    for name in names:
        if name not in plan.methods:
            trials = {trial.trial: trial.method for trial in folder.progress().trials} if folder.exists else {}
            if name not in trials:
                hint = suggestion(name, plan.methods)
                raise InputError(f"--redo {name}: {folder.path} has no such entry or trial. {hint}")
            if trials[name] not in names:
                found.setdefault(trials[name], []).append(name)
    return found


def _retraining(plan: Plan, origin: Origin, redo: Mapping[str, Sequence[str]]) -> Request:
    """The ladders again on unshifted data. That data holds this study's test questions, so nothing returns."""
    study = plan.study
    data = _open(origin.locate(study.retrain_on or ""), "retrain_on", origin)
    if data.manifest.shift or data.manifest.fingerprint == plan.data.manifest.fingerprint:
        problem = (
            f"it needs an unshifted data set, and this is {data.manifest.description}. Prepare one with --shift 0."
        )
        raise origin.mistake(["retrain_on"], problem)
    rungs_only = {label: entry.model_copy(update={"refine": 0, "trials": 0}) for label, entry in study.methods.items()}
    changes = {
        "name": f"{study.name[:90]}-retrained",
        "data": study.retrain_on,
        "methods": rungs_only,
        "pretrain": study.pretrain.model_copy(update={"source": None}),
        "search_seeds": None,
        "retrain_on": None,
        "layout": None,
    }
    linked = make_plan(study.model_copy(update=changes), origin, data, plan.folder.retrained, parent=plan.folder)
    return Request(linked, redo=_to_redo([label for label, trials in redo.items() if not trials], linked))
