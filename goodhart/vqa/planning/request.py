"""From what `run` was asked for to a checked request, with its data and its retraining."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console

from goodhart.messages import caution, say
from goodhart.vqa.details import VQA, Details, details_of, settings_of, splits_of
from goodhart.vqa.finding import builtin_scenes
from goodhart.vqa.own_code import code_named_in
from goodhart.vqa.planning.keys import VQA_KEYS
from goodhart.vqa.planning.plan import VqaPlan
from goodhart.vqa.planning.presets import as_begun, has_outlived_its_preset, preset_hash
from goodhart.vqa.planning.resolving import given_model, make_plan, with_whole_model
from goodhart.vqa.planning.reuse import require_pretraining, with_borrowed_settings
from goodhart.vqa.planning.wish import Wish
from search_spaces.schema import SCENES, VqaStudyFile
from study import __version__
from study.errors import InputError, suggestion
from study.files.stored import relative_path
from study.record.blobs import blob_for
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.open_root import OpenRoot
from study.record.redoing import Redo, Redoing
from study.record.revisions import outdates_any, refusal, revise
from study.record.stored import StoredStudy
from study.search.samplers import sobol_dimensions
from study.settings.origin import Origin
from study.settings.source import stored_hash
from vqa_data.dataset import DataSet


@dataclass(frozen=True)
class Request:
    plan: VqaPlan
    folder: StudyFolder
    redo: Redo = field(default_factory=dict)
    lender: OpenRoot | None = None  # The study whose pretraining is taken over.
    pretrained_in: Path | None = None  # Where that was, even if it is gone.
    retraining: "Request | None" = None
    given_model: Any = None
    preset: str | None = None

    @property
    def studies(self) -> list["Request"]:
        return [self, self.retraining] if self.retraining else [self]

    def proposed(self) -> StudyInfo:
        """Return the settings of a new study with this plan. It has no id yet."""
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

    def revised(self, root: OpenRoot) -> StudyInfo:
        """Return a stored study's settings under this plan, or raise InputError."""
        return revise(root, self._proposed_for(root.info), VQA_KEYS, self.redo_left(root))

    def resumed_redo(self, root: OpenRoot) -> Redoing | None:
        """Return the redo that an earlier command began, if this one asks for the same."""
        redoing = root.redoing
        if redoing is None or self.redo not in ({}, redoing.redo):
            return None
        has_changed = outdates_any(redoing.info, self._proposed_for(root.info), VQA_KEYS)
        return None if has_changed else redoing

    def redo_left(self, root: OpenRoot) -> Redo:
        """Return the entries and trials of a stored study that are yet to be replaced."""
        redoing = self.resumed_redo(root)
        if redoing is None:
            return self.redo
        return {} if redoing.id in root.info.redos else redoing.redo

    def _proposed_for(self, stored: StudyInfo) -> StudyInfo:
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
            paths["data"] = relative_path(self.plan.data.path, home)
        if self.retraining:
            paths["retrain_on"] = relative_path(self.retraining.plan.data.path, home)
        source = relative_path(self.pretrained_in, home) if self.pretrained_in else None
        paths["pretrain"] = study.pretrain.model_copy(update={"source": source})
        return study.model_copy(update=paths)


def make_request(wish: Wish, console: Console, scratch: Path | None = None) -> Request:
    """Check a wish against its data and its folder, which stays untouched.

    If the built-in scenes are not there yet, they are made in `scratch` when that is given.
    """
    folder = wish.folder
    root = _stored_root(folder)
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
    if wish.repeats:
        _require_stored_source(wish.repeats, code_named_in(study), console)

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
    redo = _to_redo(wish.redo, plan, folder, root)
    request = Request(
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


def _stored_root(folder: StudyFolder) -> OpenRoot | None:
    if not folder.exists:
        if not folder.is_free:
            raise InputError(
                f"{folder.path} exists and is not a study folder. Choose another --out."
            )
        return None
    root = StoredStudy.open(folder.path).root
    if root.info.batches:
        raise InputError(
            f"{folder.path} holds runs that were trained elsewhere, and `goodhart import` adds to "
            "those. To train a study, choose another --out."
        )
    return root


def _require_stored_source(home: StudyFolder, references: set[str], console: Console) -> None:
    """Raise InputError unless a study that is repeated still has the source that it ran."""
    if not references:
        return
    recorded = StoredStudy.open(home.path).info.code
    for reference in sorted(references & recorded.keys()):
        if stored_hash(reference, home.code) != recorded[reference]:
            raise InputError(
                f"{home.code} does not hold the source of {reference} that was trained with. "
                f"{home.sync_remedy} To run other code, copy {home.study_file.name} out of there."
            )
        say(console, f"{reference} is taken from {home.code}.")


def _open_data(path: Path, key: str, origin: Origin) -> DataSet:
    try:
        data = DataSet(path)
        data.verify()
        _ = data.regions  # A data set for scoring only has none, and says so.
    except InputError as error:
        raise origin.mistake([key], str(error)) from error
    return data


def _to_redo(
    names: Sequence[str], plan: VqaPlan, folder: StudyFolder, root: OpenRoot | None
) -> Redo:
    """Sort the names of entries and trials by entry."""
    labels = {run.start.trial: run.start.method for run in root.trials} if root else {}
    redo: Redo = {}
    for name in sorted(set(names)):
        if name in plan.methods:
            redo[name] = []
        elif name not in labels:
            hint = suggestion(name, plan.methods)
            raise InputError(f"--redo {name}: {folder.path} has no such entry or trial. {hint}")
        elif labels[name] not in names:
            redo.setdefault(labels[name], []).append(name)
    return redo


def _retraining(plan: VqaPlan, wish: Wish, stored: StudyInfo | None, redo: Redo) -> Request:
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
    linked_redo = _to_redo(whole_entries, linked_plan, folder.linked, root)
    request = Request(linked_plan, folder.linked, linked_redo, given_model=given_model(origin))
    if root:
        request.revised(root)
    return request
