"""From what `run` was asked for to a checked request, with its data and its retraining."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import msgspec
from rich.console import Console

from goodhart.messages import caution
from goodhart.planning.request import Request, require_stored_source, stored_root, to_redo
from goodhart.planning.wish import Wish
from goodhart.vqa.details import VQA, Details, details_of, settings_of, splits_of
from goodhart.vqa.finding import builtin_scenes
from goodhart.vqa.open_data import open_attachments
from goodhart.vqa.own_code import code_named_in
from goodhart.vqa.planning.keys import VQA_KEYS
from goodhart.vqa.planning.plan import VqaPlan
from goodhart.vqa.planning.presets import as_begun, has_outlived_its_preset, preset_hash
from goodhart.vqa.planning.resolving import given_model, make_plan, with_whole_model
from goodhart.vqa.planning.reuse import (
    borrow_pretraining,
    require_pretraining,
    with_borrowed_settings,
)
from goodhart.vqa.scorers import CandidateScorer
from search_spaces.schema import SCENES, VqaStudyFile
from study import __version__
from study.errors import InputError
from study.places.address import Place, way_to
from study.record.blobs import blob_for
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.open_root import OpenRoot
from study.record.redoing import Redo
from study.record.revisions import TaskKeys, refusal
from study.record.stored import StoredStudy
from study.scoring.scorer import Makers
from study.search.samplers import sobol_dimensions
from study.settings.origin import Origin
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers


@dataclass(frozen=True, kw_only=True)
class VqaRequest(Request):
    keys: ClassVar[TaskKeys] = VQA_KEYS

    plan: VqaPlan
    lender: OpenRoot | None = None  # The study whose pretraining is taken over.
    pretrained_in: Place | None = None  # Where that was, even if it is gone.
    retraining: "VqaRequest | None" = None
    given_model: Any = None
    preset: str | None = None

    @property
    def description(self) -> str:
        return self.plan.data.manifest.description

    def open_attachments(self) -> Makers:
        return open_attachments(self.plan.data, self.plan.study.questions)

    def prepare(self, root: OpenRoot) -> None:
        if self.lender:
            borrow_pretraining(self.plan, self.lender, root)

    def scorer(self, sealed_in: Place | None) -> CandidateScorer:
        data = self.plan.data
        return CandidateScorer(data, SealedAnswers(data, sealed_in), self.plan.study)

    def proposed(self) -> StudyInfo:
        plan = self.plan
        details = Details(data=plan.data.manifest, given_model=self.given_model, preset=self.preset)
        return StudyInfo(
            id="",
            version=__version__,
            task=VQA,
            settings=self._with_stored_paths().model_dump(mode="json"),
            splits=splits_of(plan.data.manifest),
            methods={label: method.facts for label, method in plan.methods.items()},
            baseline=plan.study.baseline or self._plain_butd(),
            details=msgspec.to_builtins(details),
            pretrained_epochs=plan.pretraining.epochs,
            planned_trials=plan.total_trials,
            plans_linked_study=self.retraining is not None,
            sobol_dimensions=sobol_dimensions(plan, recorded=[]),
            code={reference: source.hash for reference, source in plan.sources.items()},
            source_files={name: blob_for(text, ".py") for name, text in plan.source_files.items()},
        )

    def proposed_for(self, root: OpenRoot) -> StudyInfo:
        stored = root.info
        before = details_of(stored)
        data = self.plan.data.manifest
        if before.data and before.data.fingerprint != data.fingerprint:
            difference = (
                f"data: it ran on {before.data.description} (fingerprint "
                f"{before.data.fingerprint}), and this is {data.description} (fingerprint "
                f"{data.fingerprint})"
            )
            raise InputError(refusal([difference]))

        details = Details(
            data=data, given_model=self.given_model, preset=self.preset or before.preset
        )
        if before.given_model is not None and settings_of(stored).model == self.plan.study.model:
            details.given_model = before.given_model
        return self.proposed().replace(
            details=msgspec.to_builtins(details),
            sobol_dimensions=sobol_dimensions(self.plan, stored.sobol_dimensions),
        )

    def _plain_butd(self) -> str | None:
        labels = [
            label for label, method in self.plan.methods.items() if method.facts.name == "butd"
        ]
        return "butd" if "butd" in labels else next(iter(labels), None)

    def _with_stored_paths(self) -> VqaStudyFile:
        """Return the study file with each path leading from the study's own folder."""
        study = self.plan.study
        home = self.folder.path
        paths: dict[str, Any] = {"retrain_on": None}
        if study.data != SCENES:
            paths["data"] = way_to(self.plan.data.place, home)
        if self.retraining:
            paths["retrain_on"] = way_to(self.retraining.plan.data.place, home)
        source = way_to(self.pretrained_in, home) if self.pretrained_in else None
        paths["pretrain"] = study.pretrain.model_copy(update={"source": source})
        return study.model_copy(update=paths)


