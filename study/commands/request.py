"""From a study's name and options to a checked plan, and from the plan to a folder that is ready to run."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from search_spaces.loading import Origin
from search_spaces.schema import SCENES, StudyFile
from study.commands.finding import builtin_scenes
from study.planning.plan import Plan, make_plan
from study.planning.reuse import borrow_pretraining, with_borrowed_settings
from study.planning.revisions import revise
from study.store.folder import StudyFolder, safe_name
from study.store.manifest import Manifest
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError
from vqa_data.storage import relative_path

STUDIES = Path("studies")


@dataclass(frozen=True)
class Request:
    plan: Plan
    pretrained_in: StudyFolder | None = None
    retraining: "Request | None" = None

    @property
    def studies(self) -> list["Request"]:
        return [self, *filter(None, [self.retraining])]

    def manifest(self) -> Manifest:
        """As the folder will hold it. Raises InputError if the folder's study cannot be continued so."""
        plan, folder = self.plan, self.plan.folder

        def stored(path: Path) -> str:
            return relative_path(path, folder.path)

        source = stored(self.pretrained_in.path) if self.pretrained_in else None
        paths = {
            "data": SCENES if plan.study.data == SCENES else stored(plan.data.path),
            "retrain_on": stored(self.retraining.plan.data.path) if self.retraining else None,
            "pretrain": plan.study.pretrain.model_copy(update={"source": source}),
        }
        return revise(
            folder.manifest() if folder.exists else None,
            plan.study.model_copy(update=paths),
            plan.data.manifest,
            {label: method.facts for label, method in plan.methods.items()},
            folder.has_sealed_scores,
        )

    def lay_out(self) -> Manifest:
        """Writes what reports will need of the open data, and last the manifest, which makes it a study."""
        manifest, data, folder = self.manifest(), self.plan.data, self.plan.folder
        folder.copy_open_data(data, self.plan.study.questions)
        if self.pretrained_in:
            borrow_pretraining(self.plan, self.pretrained_in)
        if folder.exists and manifest.settings != folder.manifest().settings:
            folder.write_progress(msgspec.structs.replace(folder.progress(), finished=False))
        folder.write_manifest(manifest)
        return manifest


def make_request(study: StudyFile, origin: Origin, out: Path | None, scenes_in: Path | None = None) -> Request:
    folder = StudyFolder(out or STUDIES / _folder_name(study.name))
    if not (folder.exists or folder.is_free):
        raise InputError(f"{folder.path} exists and is not a study folder. Choose another --out.")
    if study.data == SCENES:
        dataset = builtin_scenes(scenes_in or folder.path.resolve().parent)
    else:
        dataset = _open(origin.locate(study.data), "data", origin)
    source = StudyFolder(origin.locate(study.pretrain.source)) if study.pretrain.source else None
    if source:
        # Once copied, the pretraining no longer needs the study that it came from.
        study = with_borrowed_settings(study, source if source.exists or not folder.exists else folder, dataset, origin)
    plan = make_plan(study, origin, dataset, folder)
    request = Request(plan, source, _retraining(plan, origin) if study.retrain_on else None)
    for each in request.studies:
        each.manifest()
    return request


def _folder_name(name: str) -> str:
    return name if name.replace("-", "").replace("_", "").isalnum() else safe_name(name)


def _open(path: Path, key: str, origin: Origin) -> DataSet:
    try:
        data = DataSet(path)
        data.verify()
    except InputError as error:
        raise origin.mistake([key], str(error)) from error
    return data


def _retraining(plan: Plan, origin: Origin) -> Request:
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
    linked: StudyFile = study.model_copy(update=changes)
    return Request(make_plan(linked, origin, data, plan.folder.retrained))
