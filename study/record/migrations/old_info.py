"""Turns the manifest of formats 1 and 2 into a `StudyInfo`."""

import re
from collections.abc import Iterable

import msgspec
import pandas as pd

from study.record.info import ANY_TASK, Launch, MethodFacts, Revision, Seal, StudyInfo
from study.record.migrations.old_files import OldStudy, Stored
from study.record.splits import BALANCED, ID_TEST, TRAIN, VAL, WHOLE, Scores, Split
from study.settings.schema import StudyFile

_ANSWER_TYPES = ("yes_no", "number", "other")
_OF_PAIRS = ("both_right", "same_answer")
_TRAITS = (
    "needs_cues",
    "uses_question_types",
    "uses_word_vectors",
    "relies_on_split",
    "reconstructed",
    "cue_set",
)

# Format 1 does not say which preset a study came from, but a study has its preset's name.
_FIRST_PRESETS = {
    "demo": "b6f8b7be0da2adc5db0e",
    "leaderboard": "b096639742214914b297",
    "random-image": "dd7c7efdfa99f0e2b1d6",
    "shrestha-2020-small": "118ab3dc844e57f541a3",
    "shrestha-2020": "2dffbf6b23bf165a9d4e",
    "teney-2020-small": "595f6df8291778f9e421",
    "teney-2020": "a264897b631eb7379a4d",
}

_NOTE_ON_SHARES = re.compile(r"The scores of (.+) lie between 0 and 1")

# These parameters did not exist at first. With these values, the methods do what they did then.
_BEFORE_CORRECTIONS: dict[str, Stored] = {
    "cf_vqa": {"floor": 0.0},
    "inverted_prior": {"numerals": None},
    "rubi": {"unmasked": 0.0},
    "scr": {"slips_mask": False},
}


def with_old_values(method: str, params: Stored) -> Stored:
    """Write in the parameters that a method has gained since these were stored."""
    lacking = _BEFORE_CORRECTIONS.get(method, {})
    return params | {name: value for name, value in lacking.items() if name not in params}


def split_names(old: OldStudy) -> list[str]:
    return [*old.data["sizes"], *old.data.get("slices", {}), *_pair_splits(old).values()]


def with_pairs_apart(old: OldStudy, table: pd.DataFrame) -> pd.DataFrame:
    """Rename the scores of pairs that have a split's name, so that none counts as that split's."""
    names = {
        f"{name}_{measure}": f"{split}_{measure}"
        for name, split in _pair_splits(old).items()
        for measure in _OF_PAIRS
    }
    return table.rename(columns=names)


def _pair_splits(old: OldStudy) -> dict[str, str]:
    taken = [*old.data["sizes"], *old.data.get("slices", {})]
    return {name: f"pairs_{name}" if name in taken else name for name in old.data.get("pairs", {})}


def by_split(flat: Stored, splits: Iterable[str]) -> Scores:
    """Sort scores such as `ood_test_all` by their split. Other and empty values are left out."""
    longest_first = sorted(splits, key=len, reverse=True)
    scores: Scores = {}
    for name, value in flat.items():
        split = next((split for split in longest_first if name.startswith(f"{split}_")), None)
        if split and isinstance(value, float | int) and value == value:
            scores.setdefault(split, {})[name.removeprefix(f"{split}_")] = float(value)
    return scores


def info_of(old: OldStudy, progress: Stored, seal: Seal | None) -> StudyInfo:
    """Describe a study that was run here, or imported from predictions."""
    manifest = old.manifest
    is_from_format_1 = manifest.get("version") is None
    preset = manifest.get("preset")
    if manifest["format"] == 1:
        preset = _FIRST_PRESETS.get(old.settings["name"])
    has_trials = any(old.folder.path.glob("trials/[!.]*/"))
    has_lost_its_scores = is_from_format_1 and has_trials and not old.folder.sighted.exists()

    info = StudyInfo(
        id=manifest["id"],
        version=manifest.get("version"),
        task="vqa",
        settings=old.settings,
        splits=_splits(old),
        methods={label: _facts(manifest["methods"][label]) for label in old.settings["methods"]},
        baseline=_baseline(old),
        details={"data": old.data, "given_model": manifest.get("given_model"), "preset": preset},
        pretrained_epochs=old.settings["pretrain"]["epochs"],
        plans_linked_study=bool(old.settings.get("retrain_on")),
        planned_trials=progress.get("planned", 0),
        sobol_dimensions=old.sobol_dimensions(),
        code=manifest.get("code", {}),
        history=_history(manifest["history"]),
        launches=msgspec.convert(manifest.get("starts", []), list[Launch]),
        seal=seal,
        was_scored=has_lost_its_scores or (old.folder.sighted / "credits").exists(),
        first_format=1 if is_from_format_1 else 2,
        left_out=["labels" if name == "answers" else name for name in manifest.get("left_out", [])],
    )
    return _as_imported(info, old.imported) if old.imported else info


