"""`goodhart methods`."""

from typing import Any

_NEEDS = {
    "needs_cues": "cues",
    "fine_tunes": "pretraining",
    "uses_question_types": "question types",
}


def methods() -> list[dict[str, Any]]:
    """List the built-in methods, with their needs, published settings and search spaces.

    In Python, each is a dict. Where a paper leaves a setting to the backbone, it is that of the
    model `butd`.

    Example:
        [method["name"] for method in goodhart.methods()]
    """
    import msgspec

    from goodhart.vqa.planning.declarations import declared_facts
    from search_spaces.catalog import builtin_methods
    from trainables.settings import MODELS

    described = []
    for name, space in builtin_methods().items():
        facts = msgspec.to_builtins(declared_facts(name, MODELS["butd"], {}))
        facts |= facts.pop("traits")
        del facts["settings"], facts["cue_set"]
        facts["needs"] = [need for trait, need in _NEEDS.items() if facts[trait]]
        described.append(facts | space.model_dump(include={"ladder", "space"}))
    return described
