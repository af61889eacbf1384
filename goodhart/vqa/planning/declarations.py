"""Reads what a method's class declares, for the record."""

import inspect
from collections.abc import Mapping
from typing import Any

import msgspec

from goodhart.vqa.details import Traits
from search_spaces.catalog import space_of
from study.record.info import MethodFacts
from trainables.methods import Method
from trainables.methods.shared.lookup import load_method
from trainables.settings import ModelSettings


def declared_facts(name: str, model: ModelSettings, given: Mapping[str, Any]) -> MethodFacts:
    """Describe a built-in method or a user's "module:Class", with these `given` parameters."""
    space = space_of(name)
    method = load_method(space.method)
    settings = method.resolve(given, model).model_dump(mode="json")

    # A user's method may have parameters without a default, and so without a published value.
    required = {key for key, field in method.Params.model_fields.items() if field.is_required()}
    unpublished = {key: given[key] for key in required - Method.Params.model_fields.keys()}

    first_paragraph = inspect.cleandoc(method.__doc__ or "").partition("\n\n")[0]
    traits = Traits(
        needs_cues=method.needs_cues,
        uses_question_types=method.uses_question_types,
        uses_word_vectors=method.uses_word_vectors,
        relies_on_split=method.relies_on_split,
        reconstructed=method.reconstructed,
    )
    return MethodFacts(
        name=name,
        summary=" ".join(first_paragraph.split()),
        trains=method.trains,
        fine_tunes=method.fine_tunes,
        zero_is_plain=method.zero_is_plain,
        settings=settings,
        published=method.resolve(unpublished, model).model_dump(mode="json"),
        published_epochs=space.epochs or model.epochs,
        traits=msgspec.to_builtins(traits),
    )
