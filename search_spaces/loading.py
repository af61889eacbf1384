"""Reads a study file and its overrides, and says on which line a mistake stands."""

import io
import itertools
import os
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, Event, NodeEvent

from search_spaces.catalog import presets
from search_spaces.schema import StudyFile
from study.errors import InputError, suggestion
from study.files.opening import read_text

MOST_BYTES = 1 << 20
MOST_VALUES = 50_000
MOST_DEPTH = 20
Keys = Sequence[str | int]


@dataclass(frozen=True)
class Origin:
    """Where the settings came from, for messages and for paths written in the file."""

    name: str
    path: Path
    root: Node | None
    overridden: Sequence[Keys]
    given: Mapping[str, Any]  # As written and overridden, without the defaults.

    @property
    def import_paths(self) -> list[Path]:
        """Where a method of the user's own is looked for, after the installed packages."""
        return [
            Path.cwd(),
            *([] if self.path in presets().values() else [self.path.parent.resolve()]),
        ]

    def mistake(self, keys: Keys, problem: str) -> InputError:
        dotted = ".".join(map(str, keys))
        if keys and any(
            list(keys[: len(path)]) == list(path[: len(keys)]) for path in self.overridden
        ):
            return InputError(f"{self.name}, as changed on the command line: {dotted}: {problem}")
        node, line = self.root, ""
        for key in keys:
            pairs = node.value if isinstance(node, MappingNode) else []
            name, node = next((pair for pair in pairs if pair[0].value == key), (None, None))
            line = f", line {name.start_mark.line + 1}" if name else line
        return InputError(f"{self.name}{line}: {dotted + ': ' if keys else ''}{problem}")

    def invalid(self, keys: Keys, error: ValidationError, shape: type[BaseModel]) -> InputError:
        messages = []
        for found in error.errors()[:5]:
            place = [key for key in found["loc"] if not str(key).startswith("[")]
            if found["type"] == "extra_forbidden":
                problem = f"unknown key. {suggestion(str(place[-1]), _keys_at(shape, place[:-1]))}"
            elif found["type"] == "missing":
                problem = "this key is required."
            elif found["type"] == "value_error":
                problem = found["msg"].removeprefix("Value error, ").rstrip(".") + "."
            else:
                expected = (
                    "Input should be a mapping" if found["type"] == "model_type" else found["msg"]
                )
                problem = f"{expected}, not {repr(found['input'])[:60]}."
            messages.append(str(self.mistake([*keys, *place], problem.replace("?.", "?"))))
        return InputError("\n".join(messages))

    def locate(self, written: str) -> Path:
        """A path from the current folder or, if nothing is there, from the study file's."""
        path = Path(os.path.expanduser(written))  # noqa: PTH111
        return (
            self.path.parent / path
            if not path.exists() and (self.path.parent / path).exists()
            else path
        )


def load_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    data: str | None = None,
) -> tuple[StudyFile, Origin]:
    """`study` is a file, a preset's name, or what such a file would hold."""
    if isinstance(study, Mapping):
        path, name, root = (
            Path("study.yaml"),
            "the study",
            None,
        )  # As if it were a file in the current folder.
        settings = _plain_copy(study, name, itertools.count())
    else:
        path, name = _find(os.fspath(study))
        root, settings = _parse(read_text(path, MOST_BYTES), name)
    if not isinstance(settings, dict):
        raise InputError(f"{name} should be a mapping with the keys name, data and methods.")
    overridden = [_override(settings, override) for override in overrides]
    if data is not None:
        settings["data"] = data
        overridden.append(["data"])
    origin = Origin(name, path, root, overridden, settings)
    try:
        return StudyFile.model_validate(settings), origin
    except ValidationError as error:
        raise origin.invalid([], error, StudyFile) from error


def to_yaml(study: StudyFile) -> str:
    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(study.model_dump(mode="json"), text)
    return text.getvalue()


