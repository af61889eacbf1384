"""Reads a study file, and applies the overrides of the command line."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from study.errors import InputError, suggestion
from study.files.opening import read_text
from study.places.address import Place, place_at
from study.places.copies import local_copy
from study.settings.origin import Keys, Origin
from study.settings.parsing import MOST_BYTES, parse_yaml, plain_copy
from study.settings.schema import StudyFile

Shape = TypeVar("Shape", bound=StudyFile)
GivenStudy = str | os.PathLike[str] | Mapping[str, Any]


def load_study_file(
    study: GivenStudy,
    shape: type[Shape],
    presets: Mapping[str, Path],
    overrides: Sequence[str] = (),
    other_shape: Callable[[Mapping[str, Any]], type[Shape] | None] = lambda settings: None,
) -> tuple[Shape, Origin]:
    """Read a study from a file, a preset's name, or a mapping with what such a file would hold.

    Each override is written as `key.path=value`. `other_shape` may choose one by the settings.
    """
    if isinstance(study, Mapping):
        path: Place = Path("study.yaml")  # Its paths start from the current folder.
        name = "the study"
        tree = None
        settings = plain_copy(study, name)
    else:
        path, name = _find(os.fspath(study), presets)
        tree, settings = parse_yaml(read_text(local_copy(path), MOST_BYTES), name)
    if not isinstance(settings, dict):
        required = [key for key, field in shape.model_fields.items() if field.is_required()]
        raise InputError(f"{name} should be a mapping with the keys {', '.join(required)}.")

    overridden = [_override(settings, override, shape) for override in overrides]
    shape = other_shape(settings) or shape
    origin = Origin(name, path, path in presets.values(), tree, overridden, settings)
    try:
        return shape.model_validate(settings), origin
    except ValidationError as error:
        raise origin.invalid([], error, shape) from error


def _find(study: str, presets: Mapping[str, Path]) -> tuple[Place, str]:
    """Return the study's file, and what messages should call it."""
    path = place_at(study)
    if path.is_file():
        return path, study
    if study not in presets:
        hint = "Check the path." if "." in path.name else suggestion(study, presets)
        raise InputError(f"{study} is neither a file nor a preset. {hint}")
    return presets[study], f"preset {study}"


def _override(settings: dict[str, Any], override: str, shape: type[StudyFile]) -> Keys:
    """Change one setting in place, and return its keys."""
    dotted, equals, text = override.partition("=")
    if not (equals and dotted):
        raise InputError(f"--set {override}: write it as key.path=value.")
    keys = dotted.strip().split(".")
    section = settings
    for key in keys[:-1]:
        inner = shape.written_out(key, section.get(key))
        if not isinstance(inner, dict | None):
            raise InputError(f"--set {override}: {key} is a value and has no keys.")
        section[key] = inner or {}
        section = section[key]
    _, section[keys[-1]] = parse_yaml(text, f"--set {dotted}")
    return keys
