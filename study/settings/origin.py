"""Where a study's settings came from, so that a mistake can be given with its line."""

import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import MappingNode, Node

from study.errors import InputError, suggestion
from study.places.address import Address, Place, place_at

Keys = Sequence[str | int]  # The path to a setting, such as ["methods", "mine", "epochs"].

_MISTAKES_SHOWN = 5


@dataclass(frozen=True)
class Origin:
    name: str  # What messages call it.
    path: Place
    is_preset: bool
    tree: Node | None
    overridden: Sequence[Keys]
    given: Mapping[str, Any]  # As written and overridden, without the defaults.

    @property
    def code_folders(self) -> tuple[Path, ...]:
        """The folders in which the user's own code is looked for, after the installed packages."""
        if self.is_preset or isinstance(self.path, Address):
            return (Path.cwd(),)
        return Path.cwd(), self.path.parent.resolve()

    def locate(self, written: str) -> Place:
        """Find a path from the current folder or, if nothing is there, from the study file's."""
        path = place_at(written)
        if isinstance(path, Address) or path.is_absolute() or path.exists():
            return path
        beside_the_file = self.path.parent / str(path)
        return beside_the_file if beside_the_file.exists() else path

    def mistake(self, keys: Keys, problem: str) -> InputError:
        """Return an error that says where the setting at `keys` was written."""
        if not keys:
            return InputError(f"{self.name}: {problem}")
        dotted = ".".join(map(str, keys))
        if self._is_overridden(keys):
            return InputError(f"{self.name}, as changed on the command line: {dotted}: {problem}")
        line = self._line_of(keys)
        place = f"{self.name}, line {line}" if line else self.name
        return InputError(f"{place}: {dotted}: {problem}")

    def invalid(self, keys: Keys, error: ValidationError, shape: type[BaseModel]) -> InputError:
        """Reword what pydantic found wrong with the section at `keys`, which has this `shape`."""
        messages = []
        for detail in error.errors()[:_MISTAKES_SHOWN]:
            place = [key for key in detail["loc"] if not str(key).startswith("[")]
            problem = _in_words(detail, shape, place).replace("?.", "?")
            messages.append(str(self.mistake([*keys, *place], problem)))
        return InputError("\n".join(messages))

    def _is_overridden(self, keys: Keys) -> bool:
        return any(list(keys[: len(path)]) == list(path[: len(keys)]) for path in self.overridden)

    def _line_of(self, keys: Keys) -> int | None:
        """Return the line of the deepest of these keys that the file has."""
        node = self.tree
        line = None
        for key in keys:
            pairs = node.value if isinstance(node, MappingNode) else []
            matching = [pair for pair in pairs if pair[0].value == key]
            if not matching:
                break
            key_node, node = matching[0]
            line = key_node.start_mark.line + 1
        return line


def _in_words(detail: Mapping[str, Any], shape: type[BaseModel], place: Keys) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return f"unknown key. {suggestion(str(place[-1]), _keys_at(shape, place[:-1]))}"
        case "missing":
            return "this key is required."
        case "value_error":
            return str(detail["msg"]).removeprefix("Value error, ").rstrip(".") + "."
        case "model_type":
            expected = "Input should be a mapping"
        case _:
            expected = detail["msg"]
    return f"{expected}, not {repr(detail['input'])[:60]}."


def _keys_at(shape: type[BaseModel], place: Keys) -> list[str]:
    """Return the keys that the section at `place` accepts."""
    keys = iter(place)
    for key in keys:
        annotation = shape.model_fields[str(key)].annotation
        if typing.get_origin(annotation) is dict:
            next(keys, None)  # The next key is a label, which names no field.
        shape = _section_in(annotation) or shape
    return [field.alias or name for name, field in shape.model_fields.items()]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    sections = map(_section_in, typing.get_args(annotation))
    return next(filter(None, sections), None)
