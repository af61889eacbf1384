"""A study only grows. This refuses other changes, and logs the ones that it allows."""

import uuid
from datetime import UTC, datetime
from typing import Any

from search_spaces.schema import StudyFile
from study.store.folder import Change, Manifest, MethodFacts, Revision
from vqa_data import dataset
from vqa_data.errors import InputError

_UNLOGGED = {"data", "resources", "max_concurrent", "retries", "layout"}  # These cannot touch a pick.
_FREE = {"trials", "refine", "tolerance", "prune", "retrain_on"}
_GROWING = {"seeds", "search_seeds", "ladder"}


def revise(
    stored: Manifest | None,
    study: StudyFile,
    data: dataset.Manifest,
    methods: dict[str, MethodFacts],
    sealed_scores_exist: bool,
) -> Manifest:
    settings = study.model_dump(mode="json")
    if stored is None:
        return Manifest(id=uuid.uuid4().hex, settings=settings, data=data, methods=methods, history=[])
    problems = []
    if stored.data.fingerprint != data.fingerprint:
        problems.append(
            f"data: it ran on {stored.data.description} (fingerprint {stored.data.fingerprint}), "
            f"and this is {data.description} (fingerprint {data.fingerprint})"
        )
    before = stored.study.model_dump(mode="json")
    changes = [(keys, Change(".".join(keys), old, new)) for keys, old, new in _differences(before, settings)]
    pretrained = any(facts.fine_tunes for facts in stored.methods.values())
    problems += [
        f"{change.key}: it was {_shown(change.before)}, and now is {_shown(change.after)}"
        for keys, change in changes
        if not _allowed(keys, change, pretrained)
    ]
    if not problems:  # A method's defaults live in its code, which can change too.
        problems += [
            f"methods.{label}: its default {'.'.join(keys)} was {old}, and now is {new}"
            for label, facts in stored.methods.items()
            for keys, old, new in _differences(facts.settings, methods[label].settings)
            if keys[0] in facts.settings
        ]
    if problems:
        raise InputError(
            "This differs from the study in the folder, whose trials could not be compared with new ones:\n  "
            + "\n  ".join(problems)
            + "\nA study can gain methods, seeds, rungs and trials. For anything else, choose another --out."
        )
    history = list(stored.history)
    if logged := [change for keys, change in changes if keys[0] not in _UNLOGGED]:
        history.append(Revision(datetime.now(UTC).isoformat(timespec="seconds"), sealed_scores_exist, logged))
    return Manifest(id=stored.id, settings=settings, data=data, methods=methods, history=history)


def _differences(before: Any, after: Any, keys: tuple[str, ...] = ()) -> list[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            found for key in before | after for found in _differences(before.get(key), after.get(key), (*keys, key))
        ]
    return [] if before == after else [(keys, before, after)]


def _allowed(keys: tuple[str, ...], change: Change, pretrained: bool) -> bool:
    if keys[0] == "methods" and len(keys) == 2:
        return change.before is None
    if keys[0] == "pretrain":
        return not pretrained
    key = keys[2] if keys[0] == "methods" else keys[0]
    if key in _GROWING:
        return None not in (change.before, change.after) and set(change.before) <= set(change.after)
    return key in _UNLOGGED | _FREE


def _shown(value: Any) -> str:
    return "absent" if value is None else "present" if isinstance(value, dict) else str(value)