def _find(study: str) -> tuple[Path, str]:
    path = Path(os.path.expanduser(study))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.is_file():
        return path, study
    if study not in presets():
        hint = "Check the path." if path.suffix else suggestion(study, presets())
        raise InputError(f"{study} is neither a file nor a preset. {hint}")
    return presets()[study], f"preset {study}"


def _parse(text: str, name: str) -> tuple[Node | None, Any]:
    # YAML 1.2: `no` is a word and 1e-4 a number.
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MOST_DEPTH
    try:
        if (
            len(text) > MOST_VALUES
        ):  # Counted as they are parsed, since parsing them all could take half a minute.
            _check_count(YAML(typ="safe", pure=True).parse(text), name)
        root = yaml.compose(text)
        _check_expansion(root, name)
        return root, _plain_copy(
            yaml.constructor.construct_document(root), name, itertools.count()
        ) if root else None
    except MarkedYAMLError as error:
        problem = "indent with spaces, not tabs" if "\\t" in str(error.problem) else error.problem
        if "\xa0" in text:
            problem = f"{problem} (the file has non-breaking spaces, which YAML takes for letters)"
        raise InputError(
            f"{name}, line {error.problem_mark.line + 1}: this is not valid YAML: {problem}."
        ) from error
    except (YAMLError, ValueError) as error:
        raise InputError(f"{name} is not valid YAML: {error}") from error


def _too_many(name: str) -> InputError:
    return InputError(f"{name} holds more than the limit of {MOST_VALUES:,} values.")


def _check_count(events: Iterable[Event], name: str) -> None:
    values = depth = 0
    for event in events:
        values += isinstance(event, NodeEvent)
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if values > MOST_VALUES:
            raise _too_many(name)
        if depth > MOST_DEPTH:
            return  # Composing refuses it, with the line.


def _check_expansion(root: Node | None, name: str) -> None:
    """Aliases let a few lines stand for billions of values."""
    waiting = [root] if root else []
    for count, node in enumerate(waiting):
        if max(count, len(waiting)) > MOST_VALUES:
            raise _too_many(name)
        if isinstance(node.value, list):
            waiting += [
                part
                for item in node.value
                for part in (item if isinstance(item, tuple) else [item])
            ]


def _plain_copy(value: Any, name: str, counter: Iterator[int], depth: int = 0) -> Any:
    """A copy in which an override changes neither the other uses of an alias nor a caller's own mapping."""
    if next(counter) > MOST_VALUES:
        raise _too_many(name)
    if depth > MOST_DEPTH:
        raise InputError(f"{name} is nested deeper than the limit of {MOST_DEPTH} levels.")
    if isinstance(value, Mapping):
        return {key: _plain_copy(item, name, counter, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain_copy(item, name, counter, depth + 1) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _override(settings: dict[str, Any], override: str) -> Keys:
    dotted, equals, text = override.partition("=")
    if not (equals and dotted):
        raise InputError(f"--set {override}: write it as key.path=value.")
    keys, section = dotted.strip().split("."), settings
    for key in keys[:-1]:
        found = section.get(key)
        if key == "model" and isinstance(found, str):
            found = {"base": found}
        elif key == "methods" and isinstance(found, list):
            found = dict.fromkeys(map(str, found))
        if not isinstance(found, dict | None):
            raise InputError(f"--set {override}: {key} is a value and has no keys.")
        section[key] = section = found or {}
    section[keys[-1]] = _parse(text, f"--set {dotted}")[1]
    return keys


def _keys_at(shape: type[BaseModel], place: Keys) -> list[str]:
    """The keys that the section at `place` accepts."""

    def section_in(annotation: Any) -> type[BaseModel] | None:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            return annotation
        return next(filter(None, map(section_in, typing.get_args(annotation))), None)

    keys = iter(place)
    for key in keys:
        annotation = shape.model_fields[str(key)].annotation
        if typing.get_origin(annotation) is dict:
            next(keys, None)  # A label, which names no field.
        shape = section_in(annotation) or shape
    return [field.alias or name for name, field in shape.model_fields.items()]
