"""Keeps what has been trained comparable with what will be, when a study's settings change.

A change that would break that is refused, and any other that could touch a pick is logged.
"""

import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from study.errors import InputError
from study.record.info import Change, StudyInfo
from study.record.open_root import OpenRoot
from study.record.redoing import Redo

Keys = tuple[str, ...]

_UNLOGGED = {"name", "resources", "max_concurrent", "retries", "worker_timeout", "time_limit"}
_FREE = {"trials", "refine", "tolerance", "baseline", "margin", "prune", "trial_time_limit"}
_MAY_GROW = {"seeds", "search_seeds", "ladder"}
_FOR_SEARCH_TRIALS = {"space", "sampler", "shared_draws"}


@dataclass(frozen=True)
class TaskKeys:
    """How changes to a task's own settings are treated. By default, one outdates every trial."""

    settings_of: Callable[[StudyInfo], dict[str, Any]]  # All of them, with their defaults.
    unlogged: Collection[Keys] = ()  # These cannot touch a pick.
    free: Collection[str] = ()  # These are logged, and outdate no trial.
    for_fine_tuning: Collection[str] = ()  # These outdate the methods that fine-tune.


@dataclass
class _Comparison:
    logged: list[Change] = field(default_factory=list)
    restarted: set[str] = field(default_factory=set)  # The entries whose trials must go.
    refused: list[Change] = field(default_factory=list)
    in_the_way: set[str] = field(default_factory=set)  # The entries that those would outdate.


def revise(root: OpenRoot, proposed: StudyInfo, task_keys: TaskKeys, redo: Redo) -> StudyInfo:
    """Return the stored study with the `proposed` settings, or raise InputError."""
    stored = root.info
    comparison = _compare(root, proposed, task_keys, redo)
    if comparison.refused:
        raise InputError(_refusal(comparison, stored, proposed))

    for label, trials in redo.items():
        if label in stored.methods:
            comparison.logged.append(Change(f"methods.{label}.redo", None, trials or "all"))
    revised = proposed.replace(
        id=stored.id,
        version=stored.version,
        history=stored.history,
        launches=stored.launches,
        redos=stored.redos,
        seal=stored.seal,
        was_scored=stored.was_scored,
        first_format=stored.first_format,
        left_out=stored.left_out,
    )
    revised = revised.with_changes(comparison.logged, root.was_ever_scored())
    restarts = dict.fromkeys(sorted(comparison.restarted), revised.revision)
    return revised.replace(restarts=stored.restarts | restarts)


def outdates_any(before: StudyInfo, after: StudyInfo, task_keys: TaskKeys) -> bool:
    """Return whether any trial under the settings `before` would be different under `after`."""
    every_entry = set(before.methods)
    return any(
        _outdated_by(keys, change, before, every_entry, task_keys)
        for keys, change in _changes(before, after, task_keys)
    )


def _compare(root: OpenRoot, proposed: StudyInfo, task_keys: TaskKeys, redo: Redo) -> _Comparison:
    stored = root.info
    trained = {run.start.method for run in root.trials if run.checkpoints or run.is_settled}
    searched = {run.start.method for run in root.trials if run.start.origin == "search"}
    comparison = _Comparison(restarted={label for label, trials in redo.items() if not trials})
    to_keep = trained - comparison.restarted

    for keys, change in _changes(stored, proposed, task_keys):
        comparison.logged.append(change)
        outdated = _outdated_by(keys, change, stored, searched, task_keys)
        comparison.restarted |= outdated
        if outdated & to_keep:
            comparison.refused.append(change)
            comparison.in_the_way |= outdated & to_keep
    return comparison


def _changes(
    stored: StudyInfo, proposed: StudyInfo, task_keys: TaskKeys
) -> Iterator[tuple[Keys, Change]]:
    before = _compared(stored, task_keys)
    after = _compared(proposed, task_keys)
    if stored.study.search_seeds or proposed.study.search_seeds:
        before["search_seeds"] = stored.study.searching_seeds
        after["search_seeds"] = proposed.study.searching_seeds
    for keys, old, new in _differences(before, after, ()):
        is_first_hash = keys[-1] == "code" and old is None
        is_unlogged = keys[0] in _UNLOGGED or keys in task_keys.unlogged
        if not (is_first_hash or is_unlogged):
            yield keys, Change(".".join(keys), old, new)


def _compared(info: StudyInfo, task_keys: TaskKeys) -> dict[str, Any]:
    settings = task_keys.settings_of(info)
    for label, facts in info.methods.items():
        # The parameters are compared with their defaults, so that writing one out is no change.
        settings["methods"][label] |= {"params": facts.settings, "code": info.code.get(facts.name)}
    return settings


def _differences(before: Any, after: Any, keys: Keys) -> Iterator[tuple[Keys, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences(before.get(key), after.get(key), (*keys, key))
    elif before != after:
        yield keys, before, after


def _outdated_by(
    keys: Keys, change: Change, stored: StudyInfo, searched: set[str], task_keys: TaskKeys
) -> set[str]:
    """Return the stored entries whose trials would have been different."""
    labels = set(stored.methods)
    key = keys[0]
    if key == "methods":
        labels &= {keys[1]}
        key = keys[2] if len(keys) > 2 else "the whole entry"

    if key in _FREE or key in task_keys.free:
        return set()
    if key in _MAY_GROW and set(change.before or ()) <= set(change.after or ()):
        return set()
    if key in _FOR_SEARCH_TRIALS:
        return labels & searched
    if key in task_keys.for_fine_tuning:
        return {label for label in labels if stored.methods[label].fine_tunes}
    return labels


def _refusal(comparison: _Comparison, stored: StudyInfo, proposed: StudyInfo) -> str:
    differences = [
        f"{change.key}: it was {_shown(change.before)}, and now is {_shown(change.after)}"
        for change in comparison.refused
    ]
    can_redo = comparison.in_the_way <= proposed.methods.keys()
    redo = [label for label in stored.methods if can_redo and label in comparison.in_the_way]
    return refusal(differences, redo)


def refusal(differences: Sequence[str], redo: Sequence[str] = ()) -> str:
    """Say why a study cannot go on with other settings. `redo` are the entries in the way."""
    remedy = "For anything else, choose another --out"
    if redo:
        options = shlex.join(word for label in redo for word in ("--redo", label))
        remedy += f", or add `{options}` to train the trials that it concerns again"
    lines = [
        "This differs from the study in the folder, whose trials could not be compared with new "
        "ones:",
        *(f"  {difference}" for difference in differences),
        f"A study can gain methods, seeds, rungs and trials. {remedy}.",
    ]
    return "\n".join(lines)


def _shown(value: Any) -> str:
    if value is None:
        return "absent"
    return "present" if isinstance(value, dict) else str(value)
