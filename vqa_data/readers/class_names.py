"""The names of object classes, in the order of their ids."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from study.errors import InputError
from study.files.opening import content_suffix, read_text

_MOST_YAML_BYTES = 128 << 10


def read_class_names(path: Path) -> list[str]:
    """One class a line, with commas between its synonyms, or the `names` of a YOLO data set's YAML file."""
    if content_suffix(path) in (".yaml", ".yml"):
        return _yolo_names(path)
    if not (lines := read_text(path).rstrip().splitlines()):
        raise InputError(f"{path} is empty. It should name one class a line.")
    return [line.strip() for line in lines]


def _yolo_names(path: Path) -> list[str]:
    try:
        document = YAML(typ="base", pure=True).load(
            read_text(path, _MOST_YAML_BYTES)
        )  # Every value stays text.
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise InputError(
            f"{path} should have the key 'names': a list of classes, or their names by id from 0."
        )
    return names
