"""Writes a data set's splits out in VQA's layout, so that other code can train on exactly the same questions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from study.errors import InputError
from study.files.stored import write_atomically
from vqa_data.accuracy import normalise
from vqa_data.dataset import DataSet
from vqa_data.labels import Labels


def write_official(data: DataSet, labels: Mapping[str, Labels], out: Path) -> list[Path]:
    """The questions of every split, and the annotations of those in `labels`."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} already exists. Choose another folder, or remove it first.")
    written = []
    for split in data.manifest.sizes:
        asked = data.questions(split)
        keys = [
            {"question_id": key, "image_id": image}
            for key, image in zip(
                _as_ids(asked["id"].tolist()), _as_ids(asked["image"].tolist()), strict=True
            )
        ]
        lists = {
            "questions": [
                key | {"question": text} for key, text in zip(keys, asked["text"], strict=True)
            ]
        }
        documents: dict[str, Sequence[object]] = dict(lists)
        if split in labels:
            documents["annotations"] = _annotations(
                keys, asked["question_type"].tolist(), labels[split]
            )
        # The official evaluator copies these keys, and fails without them.
        heading = {
            "info": {
                "description": data.manifest.description,
                "version": data.manifest.fingerprint,
            },
            "license": {},
            "task_type": "Open-Ended",
            "data_type": data.manifest.name,
            "data_subtype": split,
        }
        for kind, records in documents.items():
            written.append(out / f"{split}_{kind}.json")
            write_atomically(written[-1], msgspec.json.encode(heading | {kind: records}))
    return written


def _as_ids(names: list[str]) -> Sequence[int | str]:
    """Numbers, as VQA has them, if none would lose a zero in front."""
    numbers = all(
        name.isascii() and name.isdigit() and len(name) < 19 and str(int(name)) == name
        for name in names
    )
    return list(map(int, names)) if numbers else names


def _annotations(
    keys: list[dict[str, Any]], question_types: list[str], labels: Labels
) -> list[msgspec.Raw]:
    records = []
    columns = labels.answer_types, labels.answers, labels.human_answers(), labels.given_scores()
    for key, question_type, kind, majority, humans, scores in zip(
        keys, question_types, *columns, strict=True
    ):
        record = key | {
            "question_type": question_type,
            "answer_type": "yes/no" if kind == "yes_no" else kind,
            "multiple_choice_answer": next(
                (human for human in humans if normalise(human) == majority), majority
            ),
            "answers": [
                {"answer": human, "answer_id": number}
                for number, human in enumerate(humans, start=1)
            ],
        }
        # Encoded at once, since millions of votes as objects would take gigabytes.
        records.append(
            msgspec.Raw(
                msgspec.json.encode(record if scores is None else record | {"scores": scores})
            )
        )
    return records
