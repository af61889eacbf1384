"""`write_official` writes a data set's splits in VQA's layout, for other code to train on."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from study.errors import InputError
from study.files.stored import write_atomically
from vqa_data.accuracy import normalise
from vqa_data.dataset import DataSet
from vqa_data.labels import Labels

_MOST_ID_DIGITS = 18  # A longer number may not fit in 64 bits.


def write_official(data: DataSet, labels: Mapping[str, Labels], out: Path) -> list[Path]:
    """Write every split's questions and the annotations of those in `labels`. Return the files."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another folder, or remove it first.")
    written = []
    for split in data.manifest.sizes:
        questions = data.questions(split)
        ids = _id_fields(questions)
        question_records = [
            fields | {"question": text} for fields, text in zip(ids, questions["text"], strict=True)
        ]
        written.append(_write_file(out, data, split, "questions", question_records))
        if split in labels:
            annotations = _annotations(ids, questions["question_type"].tolist(), labels[split])
            written.append(_write_file(out, data, split, "annotations", annotations))
    return written


def _write_file(out: Path, data: DataSet, split: str, kind: str, records: Sequence[object]) -> Path:
    # The official evaluator copies the first five keys, and fails without them.
    document = {
        "info": {"description": data.manifest.description, "version": data.manifest.fingerprint},
        "license": {},
        "task_type": "Open-Ended",
        "data_type": data.manifest.name,
        "data_subtype": split,
        kind: records,
    }
    path = out / f"{split}_{kind}.json"
    write_atomically(path, msgspec.json.encode(document))
    return path


def _id_fields(questions: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the fields that a question's record and its annotation both start with."""
    question_ids = _as_numbers_if_exact(questions["id"].tolist())
    image_ids = _as_numbers_if_exact(questions["image"].tolist())
    return [
        {"question_id": question_id, "image_id": image_id}
        for question_id, image_id in zip(question_ids, image_ids, strict=True)
    ]


def _as_numbers_if_exact(ids: list[str]) -> Sequence[int | str]:
    """Return ids as numbers, as VQA has them, unless one is no number or would lose a zero."""
    for text in ids:
        is_number = text.isascii() and text.isdigit() and len(text) <= _MOST_ID_DIGITS
        if not is_number or str(int(text)) != text:
            return ids
    return [int(text) for text in ids]


def _annotations(
    ids: list[dict[str, Any]], question_types: list[str], labels: Labels
) -> list[msgspec.Raw]:
    rows = zip(
        ids,
        question_types,
        labels.answer_types,
        labels.answers,
        labels.human_answers(),
        labels.given_scores(),
        strict=True,
    )
    records = []
    for id_fields, question_type, answer_type, majority, humans, scores in rows:
        majority_spellings = (human for human in humans if normalise(human) == majority)
        record = id_fields | {
            "question_type": question_type,
            "answer_type": "yes/no" if answer_type == "yes_no" else answer_type,
            "multiple_choice_answer": next(majority_spellings, majority),
            "answers": [
                {"answer": human, "answer_id": number}
                for number, human in enumerate(humans, start=1)
            ],
        }
        if scores is not None:
            record["scores"] = scores
        # Each record is encoded at once, since millions of votes as objects would take gigabytes.
        records.append(msgspec.Raw(msgspec.json.encode(record)))
    return records
