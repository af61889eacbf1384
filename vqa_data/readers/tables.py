"""A user's own data set: a table of question, answer and image."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from vqa_data.errors import DamagedRows, InputError, some_of, suggestion
from vqa_data.question import Question, make_question
from vqa_data.readers.files import content_suffix, read_json, read_text
from vqa_data.text import cell_text

HEADERS = {
    "question": ("question",),
    "answer": ("answer", "answers"),
    "image": ("image", "image_name", "image_id", "image_path", "img_name", "img_id", "file_name", "filename"),
    "id": ("question_id", "qid"),
    "question_type": ("question_type",),
    "answer_type": ("answer_type",),
}
_REQUIRED = ("question", "answer", "image")
_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 20

Row = Mapping[str, Any]


def read_table(path: Path, mapping: Mapping[str, str], damage: DamagedRows, id_prefix: str) -> list[Question]:
    """`mapping` names the column for a role; rows without an id are numbered after `id_prefix`."""
    for role in mapping.keys() - HEADERS.keys():
        raise InputError(f"--column {role}=…: there is no such role. {suggestion(role, HEADERS)}")
    suffix = content_suffix(path)
    if suffix in (".xls", ".xlsx", ".ods", ".parquet"):
        raise InputError(f"{path}: {suffix} files are not read. Save the table as CSV in UTF-8.")
    if suffix == ".json":
        rows = _json_rows(path)
    elif suffix in (".jsonl", ".ndjson"):
        rows = list(_json_lines(path, damage))
    else:
        rows = list(_delimited_rows(path, mapping, damage))
    if not rows:
        raise InputError(f"{path} holds no questions.")
    columns = _find_columns(path, list(dict.fromkeys(name for _, row in rows for name in row)), mapping)
    questions = []
    for number, (place, row) in enumerate(rows, start=1):
        try:
            cells = {role: row.get(name) for role, name in columns.items()}
            questions.append(_question(cells, f"{id_prefix}{number}"))
        except ValueError as error:
            damage.report(f"{path}, {place}", error)
    return questions


def _question(cells: Row, fallback_id: str) -> Question:
    votes = cells["answer"] if isinstance(cells["answer"], list) else [cells["answer"]]
    if not cell_text(cells["image"]):
        raise ValueError("the image is empty")
    return make_question(
        cell_text(cells.get("id")) or fallback_id,
        cell_text(cells["image"]),
        cell_text(cells["question"]),
        [cell_text(vote.get("answer") if isinstance(vote, dict) else vote) for vote in votes],
        question_type=cell_text(cells.get("question_type")),
        answer_type=cell_text(cells.get("answer_type")),
    )


def _plain(header: str) -> str:
    return re.sub(r"[\s_-]+", "", header.casefold())


def _matches(headers: Sequence[str], role: str, mapping: Mapping[str, str]) -> list[str]:
    for name in (mapping[role],) if role in mapping else HEADERS[role]:
        if found := [header for header in headers if _plain(header) == _plain(name)]:
            return found
    return []


def _find_columns(path: Path, headers: Sequence[str], mapping: Mapping[str, str]) -> dict[str, str]:
    columns = {}
    for role in HEADERS:
        found = _matches(headers, role, mapping)
        if len(found) > 1:
            raise InputError(f"{path}: the columns {some_of(found)} could each be the {role}. Rename one.")
        if found:
            columns[role] = found[0]
        elif role in _REQUIRED or role in mapping:
            official = " For files in VQA's layout, pass --annotations." if role == "answer" else ""
            raise InputError(
                f"{path} has no column '{mapping.get(role, role)}'; it has {some_of(headers, 12) or 'none'}. "
                f"Name the right one with --column {role}=NAME.{official}"
            )
    return columns


def _json_rows(path: Path) -> list[tuple[str, Row]]:
    document = read_json(path, list[dict[str, Any]] | dict[str, Any], "a list of records")
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        if len(lists) != 1 or not all(isinstance(row, dict) for row in lists[0]):
            raise InputError(f"{path} should hold one list of records; its keys are {some_of(document)}.")
        document = lists[0]
    return [(f"record {number}", row) for number, row in enumerate(document, start=1)]


def _json_lines(path: Path, damage: DamagedRows) -> Iterator[tuple[str, Row]]:
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), start=1):
        if line.strip():
            try:
                yield f"line {number}", msgspec.json.decode(line, type=dict[str, Any])
            except (msgspec.DecodeError, RecursionError) as error:
                damage.report(f"{path}, line {number}", error)


def _delimited_rows(path: Path, mapping: Mapping[str, str], damage: DamagedRows) -> Iterator[tuple[str, Row]]:
    text = read_text(path)
    delimiter, title_rows = _locate_header(text[: 1 << 16], mapping)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        header = next(islice(reader, title_rows, None), [])
        _find_columns(path, header, mapping)
        width = max(index for index, name in enumerate(header, start=1) if name.strip())
        line = reader.line_num + 1
        for cells in reader:
            filled = [index for index, cell in enumerate(cells, start=1) if cell.strip()]
            if filled and filled[-1] > width:
                problem = f"it has {filled[-1]} cells under {width} headers (a '{delimiter}' needs quotes)"
                damage.report(f"{path}, line {line}", problem)
            elif filled and cells != header:
                yield f"line {line}", dict(zip(header[:width], cells, strict=False))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check the quotation marks there.") from error


def _locate_header(start: str, mapping: Mapping[str, str]) -> tuple[str, int]:
    """The delimiter and the row that give the most of the required columns."""

    def fit(cells: list[str]) -> tuple[int, int]:
        return sum(bool(_matches(cells, role, mapping)) for role in _REQUIRED), len(cells)

    fits = {
        (delimiter, row): fit(cells)
        for delimiter in _DELIMITERS
        for row, cells in enumerate(
            islice(
                csv.reader(io.StringIO(start, newline=""), delimiter=delimiter, skipinitialspace=True),
                _MOST_TITLE_ROWS + 1,
            )
        )
    }
    return max(fits, key=fits.__getitem__, default=(",", 0))
