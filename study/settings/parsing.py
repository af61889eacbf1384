"""Reads and writes YAML, within limits on its size."""

import io
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML, Node
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, Event, NodeEvent

from study.errors import InputError

MOST_BYTES = 1 << 20
MOST_VALUES = 50_000
MOST_DEPTH = 20


def parse_yaml(text: str, name: str, as_text: bool = False) -> tuple[Node | None, Any]:
    """Return the text's tree, which knows each key's line, and its content.

    This is YAML 1.2, in which `no` is a word and 1e-4 is a number. With `as_text`, every value is
    text and tags are ignored, which suits a file that another program has dumped its objects into.
    """
    yaml = YAML(typ="base" if as_text else "safe", pure=True)
    yaml.max_depth = MOST_DEPTH
    try:
        if len(text) > MOST_VALUES:
            # They are counted as they are parsed, since parsing them all could take half a minute.
            _check_count(YAML(typ="safe", pure=True).parse(text), name)
        root = yaml.compose(text)
        if root is None:
            return None, None
        _check_expansion(root, name)
        return root, plain_copy(yaml.constructor.construct_document(root), name)
    except MarkedYAMLError as error:
        problem = "indent with spaces, not tabs" if "\\t" in str(error.problem) else error.problem
        if "\xa0" in text:
            problem = f"{problem} (the file has non-breaking spaces, which YAML takes for letters)"
        line = error.problem_mark.line + 1
        raise InputError(f"{name}, line {line}: this is not valid YAML: {problem}.") from error
    except (YAMLError, ValueError) as error:
        raise InputError(f"{name} is not valid YAML: {error}") from error


def to_yaml(settings: Mapping[str, Any]) -> str:
    yaml = YAML(typ="safe")
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(plain_copy(settings, "the study"), text)
    return text.getvalue()


def plain_copy(value: Any, name: str) -> Any:
    """Copy settings, so that an override changes no other use of an alias, nor a caller's dict."""
    return _copy(value, name, itertools.count(), depth=0)


def _copy(value: Any, name: str, counter: Iterator[int], depth: int) -> Any:
    if next(counter) > MOST_VALUES:
        raise _too_many(name)
    if depth > MOST_DEPTH:
        raise InputError(f"{name} is nested deeper than the limit of {MOST_DEPTH} levels.")
    if isinstance(value, Mapping):
        return {key: _copy(item, name, counter, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_copy(item, name, counter, depth + 1) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _check_count(events: Iterable[Event], name: str) -> None:
    values = 0
    depth = 0
    for event in events:
        if isinstance(event, NodeEvent):
            values += 1
        if isinstance(event, CollectionStartEvent):
            depth += 1
        elif isinstance(event, CollectionEndEvent):
            depth -= 1
        if values > MOST_VALUES:
            raise _too_many(name)
        if depth > MOST_DEPTH:
            return  # Composing refuses it, and names the line.


def _check_expansion(root: Node, name: str) -> None:
    """Refuse aliases that let a few lines stand for billions of values."""
    nodes = [root]
    for node in nodes:
        if len(nodes) > MOST_VALUES:
            raise _too_many(name)
        if isinstance(node.value, list):
            for item in node.value:
                nodes += item if isinstance(item, tuple) else [item]


def _too_many(name: str) -> InputError:
    return InputError(f"{name} holds more than the limit of {MOST_VALUES:,} values.")
