"""A study only grows. This refuses other changes, and logs the ones that it allows."""

import uuid
from datetime import UTC, datetime
from typing import Any

import msgspec

from search_spaces.schema import StudyFile
from study import __version__
from study.store.manifest import Change, Manifest, MethodFacts, Revision
from vqa_data import dataset
from vqa_data.errors import InputError

# These cannot touch a pick.
_UNLOGGED = {"data", "resources", "max_concurrent", "retries", "worker_timeout", "cuda_graphs", "layout"}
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
        return Manifest(
            id=uuid.uuid4().hex, version=__version__, settings=settings, data=data, methods=methods, history=[]
        )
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
    if problems:
        raise InputError(
            "This differs from the study in the folder, whose trials could not be compared with new ones:\n  "
            + "\n  ".join(problems)
            + "\nA study can gain methods, seeds, rungs and trials. For anything else, choose another --out."
        )
    history = list(stored.history)
    if logged := [change for keys, change in changes if keys[0] not in _UNLOGGED]:
        history.append(Revision(datetime.now(UTC).isoformat(timespec="seconds"), sealed_scores_exist, logged))
    return msgspec.structs.replace(stored, settings=settings, data=data, methods=methods, history=history)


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
