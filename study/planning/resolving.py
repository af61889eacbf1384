"""Fills in a study file's defaults, and checks it against its methods and data before any training."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from pydantic import ValidationError

from search_spaces.catalog import Space, builtin_methods, space_of
from search_spaces.loading import Keys, Origin
from search_spaces.schema import EVERY_OTHER, Entry, Range, StudyFile
from study.errors import suggestion
from study.planning.plan import MethodPlan, Plan
from study.store.folder import StudyFolder
from study.store.manifest import Manifest, MethodFacts
from trainables.methods import CuedMethod, Method
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings
from trainables.training.fit import check_fit, complete_model
from trainables.training.source import Source, current_source
from vqa_data.dataset import DataSet

MOST_EPOCHS = 999


def make_plan(
    study: StudyFile,
    origin: Origin,
    data: DataSet,
    folder: StudyFolder,
    parent: StudyFolder | None = None,
) -> Plan:
    """A retraining that is new takes the defaults that its `parent` recorded."""
    for key in ("objective", "questions"):
        known = {"all", *data.labels("val").answer_types} & {
            "all",
            *data.labels("train").answer_types,
        }
        if (name := getattr(study, key)) not in known:
            raise origin.mistake(
                [key], f"val has no questions of type '{name}'. {suggestion(name, sorted(known))}"
            )
    stored = next((each.manifest() for each in (folder, parent) if each and each.exists), None)
    study, paths = with_whole_model(study, origin, folder), _import_paths(origin)
    references = {
        label: space_of(entry.method or label).method for label, entry in study.methods.items()
    }
    found = {
        name: current_source(name, paths) for name in (*references.values(), study.model.backbone)
    }
    methods = {}
    for label, entry in study.methods.items():
        reference = references[label]
        is_alike = (
            stored
            and stored.study.model == study.model
            and _is_unedited(stored, reference, found[reference])
        )
        methods[label] = _plan_method(
            label, entry, ["methods", label], study, origin, data, stored if is_alike else None
        )
    pretrain = Entry(
        method="butd", params=study.pretrain.params, epochs=study.pretrain.epochs, trials=0
    )
    pretraining = _plan_method("pretraining", pretrain, ["pretrain"], study, origin, data, None)
    resolved = {
        "methods": {label: method.entry for label, method in methods.items()},
        "pretrain": study.pretrain.model_copy(update={"epochs": pretraining.epochs}),
    }
    sources = {name: source for name, source in found.items() if source}
    return Plan(
        study.model_copy(update=resolved), data, folder, methods, pretraining, paths, sources
    )


def given_model(origin: Origin) -> Any:
    return msgspec.to_builtins(origin.given.get("model") or {})


def with_whole_model(study: StudyFile, origin: Origin, folder: StudyFolder) -> StudyFile:
    """With every default of the model filled in. A stored study that asks for the same keeps those that it had."""
    model, paths, stored = (
        study.model,
        _import_paths(origin),
        folder.manifest() if folder.exists else None,
    )
    source = current_source(model.backbone, paths)
    if (
        stored
        and stored.given_model == given_model(origin)
        and _is_unedited(stored, model.backbone, source)
    ):
        model = stored.study.model
    try:
        return study.model_copy(update={"model": complete_model(model, paths)})
    except ValidationError as error:
        raise origin.invalid(["model"], error, ModelSettings) from error
    except ValueError as error:
        raise origin.mistake(["model"], str(error)) from error


def describe(name: str, model: ModelSettings, given: Mapping[str, Any]) -> MethodFacts:
    space = space_of(name)
    kind = load_method(space.method)
    settings = kind.resolve(given, model).model_dump(mode="json")
    # A user's method may have parameters without a default, and so without a published value.
    lacking = {key for key, field in kind.Params.model_fields.items() if field.is_required()}
    required = {key: given[key] for key in lacking - Method.Params.model_fields.keys()}
    return MethodFacts(
        name=name,
        summary=inspect.cleandoc(kind.__doc__ or "").partition("\n")[0],
        trains=kind.trains,
        fine_tunes=kind.fine_tunes,
        needs_cues=kind.needs_cues,
        uses_question_types=kind.uses_question_types,
        uses_word_vectors=kind.uses_word_vectors,
        relies_on_split=kind.relies_on_split,
        zero_is_plain=kind.zero_is_plain,
        reconstructed=kind.reconstructed,
        published=kind.resolve(required, model).model_dump(mode="json"),
        published_epochs=space.epochs or model.epochs,
        settings=settings,
    )


def _plan_method(
    label: str,
    entry: Entry,
    keys: Keys,
    study: StudyFile,
    origin: Origin,
    data: DataSet,
    stored: Manifest | None,
) -> MethodPlan:
    name = entry.method or label
    if ":" not in name and name not in builtin_methods():
        hint = f"{suggestion(name, builtin_methods())} Name your own as `method: module:Class`."
        raise origin.mistake(
            [*keys, "method"] if entry.method else keys, f"unknown method '{name}'. {hint}"
        )
    if name.startswith("__main__:"):
        raise origin.mistake(
            [*keys, "method"],
            "workers cannot import a notebook or script. Put the class in a file.",
        )
    defaults, recorded = space_of(name), dict[str, Any]()
    try:
        kind = load_method(defaults.method, _import_paths(origin))
        # A setting of the backbone that is searched needs a value at the rungs too.
        searched = {
            key
            for key in study.model.own
            if entry.space.get(key) and key not in kind.Params.model_fields
        }
        params_given = {key: study.model.own[key] for key in sorted(searched)} | entry.params
        entry = entry.model_copy(update={"params": params_given})
        try:
            facts = describe(name, study.model, entry.params)
        except ValidationError as error:
            raise origin.invalid([*keys, "params"], error, kind.Params) from error
        if stored and _asks_the_same(stored, label, facts, entry.params):
            defaults, facts, recorded = _as_recorded(stored, label, kind, facts, entry.params)
        params: Any = kind.resolve(recorded | entry.params, study.model)
        kind.check(params, data)
        check_fit(kind, params, study.model, data)
        if issubclass(kind, CuedMethod):
            facts.cue_set = kind.cue_set(params, data)
    except ValueError as error:
        raise origin.mistake(keys, str(error)) from error

    # A parameter that the entry fixes is searched only if the entry's own space says so.
    inherited = {
        key: dimension for key, dimension in defaults.space.items() if key not in entry.params
    }
    overlaid = entry.space if EVERY_OTHER in entry.space else inherited | entry.space
    space = {key: dimension for key, dimension in overlaid.items() if dimension is not None}
    trials = study.trials if entry.trials is None else entry.trials
    if entry.trials and not space and name not in builtin_methods():
        raise origin.mistake([*keys, "trials"], "there is nothing to search. Add a `space`.")
    epochs = (entry.epochs or facts.published_epochs) if kind.trains else 1
    if epochs > MOST_EPOCHS:
        raise origin.mistake(["model", "epochs"], f"a trial can have at most {MOST_EPOCHS} epochs.")
    method = MethodPlan(
        label=label,
        reference=defaults.method,
        kind=kind,
        facts=facts,
        model=study.model,
        given=entry.params,
        ladder=_ladder(entry, defaults, facts, keys, origin),
        refine=entry.refine,
        trials=trials if space else 0,
        epochs=epochs,
        space=space,
        recorded=recorded,
    )
    _check_values(method, keys, origin)
    return method


def _import_paths(origin: Origin) -> list[Path]:
    """A stored study's own study file falls back on the source that was stored with it."""
    home = StudyFolder(origin.path.parent.resolve())
    return [*origin.import_paths, *([home.code] if home.exists else [])]