def without_data(info: StudyInfo, measured: Iterable[tuple[str, str]]) -> StudyInfo:
    """Describe an import of scores alone. It is about VQA only if it has VQA's answer types."""
    measured = list(measured)
    settings = StudyFile.from_known_keys(info.settings).model_dump(mode="json")
    info = info.replace(settings=settings, details={}, data_name="imported scores")
    if any(measure in _ANSWER_TYPES for _, measure in measured):
        return info
    given = {split for split, _ in measured}
    splits = {
        name: Split(
            sealed=split.sealed, given_as_shares=split.given_as_shares, same_as=split.same_as
        )
        for name, split in info.splits.items()
        if name in given or split.same_as
    }
    return info.replace(task=ANY_TASK, splits=splits)


def _as_imported(info: StudyInfo, imported: Stored) -> StudyInfo:
    splits = dict(info.splits)
    for match in filter(None, map(_NOTE_ON_SHARES.match, imported["notes"])):
        for name in match[1].split(", "):
            splits[name] = msgspec.structs.replace(splits[name], given_as_shares=True)
    if imported["val_as_id_test"]:
        splits[ID_TEST] = msgspec.structs.replace(splits[ID_TEST], sealed=False, same_as=VAL)
    return info.replace(
        splits=splits,
        methods={label: MethodFacts(name=label) for label in info.methods},
        baseline=imported["baseline"],
        details={"data": info.details["data"], "normalise": imported["normalise"]},
        notes=imported["notes"],
        is_known_blind=False,
        has_open_logs=False,
        has_weights=False,
        pretrained_epochs=None,
    )


def _splits(old: OldStudy) -> dict[str, Split]:
    usual = (WHOLE, *_ANSWER_TYPES)
    splits = {}
    for name, size in old.data["sizes"].items():
        measures = (*usual, BALANCED) if name == VAL else usual
        sealed = name not in (TRAIN, VAL)
        splits[name] = Split(sealed=sealed, metric="accuracy", size=size, measures=measures)
    for name, parent in old.data.get("slices", {}).items():
        splits[name] = Split(sealed=True, metric="accuracy", measures=usual, parent=parent)
    for name, parent in old.data.get("pairs", {}).items():
        split = Split(sealed=True, metric="accuracy", measures=_OF_PAIRS, parent=parent)
        splits[_pair_splits(old)[name]] = split
    return splits


def _facts(stored: Stored) -> MethodFacts:
    name = stored["name"]
    return MethodFacts(
        name=name,
        summary=stored["summary"],
        trains=stored["trains"],
        fine_tunes=stored["fine_tunes"],
        zero_is_plain=stored["zero_is_plain"],
        settings=with_old_values(name, stored["settings"]),
        published=with_old_values(name, stored["published"]),
        published_epochs=stored["published_epochs"],
        traits={trait: stored.get(trait) for trait in _TRAITS},
    )


def _baseline(old: OldStudy) -> str | None:
    plain = [label for label, facts in old.manifest["methods"].items() if facts["name"] == "butd"]
    usual = "butd" if "butd" in plain else next(iter(plain), None)
    baseline: str | None = old.settings.get("baseline") or usual
    return baseline


def _history(stored: list[Stored]) -> list[Revision]:
    history = msgspec.convert(stored, list[Revision])
    for revision in history:
        for change in revision.changes:
            if change.key == "sealed answers":  # Their fingerprints are not for the blind view.
                change.key = "sealed labels"
                change.before = None
                change.after = "other labels"
    return history