def make_request(
    wish: Wish[VqaStudyFile], console: Console, scratch: Path | None = None
) -> VqaRequest:
    """Check a wish against its data and its folder, which stays untouched.

    If the built-in scenes are not there yet, they are made in `scratch` when that is given.
    """
    folder = wish.folder
    root = stored_root(folder, VQA)
    stored = root.info if root else None
    if stored and has_outlived_its_preset(wish, stored):
        caution(
            console,
            f"The {wish.origin.name} has changed since this study began, so it goes on from "
            f"{folder.study_file}. For the new preset, choose another --out.",
        )
        wish = as_begun(wish, stored)
    study = wish.study
    origin = wish.origin
    if study.resources.gpu > 1:
        problem = "the built-in trainer uses one card for a trial. More cards run more trials."
        raise origin.mistake(["resources", "gpu"], problem)
    if wish.repeats:
        require_stored_source(wish.repeats, code_named_in(study), console)

    if study.data == SCENES:
        data = builtin_scenes(folder, stored, scratch)
        data.verify()
    else:
        data = _open_data(origin.locate(study.data), "data", origin)

    lender = None
    pretrained_in = origin.locate(study.pretrain.source) if study.pretrain.source else None
    if pretrained_in:
        if StudyFolder(pretrained_in).exists:
            lender = StoredStudy.open(pretrained_in).root
        # Once it is copied, the pretraining no longer needs the study that it came from.
        with_settings = lender or root
        if with_settings is None:
            raise origin.mistake(["pretrain", "from"], f"{pretrained_in} is not a study folder.")
        study = with_whole_model(study, wish, stored)
        study = with_borrowed_settings(study, with_settings, data, origin)

    plan = make_plan(study, wish, data, stored)
    if lender:
        require_pretraining(plan, lender, root, origin)
    redo = to_redo(wish.redo, plan.methods, folder, root)
    request = VqaRequest(
        plan=plan,
        folder=folder,
        redo=redo,
        lender=lender,
        pretrained_in=pretrained_in,
        retraining=_retraining(plan, wish, stored, redo) if study.retrain_on else None,
        given_model=given_model(origin),
        preset=preset_hash(origin),
    )
    if root:
        request.revised(root)
    return request


def _open_data(path: Place, key: str, origin: Origin) -> DataSet:
    try:
        data = DataSet(path)
        data.verify()
        _ = data.regions  # A data set for scoring only has none, and says so.
    except InputError as error:
        raise origin.mistake([key], str(error)) from error
    return data


def _retraining(
    plan: VqaPlan, wish: Wish[VqaStudyFile], stored: StudyInfo | None, redo: Redo
) -> VqaRequest:
    """Plan the ladders again on unshifted data.

    That data holds this study's test questions, so nothing from there comes back to the search.
    """
    study = plan.study
    origin = wish.origin
    folder = wish.folder
    data = _open_data(origin.locate(study.retrain_on or ""), "retrain_on", origin)
    if data.manifest.shift or data.manifest.fingerprint == plan.data.manifest.fingerprint:
        problem = (
            f"it needs an unshifted data set, and this is {data.manifest.description}. Prepare one "
            "with --shift 0."
        )
        raise origin.mistake(["retrain_on"], problem)

    no_search = {"refine": 0, "trials": 0}
    changes = {
        "name": f"{study.name[:90]}-retrained",
        "data": study.retrain_on,
        "methods": {
            label: entry.model_copy(update=no_search) for label, entry in study.methods.items()
        },
        "pretrain": study.pretrain.model_copy(update={"source": None}),
        "search_seeds": None,
        "retrain_on": None,
        "layout": None,
    }
    root = StoredStudy.open(folder.linked.path).root if folder.linked.exists else None
    # A retraining that is new takes the defaults that its parent recorded.
    linked_plan = make_plan(
        study.model_copy(update=changes), wish, data, root.info if root else stored
    )
    whole_entries = [label for label, trials in redo.items() if not trials]
    linked_redo = to_redo(whole_entries, linked_plan.methods, folder.linked, root)
    request = VqaRequest(
        plan=linked_plan, folder=folder.linked, redo=linked_redo, given_model=given_model(origin)
    )
    if root:
        request.revised(root)
    return request
