"""What has been trained must stay comparable with what will be. This refuses other changes, and logs the rest."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from search_spaces.catalog import space_of
from study.errors import InputError
from study.store.manifest import Change, Manifest, Revision

Keys = tuple[str, ...]
# These cannot touch a pick.
_UNLOGGED = {
    "name",
    "data",
    "resources",
    "max_concurrent",
    "retries",
    "worker_timeout",
    "cuda_graphs",
    "layout",
}
_FREE = {"trials", "refine", "tolerance", "baseline", "margin", "prune", "retrain_on", "subsets"}
_MERE_DEFAULTS = {
    ("model", "epochs"),
    ("model", "fine_tune_lr"),
    ("pretrain", "from"),
}  # What they lead to is compared.
_GROWING = {"seeds", "search_seeds", "ladder"}


@dataclass(frozen=True)
class Standing:
    """What the stored study has done, by its entries' labels."""

    trained: Collection[str]  # Those with a finished epoch.
    searched: Collection[str]  # Those with a search trial.
    scored: bool
    redo: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # The trials to train again; none for all.


@dataclass(frozen=True)
class Revised:
    manifest: Manifest
    restarted: Collection[str] = ()  # Entries whose trials must go.


def revise(stored: Manifest, proposed: Manifest, standing: Standing) -> Revised:
    """`proposed` is the manifest of a new study with the settings that are now wanted."""
    problems, in_the_way, changes = [], set[str](), _changes(stored, proposed)
    if stored.data.fingerprint != proposed.data.fingerprint:
        problems.append(
            f"data: it ran on {stored.data.description} (fingerprint {stored.data.fingerprint}), "
            f"and this is {proposed.data.description} (fingerprint {proposed.data.fingerprint})"
        )
    restarted = {label for label, trials in standing.redo.items() if not trials}
    kept = set(standing.trained) - restarted
    for keys, change in changes:
        outdated = _outdated_by(keys, change, stored, standing.searched)
        restarted |= outdated
        if outdated & kept:
            problems.append(
                f"{change.key}: it was {_shown(change.before)}, and now is {_shown(change.after)}"
            )
            in_the_way |= outdated & kept
    if problems:
        can_redo = (
            stored.data.fingerprint == proposed.data.fingerprint
            and in_the_way <= proposed.methods.keys()
        )
        raise InputError(
            _refusal(
                problems, [label for label in stored.methods if can_redo and label in in_the_way]
            )
        )
    logged = [
        change
        for keys, change in changes
        if keys[0] not in _UNLOGGED and keys not in _MERE_DEFAULTS
    ]
    logged += [
        Change(f"methods.{label}.redo", None, list(trials) or "all")
        for label, trials in standing.redo.items()
    ]
    is_same_model = stored.given_model is not None and stored.study.model == proposed.study.model
    manifest = msgspec.structs.replace(
        proposed,
        id=stored.id,
        version=stored.version,
        history=stored.history,
        starts=stored.starts,
        seal=stored.seal,
        given_model=stored.given_model if is_same_model else proposed.given_model,
        preset=proposed.preset or stored.preset,
        left_out=stored.left_out,
    )
    return Revised(with_changes(manifest, logged, standing.scored), restarted)


def with_changes(manifest: Manifest, changes: list[Change], sealed_scores_exist: bool) -> Manifest:
    added = [Revision(now(), sealed_scores_exist, changes)] if changes else []
    return msgspec.structs.replace(manifest, history=manifest.history + added)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _changes(stored: Manifest, proposed: Manifest) -> list[tuple[Keys, Change]]:
    before, after = _compared(stored), _compared(proposed)
    if stored.study.search_seeds or proposed.study.search_seeds:
        for settings, manifest in ((before, stored), (after, proposed)):
            settings["search_seeds"] = manifest.study.searching_seeds
    found = _differences(before, after)
    # Format 1 does not say what the code was.
    return [
        (keys, Change(".".join(keys), old, new))
        for keys, old, new in found
        if old or keys[-1] != "code"
    ]


def _compared(manifest: Manifest) -> dict[str, Any]:
    settings = manifest.study.model_dump(mode="json")
    settings["model"]["code"] = manifest.code.get(manifest.study.model.backbone)
    settings["subsets"] = manifest.data.slices | manifest.data.pairs
    for label, facts in manifest.methods.items():
        # With their defaults, so that writing one out is no change.
        settings["methods"][label] |= {
            "params": facts.settings,
            "code": manifest.code.get(space_of(facts.name).method),
        }
    return settings


def _differences(before: Any, after: Any, keys: Keys = ()) -> list[tuple[Keys, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        return [
            found
            for key in before | after
            for found in _differences(before.get(key), after.get(key), (*keys, key))
        ]
    return [] if before == after else [(keys, before, after)]


def _outdated_by(
    keys: Keys, change: Change, stored: Manifest, searched: Collection[str]
) -> set[str]:
    """The stored entries whose trials would have been different."""
    labels, key = set(stored.methods), keys[0]
    if key == "methods":
        labels, key = labels & {keys[1]}, keys[2] if len(keys) > 2 else "entry"
    if key in _UNLOGGED | _FREE or keys in _MERE_DEFAULTS:
        return set()
    if key in _GROWING and set(change.before or ()) <= set(change.after or ()):
        return set()
    if key in ("space", "sampler", "shared_draws"):
        return labels & set(searched)
    if key == "pretrain":
        return {label for label in labels if stored.methods[label].fine_tunes}
    return labels


def _refusal(problems: list[str], redo: list[str]) -> str:
    options = shlex.join(word for label in redo for word in ("--redo", label))
    again = (
        f", or add `{options}` to delete the trials that it concerns and train them again"
        if redo
        else ""
    )
    return (
        "This differs from the study in the folder, whose trials could not be compared with new ones:\n  "
        + "\n  ".join(problems)
        + f"\nA study can gain methods, seeds, rungs and trials. For anything else, choose another --out{again}."
    )


def _shown(value: Any) -> str:
    return "absent" if value is None else "present" if isinstance(value, dict) else str(value)
