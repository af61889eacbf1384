"""Slices and pairs of a test set, from files of question ids."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from study.errors import InputError, some_of, warn
from study.files.opening import content_suffix, read_bytes, read_json, read_text
from study.files.records import WRAPPER, read_records
from vqa_data.question import Question
from vqa_data.readers.names import QUESTION_IDS
from vqa_data.text import id_text

_ID_LIST = (
    "_qid"  # VQA-VS keeps its nine sets in its test annotations, as QT_qid, KW_qid and so on.
)


@dataclass(frozen=True)
class Subset:
    option: str  # How the user named it, for messages.
    split: str  # Empty unless the user chose it.
    groups: list[tuple[str, ...]]  # Of one id in a slice, and two in a set of pairs.


def read_slices(given: Mapping[str, Sequence[Path]]) -> dict[str, Subset]:
    slices: dict[str, Subset] = {}
    for written, paths in given.items():
        split, _, name = written.rpartition(".")
        for path in paths:
            for found, ids in _slices_in(path, name).items():
                subset = slices.setdefault(found, Subset(f"--slice {found}", split, []))
                subset.groups.extend((key,) for key in ids)
    return slices


def read_pairs(given: Mapping[str, Sequence[Path]]) -> dict[str, Subset]:
    shape, pairs = list[tuple[int | float | str, int | float | str]], {}
    for written, paths in given.items():
        split, _, name = written.rpartition(".")
        groups: list[tuple[str, ...]] = []
        for path in paths:
            for number, pair in enumerate(
                read_json(path, shape, "a list of pairs of question ids"), start=1
            ):
                groups.append(tuple(map(id_text, pair)))
                if len(set(groups[-1])) < 2:
                    raise InputError(
                        f"{path}, pair {number}: it names question {pair[0]} twice. Mend it there."
                    )
        pairs[name] = Subset(f"--pairs {name}", split, groups)
    return pairs


def locate(
    subset: Subset, tests: Mapping[str, Sequence[Question]]
) -> tuple[str, list[tuple[int, ...]]]:
    """The sealed split that holds most of the subset, and its rows there."""
    if subset.split and subset.split not in tests:
        raise InputError(
            f"{subset.option}: there is no sealed split '{subset.split}'. Choose from {some_of(tests)}."
        )
    groups, found = {frozenset(group): group for group in subset.groups}.values(), {}
    for split in (
        [subset.split] if subset.split else sorted(tests, key=lambda name: name != "ood_test")
    ):
        rows = {question.id: row for row, question in enumerate(tests[split])}
        found[split] = sorted(
            tuple(rows[key] for key in group) for group in groups if all(k in rows for k in group)
        )
    split = max(found, key=lambda name: len(found[name]))
    things = "pairs" if subset.groups and len(subset.groups[0]) > 1 else "questions"
    if not found[split]:
        example = f", such as {some_of(subset.groups[0])}," if groups else ""
        raise InputError(
            f"{subset.option}: none of its {len(groups):,} {things}{example} is in {' or '.join(found)}. "
            "Give ids of a test set's questions."
        )
    if outside := len(groups) - len(found[split]):
        warn(
            f"{subset.option}: {outside:,} of its {len(groups):,} {things} are not in {split}, and are left out."
        )
    if equal := [
        other for other in found if other != split and len(found[other]) == len(found[split])
    ]:
        warn(
            f"{subset.option} is taken from {split}. For {equal[0]}, which has its ids too, write {equal[0]}.NAME."
        )
    return split, found[split]


def _slices_in(path: Path, name: str) -> dict[str, list[str]]:
    if lists := _id_lists(path):
        wanted = (
            {name: lists[name]}
            if name in lists
            else {f"{name}_{short}": key for short, key in lists.items()}
        )
        return {found: _ids(path, {WRAPPER: key}) for found, key in wanted.items()}
    if content_suffix(path) in (".txt", ".csv", ".tsv", ""):
        lines = [line.strip(' \t",;') for line in read_text(path).splitlines()]
        ids = [id_text(line) for line in lines if line and not line.startswith("#")]
        if (
            ids and re.search(r"\d", ids[0]) and not any(re.search(r"[\s,;|]", key) for key in ids)
        ):  # No header.
            return {name: ids}
    return {name: _ids(path, {})}


def _id_lists(path: Path) -> dict[str, str]:
    """The keys under which the file holds sets of ids, by the sets' names."""
    if content_suffix(path, QUESTION_IDS.member) != ".json":
        return {}
    try:
        keys = msgspec.json.decode(
            read_bytes(path, member=QUESTION_IDS.member), type=dict[str, msgspec.Raw]
        )
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}  # Another layout, or a fault that `read_records` will name.
    return {key.removesuffix(_ID_LIST).lower(): key for key in keys if key.endswith(_ID_LIST)}


def _ids(path: Path, chosen: Mapping[str, str]) -> list[str]:
    records = read_records(path, QUESTION_IDS, chosen)
    cells: list[Any] = records.columns["id"]
    for row, cell in enumerate(cells):
        if not isinstance(cell, str | int | float) or not id_text(cell):
            raise InputError(f"{records.place(row)}: this is not a question id. Mend it there.")
    return list(map(id_text, cells))
