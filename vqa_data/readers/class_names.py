"""`read_class_names` reads the names of object classes."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from study.errors import InputError
from study.files.opening import content_suffix, read_text

_MOST_YAML_BYTES = 128 << 10


def read_class_names(path: Path) -> list[str]:
    """Return the names of the classes, in the order of their ids.

    A text file has one class a line, with commas between its synonyms. A YOLO data set's YAML file
    has the classes under `names`.
    """
    if content_suffix(path) in (".yaml", ".yml"):
        return _read_yolo_names(path)
    lines = read_text(path).rstrip().splitlines()
    if not lines:
        raise InputError(f"{path} is empty. It should name one class a line.")
    return [line.strip() for line in lines]


def _read_yolo_names(path: Path) -> list[str]:
    # The base loader leaves every value as text, so that a class may be called "no".
    loader = YAML(typ="base", pure=True)
    try:
        document = loader.load(read_text(path, _MOST_YAML_BYTES))
    except (YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(class_id)) for class_id in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise InputError(
            f"{path} should have the key 'names': a list of classes, or their names by id from 0."
        )
    return names