def _is_unedited(stored: Manifest, reference: str, source: Source | None) -> bool:
    return source is None or stored.code.get(reference, source.hash) == source.hash


def _asks_the_same(
    stored: Manifest, label: str, facts: MethodFacts, given: Mapping[str, Any]
) -> bool:
    """Whether an entry's `params` come to what they did, so that any other difference is one of defaults."""
    if not (then := stored.methods.get(label)) or then.name != facts.name:
        return False
    dropped = stored.study.methods[label].params.keys() - given.keys()
    return all(then.settings.get(key) == facts.settings.get(key) for key in given) and all(
        then.settings.get(key) == then.published.get(key) for key in dropped
    )


def _as_recorded(
    stored: Manifest, label: str, kind: type[Method], facts: MethodFacts, given: Mapping[str, Any]
) -> tuple[Space, MethodFacts, dict[str, Any]]:
    """A stored study goes on with the defaults that it began with."""
    then, entry = stored.methods[label], stored.study.methods[label]
    space = {name: dimension for name, dimension in entry.space.items() if dimension is not None}
    defaults = Space(
        method=space_of(then.name).method,
        epochs=entry.epochs,
        ladder=entry.ladder or [],
        space=space,
    )
    changed = {
        name: value
        for name, value in then.settings.items()
        if name not in given and facts.settings.get(name, value) != value
    }
    kept = {
        "settings": then.settings,
        "published": then.published,
        "published_epochs": then.published_epochs,
    }
    return defaults, msgspec.structs.replace(facts, **kept), changed


def _ladder(
    entry: Entry, defaults: Space, facts: MethodFacts, keys: Keys, origin: Origin
) -> list[float]:
    if not facts.has_strength:
        if entry.ladder or entry.refine:
            key = "ladder" if entry.ladder else "refine"
            raise origin.mistake(
                [*keys, key], f"{facts.name} has no strength to vary. Remove this key."
            )
        return []
    own = [facts.settings["strength"]]
    if "strength" in entry.params:
        strengths = [*own, *(entry.ladder or [])]
    else:
        strengths = (defaults.ladder or own) if entry.ladder is None else entry.ladder
    ladder = sorted({0.0, *map(float, strengths)})
    if entry.refine and len(ladder) < 2:
        raise origin.mistake([*keys, "refine"], "refining needs a ladder with a rung above 0.")
    return ladder


def _check_values(method: MethodPlan, keys: Keys, origin: Origin) -> None:
    """Try every rung and the ends of every range, so that no trial fails on its settings."""
    tried: list[tuple[str, str, Any]] = [
        ("ladder", "strength", strength) for strength in method.ladder
    ]
    for name, dimension in method.space.items():
        ends = [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
        tried += [("space", name, value) for value in ends]
    for key, name, value in tried:
        try:
            method.params({name: value})
        except ValidationError as error:
            raise origin.invalid([*keys, key], error, method.kind.Params) from error
