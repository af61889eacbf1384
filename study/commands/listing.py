"""What `goodhart methods` says of each built-in method."""

import textwrap
from typing import Any

import msgspec

from search_spaces.catalog import builtin_methods
from study.planning.resolving import describe
from trainables.settings import MODELS

_NEEDS = {
    "needs_cues": "cues",
    "fine_tunes": "pretraining",
    "uses_question_types": "question types",
}


def describe_methods() -> list[dict[str, Any]]:
    """Where a paper leaves a setting to the backbone, it is that of the `butd` model."""
    described = []
    for name, space in builtin_methods().items():
        found = describe(name, MODELS["butd"], {})
        facts = {
            key: value
            for key, value in msgspec.to_builtins(found).items()
            if key not in ("settings", "cue_set")
        }
        needs = [need for trait, need in _NEEDS.items() if facts[trait]]
        described.append(facts | {"needs": needs} | space.model_dump(include={"ladder", "space"}))
    return described


def method_text(method: dict[str, Any]) -> str:
    settings = {"epochs": method["published_epochs"], **method["published"]}
    if not method["trains"]:
        settings = {name: value for name, value in settings.items() if name in method["space"]}
    ranges = [
        f"{name} {span['low']:g}–{span['high']:g}{' (log)' * span['log']}"
        for name, span in method["space"].items()
    ]
    lines = {
        "needs": ", ".join(method["needs"]) or "nothing more",
        "split": "relies on how the split was built" if method["relies_on_split"] else "",
        "source": "partly reconstructed: the authors' code was not available"
        if method["reconstructed"]
        else "",
        "published": ", ".join(
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in settings.items()
            if value is not None
        ),
        "ladder": ", ".join(f"{strength:g}" for strength in method["ladder"]),
        "space": ", ".join(ranges),
    }
    details = [
        textwrap.fill(text, 110, initial_indent=f"  {name:10}", subsequent_indent=" " * 12)
        for name, text in lines.items()
        if text
    ]
    return "\n".join([f"{method['name']}: {method['summary']}", *details, ""])
