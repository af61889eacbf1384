"""These functions read slices and pairs from files of question ids, and find them in a test set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from study.errors import InputError, some_of, warn
from study.files.opening import content_suffix, read_bytes, read_json, read_text
from study.files.records import WRAPPER, read_records
from vqa_data.question import Question
from vqa_data.readers.names import QUESTION_IDS
from vqa_data.text import id_text

# VQA-VS keeps its nine sets in its test annotations, as QT_qid, KW_qid and so on.
_ID_LIST_SUFFIX = "_qid"
_PairList = list[tuple[int | float | str, int | float | str]]


@dataclass(frozen=True)
class Subset:
    """A subset is a slice or a set of pairs, as the user's files give it."""

    option: str  # How the user named it, for messages.
    split: str  # Empty unless the user chose it.
    groups: list[tuple[str, ...]]  # Each has one id in a slice, and two in a set of pairs.


def read_slices(given: Mapping[str, Sequence[Path]]) -> dict[str, Subset]:
    """Read the files of each `--slice [SPLIT.]NAME`. One file may give several slices."""
    slices: dict[str, Subset] = {}
    for written_name, paths in given.items():
        split, _, name = written_name.rpartition(".")
        for path in paths:
            for slice_name, ids in _slices_in(path, name).items():
                if slice_name not in slices:
                    slices[slice_name] = Subset(f"--slice {slice_name}", split, groups=[])
                slices[slice_name].groups.extend((question_id,) for question_id in ids)
    return slices


def read_pairs(given: Mapping[str, Sequence[Path]]) -> dict[str, Subset]:
    """Read the files of each `--pairs [SPLIT.]NAME`."""
    pair_sets = {}
    for written_name, paths in given.items():
        split, _, name = written_name.rpartition(".")
        pairs = [pair for path in paths for pair in _pairs_in(path)]
        pair_sets[name] = Subset(f"--pairs {name}", split, pairs)
    return pair_sets


def locate(
    subset: Subset, tests: Mapping[str, Sequence[Question]]
) -> tuple[str, list[tuple[int, ...]]]:
    """Return the sealed split that holds most of a subset, and the subset's rows there."""
    if not subset.split:
        # `ood_test` comes first, so that it wins a tie.
        candidates = sorted(tests, key=lambda split: split != "ood_test")
    elif subset.split in tests:
        candidates = [subset.split]
    else:
        raise InputError(
            f"{subset.option}: there is no sealed split '{subset.split}'. "
            f"Choose from {some_of(tests)}."
        )

    # A pair counts once, in whichever order it is written.
    groups = list({frozenset(group): group for group in subset.groups}.values())
    rows_by_split = {split: _rows_of(groups, tests[split]) for split in candidates}
    best_split = max(candidates, key=lambda split: len(rows_by_split[split]))
    rows = rows_by_split[best_split]

    noun = "pairs" if groups and len(groups[0]) > 1 else "questions"
    if not rows:
        example = f", such as {some_of(subset.groups[0])}," if groups else ""
        raise InputError(
            f"{subset.option}: none of its {len(groups):,} {noun}{example} is in "
            f"{' or '.join(candidates)}. Give ids of a test set's questions."
        )
    if len(rows) < len(groups):
        warn(
            f"{subset.option}: {len(groups) - len(rows):,} of its {len(groups):,} {noun} are not "
            f"in {best_split}, and are left out."
        )
    tied_splits = [split for split in candidates if len(rows_by_split[split]) == len(rows)]
    if len(tied_splits) > 1:
        runner_up = tied_splits[1]
        warn(
            f"{subset.option} is taken from {best_split}. "
            f"For {runner_up}, which has its ids too, write {runner_up}.NAME."
        )
    return best_split, rows


def _rows_of(groups: list[tuple[str, ...]], questions: Sequence[Question]) -> list[tuple[int, ...]]:
    """Return the sorted rows of the groups whose ids are all among these questions."""
    row_by_id = {question.id: row for row, question in enumerate(questions)}
    rows = []
    for group in groups:
        if all(question_id in row_by_id for question_id in group):
            rows.append(tuple(row_by_id[question_id] for question_id in group))
    return sorted(rows)


def _pairs_in(path: Path) -> list[tuple[str, ...]]:
    written_pairs = read_json(path, _PairList, "a list of pairs of question ids")
    pairs: list[tuple[str, ...]] = []
    for number, (first, second) in enumerate(written_pairs, start=1):
        if id_text(first) == id_text(second):
            raise InputError(
                f"{path}, pair {number}: it names question {first} twice. Fix it there."
            )
        pairs.append((id_text(first), id_text(second)))
    return pairs


def _slices_in(path: Path, name: str) -> dict[str, list[str]]:
    """Return the ids of each slice that a file gives under the user's name for it."""
    list_keys = _id_list_keys(path)
    if name in list_keys:
        return {name: _read_ids(path, {WRAPPER: list_keys[name]})}
    if list_keys:
        return {
            f"{name}_{list_name}": _read_ids(path, {WRAPPER: key})
            for list_name, key in list_keys.items()
        }
    return {name: _read_ids_without_header(path) or _read_ids(path, {})}


def _id_list_keys(path: Path) -> dict[str, str]:
    """Return the keys under which a file like VQA-VS's holds lists of ids, by the lists' names."""
    if content_suffix(path, QUESTION_IDS.member) != ".json":
        return {}
    content = read_bytes(path, member=QUESTION_IDS.member)
    try:
        members = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return {}  # This is another layout, or a fault that `read_records` will name.
    keys = [key for key in members if key.endswith(_ID_LIST_SUFFIX)]
    return {key.removesuffix(_ID_LIST_SUFFIX).lower(): key for key in keys}


def _read_ids_without_header(path: Path) -> list[str]:
    """Return the ids of a text file that has just one a line, and none for any other file."""
    if content_suffix(path) not in (".txt", ".csv", ".tsv", ""):
        return []
    lines = [line.strip(' \t",;') for line in read_text(path).splitlines()]
    ids = [id_text(line) for line in lines if line and not line.startswith("#")]
    starts_with_id = bool(ids) and re.search(r"\d", ids[0]) is not None
    has_several_columns = any(re.search(r"[\s,;|]", text) for text in ids)
    return ids if starts_with_id and not has_several_columns else []


def _read_ids(path: Path, chosen: Mapping[str, str]) -> list[str]:
    records = read_records(path, QUESTION_IDS, chosen)
    ids = []
    for row, cell in enumerate(records.columns["id"]):
        if not isinstance(cell, str | int | float) or not id_text(cell):
            raise InputError(f"{records.place(row)}: this is not a question id. Fix it there.")
        ids.append(id_text(cell))
    return ids
