"""From a study's name and options to a checked plan, with its data and its retraining."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from search_spaces.loading import Origin
from search_spaces.schema import SCENES, StudyFile
from study.commands.finding import builtin_scenes
from study.commands.laying_out import Request
from study.commands.presets import preset_hash
from study.errors import InputError, suggestion
from study.planning.plan import Plan
from study.planning.resolving import given_model, make_plan, with_whole_model
from study.planning.reuse import check_borrowed, with_borrowed_settings
from study.store.folder import StudyFolder, safe_name
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet

STUDIES = Path("studies")


def folder_for(study: StudyFile, out: Path | None) -> StudyFolder:
    name = (
        study.name
        if study.name.replace("-", "").replace("_", "").isalnum()
        else safe_name(study.name)
    )
    return StudyFolder(out or STUDIES / name)


def make_request(
    study: StudyFile,
    origin: Origin,
    out: Path | None,
    scenes_in: Path | None = None,
    redo: Sequence[str] = (),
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
        study = with_borrowed_settings(
            with_whole_model(study, origin, folder), lender, dataset, origin
        )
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
    stored = [
        label for label in plan.methods if folder.exists and label in folder.manifest().methods
    ]
    found: dict[str, list[str]] = {name: [] for name in names if name in stored}
    for name in names:
        if name not in plan.methods:
            trials = (
                {trial.trial: trial.method for trial in folder.progress().trials}
                if folder.exists
                else {}
            )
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
        problem = f"it needs an unshifted data set, and this is {data.manifest.description}. Prepare one with --shift 0."
        raise origin.mistake(["retrain_on"], problem)
    rungs_only = {
        label: entry.model_copy(update={"refine": 0, "trials": 0})
        for label, entry in study.methods.items()
    }
    changes = {
        "name": f"{study.name[:90]}-retrained",
        "data": study.retrain_on,
        "methods": rungs_only,
        "pretrain": study.pretrain.model_copy(update={"source": None}),
        "search_seeds": None,
        "retrain_on": None,
        "layout": None,
    }
    linked = make_plan(
        study.model_copy(update=changes), origin, data, plan.folder.retrained, parent=plan.folder
    )
    return Request(
        linked, redo=_to_redo([label for label, trials in redo.items() if not trials], linked)
    )
