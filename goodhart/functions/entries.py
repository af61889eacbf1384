"""Fills in the defaults of the entries of a function's study."""

import json
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from goodhart.functions.schema import FunctionStudyFile
from study.record.info import MethodFacts
from study.search.plan import MethodPlan, Params
from study.settings.origin import Origin
from study.settings.schema import Dimension, Entry, Range


def plan_entry(study: FunctionStudyFile, label: str, origin: Origin) -> tuple[MethodPlan, Entry]:
    """Return an entry's plan, and the entry with every default written out."""
    entry = study.methods[label]
    keys = ["methods", label]
    space = {name: dimension for name, dimension in entry.space.items() if dimension is not None}
    if entry.trials and not space:
        raise origin.mistake([*keys, "trials"], "there is nothing to search. Add a `space`.")
    try:
        settings: Params = json.loads(json.dumps(entry.params, allow_nan=False))
    except (TypeError, ValueError) as error:
        problem = (
            "a parameter may be a number, a text, true or false, or a list or mapping of them."
        )
        raise origin.mistake([*keys, "params"], problem) from error

    for name, dimension in space.items():
        written = origin.given["methods"][label]["space"][name]
        is_whole = isinstance(dimension, Range) and _is_whole(dimension, written)
        default = settings.setdefault(name, _middle(dimension, is_whole))
        if isinstance(dimension, Range) and type(default) is int and not is_whole:
            settings[name] = float(default)  # The search goes by the default's type.
    if entry.epochs:
        settings["epochs"] = entry.epochs
    ladder = _ladder(entry, settings, origin, keys)
    if ladder:
        settings["strength"] = float(settings.get("strength", 0))

    trials = study.trials if entry.trials is None else entry.trials
    plan = MethodPlan(
        label=label,
        facts=MethodFacts(name=study.function_of(label), settings=settings),
        params=partial(_params, settings),
        epochs=entry.epochs or 0,
        ladder=ladder,
        refine=entry.refine,
        trials=trials if space else 0,
        space=space,
    )
    # A strength of 0 is a rung in any case, so writing it out would change nothing.
    params = {
        name: value for name, value in settings.items() if name != "epochs" or not entry.epochs
    }
    written_out = {
        "method": plan.facts.name,
        "params": params,
        "ladder": ladder or None,
        "trials": plan.trials,
    }
    return plan, entry.model_copy(update=written_out)


def _params(settings: Params, chosen: Mapping[str, Any]) -> Params:
    return {**settings, **chosen}


def _is_whole(span: Range, written: Any) -> bool:
    """Return whether a range's ends are written as whole numbers, unless it ends at 1."""
    return span.high > 1 and all(type(written[end]) is int for end in ("low", "high"))


def _middle(dimension: Dimension, is_whole: bool) -> Any:
    """Return what a rung has for a parameter that is only searched."""
    if not isinstance(dimension, Range):
        return dimension[0]
    low, high = dimension.low, dimension.high
    middle = math.sqrt(low * high) if dimension.log else (low + high) / 2
    return round(middle) if is_whole else float(f"{middle:.12g}")


def _ladder(entry: Entry, settings: Params, origin: Origin, keys: list[str]) -> list[float]:
    strengths = list(entry.ladder or [])
    if "strength" in settings:
        strength = settings["strength"]
        if type(strength) not in (int, float) or strength < 0:
            raise origin.mistake(keys, f"a strength is a number from 0 up, and not {strength!r}.")
        if "strength" in entry.params or not strengths:
            strengths.append(strength)
        else:
            settings["strength"] = 0.0
    ladder = sorted({0.0, *map(float, strengths)}) if strengths else []
    if entry.refine and len(ladder) < 2:
        raise origin.mistake([*keys, "refine"], "refining needs a ladder with a rung above 0.")
    return ladder
