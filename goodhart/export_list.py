"""The list of what an export holds. A file that is not on it is not packed."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from goodhart.vqa.details import details_of
from study.record.folder import CODE, JOURNAL, MARKER, STUDY_FILE
from study.record.info import StudyInfo
from study.record.labelled import OUTPUTS

CONTENTS = "contents.txt"
REPORT = "report.html"
VERSIONS = "versions.json"

_WIDTH = 80
_INDENT = 18


@dataclass(frozen=True)
class Part:
    path: str  # A file, or a folder with a slash at its end.
    holds: str


def parts_of(info: StudyInfo, with_answers: bool) -> list[Part]:
    has_data = details_of(info).data is not None
    parts = [
        Part(CONTENTS, "This list."),
        Part(MARKER, "The format, and the study's random id."),
        Part(
            VERSIONS,
            "Our versions; each trial's device and libraries, by its name from your settings.",
        ),
        Part(STUDY_FILE, "Your settings, with only the last name of each folder."),
    ]
    for name in info.source_files:
        parts.append(Part(f"{CODE}/{name}", "Your source, whole and with its comments."))
    if not info.batches:
        parts.append(Part(JOURNAL, "The search: your settings that were searched, and val scores."))

    record = ["Your settings", "the names of the settings that were changed", "open scores"]
    if info.source_files:
        record.append("your source")
    if info.batches:
        record.append("the names of your runs and of your table's columns, and their numbers")
    if has_data:
        record.append("the data set's name, held-out questions and training answers")
        record.append("every prediction" if with_answers else "the predictions on val")
    has_examples = info.details.get(OUTPUTS) in ("predictions", "outcomes")
    if has_examples:
        record.append("each example's id and cluster, and on val its group, label and results")
        if with_answers:
            record.append("any test predictions")
    parts.append(Part("record/", f"{'; '.join(record)}."))

    sighted = "Test scores."
    if has_data and with_answers:
        sighted = "Test scores; the test answers, and each question's credit."
    if has_examples and with_answers:
        sighted = "Test scores; each test example's group, label and outcomes."
    if info.batches:
        sighted += " Any other numbers that your runs logged."
    parts.append(Part("sighted/", sighted))
    parts.append(Part(REPORT, "The report, which quotes from record/ and sighted/ alone."))
    if info.plans_linked_study:
        but = (
            "" if with_answers else " It has no predictions, since its splits mix in the test set."
        )
        parts.append(Part("retrained/", f"The same, of the retraining.{but}"))
    return parts


def as_text(parts: list[Part], info: StudyInfo, with_answers: bool) -> str:
    lines = []
    for part in parts:
        first = f"{part.path}  ".ljust(_INDENT)
        lines += textwrap.wrap(
            part.holds, _WIDTH, initial_indent=first, subsequent_indent=" " * _INDENT
        )

    paragraphs = [
        "Left out: weights, logs, MLflow's address, the messages of errors, and any text in "
        "earlier settings or in imported columns that play no role."
    ]
    own_texts = list(_own_texts(info))
    if own_texts:
        paragraphs.append(f"These settings hold text as you wrote it: {', '.join(own_texts)}.")
    if not with_answers:
        paragraphs.append(
            "It has no test labels, and no test predictions, from which labels could be worked "
            "out. A reader can check the files' hashes, the picks and the gaps, and with val's "
            "labels every val score. The test scores cannot be recomputed."
        )
    return (
        "\n\n".join(["\n".join(lines), *(textwrap.fill(text, _WIDTH) for text in paragraphs)])
        + "\n"
    )


def _own_texts(info: StudyInfo) -> Iterator[str]:
    """Yield the keys under which a user's own method or backbone was given text."""
    for label, entry in info.study.methods.items():
        if info.methods[label].name in info.code:
            yield from _keys_of_texts(entry.params, f"methods.{label}.params")
    model = info.settings.get("model", {})
    if model.get("backbone") in info.code:
        yield from _keys_of_texts(model, "model")


def _keys_of_texts(settings: Mapping[str, Any], prefix: str) -> list[str]:
    return [
        f"{prefix}.{key}" for key, value in settings.items() if isinstance(value, str | list | dict)
    ]
