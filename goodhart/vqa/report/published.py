"""The figures that the papers give for VQA-CP v2."""

from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from study.audit.study import Study
from trainables.settings import ModelSettings


@cache
def published() -> dict[str, dict[str, list[float]]]:
    """Return the papers' rows of figures, by table and then by method."""
    return dict(YAML(typ="safe").load(Path(__file__).with_suffix(".yaml")))


def published_name(study: Study, method: str) -> str | None:
    """Return the method whose published scores belong beside an entry.

    A variant, such as a control, has none. Nor has an entry whose settings are not known.
    """
    facts = study.info.methods[method]
    is_variant = any(name not in ModelSettings.model_fields for name in facts.changed_settings)
    if facts.published is None or is_variant:
        return None
    return facts.name
