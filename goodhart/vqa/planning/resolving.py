"""Makes a study file's plan, with every default filled in."""

from typing import Any

import msgspec
from pydantic import ValidationError

from goodhart.planning.wish import Wish
from goodhart.vqa.details import details_of, settings_of
from goodhart.vqa.planning.entries import EntryPlanner
from goodhart.vqa.planning.plan import VqaPlan
from search_spaces.schema import VqaStudyFile
from study.errors import suggestion
from study.record.info import StudyInfo
from study.record.splits import TRAIN, VAL, WHOLE
from study.settings.origin import Origin
from study.settings.schema import Entry
from study.settings.source import Source, current_source
from trainables.settings import ModelSettings
from trainables.training.fit import complete_model
from vqa_data.dataset import DataSet


def make_plan(
    study: VqaStudyFile, wish: Wish[VqaStudyFile], data: DataSet, stored: StudyInfo | None
) -> VqaPlan:
    """Plan a study. Where it asks for what a `stored` one did, it keeps that one's defaults."""
    origin = wish.origin
    import_paths = wish.import_paths
    _require_answer_types(study, origin, data)
    study = with_whole_model(study, wish, stored)
    names = {label: entry.method or label for label, entry in study.methods.items()}
    sources = {}
    for reference in (*names.values(), study.model.backbone):
        source = current_source(reference, import_paths)
        if source:
            sources[reference] = source

    planner = EntryPlanner(study, origin, data, import_paths)
    has_same_model = stored is not None and settings_of(stored).model == study.model
    methods = {}
    entries = {}
    for label, entry in study.methods.items():
        name = names[label]
        is_alike = stored and has_same_model and _is_unedited(stored, name, sources.get(name))
        keys = ["methods", label]
        methods[label], entries[label] = planner.plan(
            label, entry, keys, stored if is_alike else None
        )

    pretrain = Entry(
        method="butd", params=study.pretrain.params, epochs=study.pretrain.epochs, trials=0
    )
    pretraining, _ = planner.plan("pretraining", pretrain, ["pretrain"], stored=None)
    resolved = {
        "methods": entries,
        "pretrain": study.pretrain.model_copy(update={"epochs": pretraining.epochs}),
    }
    study = study.model_copy(update=resolved)
    return VqaPlan(study, methods, data, pretraining, import_paths, sources)


def given_model(origin: Origin) -> Any:
    """Return what the user wrote under `model`."""
    return msgspec.to_builtins(origin.given.get("model") or {})


def with_whole_model(
    study: VqaStudyFile, wish: Wish[VqaStudyFile], stored: StudyInfo | None
) -> VqaStudyFile:
    """Fill in the model's defaults. A stored study that asked for the same keeps those it had."""
    origin = wish.origin
    import_paths = wish.import_paths
    model = study.model
    source = current_source(model.backbone, import_paths)
    if stored and _asks_for_the_same_model(model, origin, stored):
        recorded = settings_of(stored).model
        if recorded.backbone == model.backbone and _is_unedited(stored, model.backbone, source):
            model = recorded
    try:
        return study.model_copy(update={"model": complete_model(model, import_paths)})
    except ValidationError as error:
        raise origin.invalid(["model"], error, ModelSettings) from error
    except ValueError as error:
        raise origin.mistake(["model"], str(error)) from error


def _asks_for_the_same_model(model: ModelSettings, origin: Origin, stored: StudyInfo) -> bool:
    given = given_model(origin)
    given_before = details_of(stored).given_model
    if given_before is not None or stored.first_format > 1:
        return bool(given == given_before)
    # Format 1 did not record what was asked for, and had these two on by default.
    given_keys = set(given) if isinstance(given, dict) else set()
    ignored = {"grouped_batches", "shared_dropout"} - given_keys
    recorded = settings_of(stored).model
    return model.model_dump(exclude=ignored) == recorded.model_dump(exclude=ignored)


def _require_answer_types(study: VqaStudyFile, origin: Origin, data: DataSet) -> None:
    in_both = set(data.labels(VAL).answer_types) & set(data.labels(TRAIN).answer_types)
    known = sorted({WHOLE, *in_both})
    for key, name in (("objective", study.objective), ("questions", study.questions)):
        if name not in known:
            problem = f"val has no questions of type '{name}'. {suggestion(name, known)}"
            raise origin.mistake([key], problem)


def _is_unedited(stored: StudyInfo, reference: str, source: Source | None) -> bool:
    return source is None or stored.code.get(reference, source.hash) == source.hash
