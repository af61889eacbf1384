"""Paired statistics for prediction files, from models that were trained anywhere."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from study.audit.statistics import ImageBootstrap, holm, overlap, welch
from study.report.document import IMAGES, Cell, Document, Section, Table, number, p_value
from vqa_data.accuracy import in_display_order
from vqa_data.errors import InputError, some_of
from vqa_data.readers.official import read_annotations
from vqa_data.scoring import score_file

_NONE = "too few questions"


def compare_files(annotation_files: Sequence[Path], files: Sequence[Path]) -> Document:
    if len(files) < 2:
        raise InputError("Give --predictions at least twice: the first file is what the others are compared with.")
    annotations = read_annotations(annotation_files)
    first, *others = (score_file(path, annotations) for path in files)
    for path, scored in zip(files[1:], others, strict=True):
        if len(differing := first.index.symmetric_difference(scored.index)):
            raise InputError(f"{files[0]} and {path} answer different questions: only one has {some_of(differing)}.")
    credits = [100 * scored["credit"].loc[first.index].to_numpy() for scored in (first, *others)]
    names = [path.name if len({path.name for path in files}) == len(files) else str(path) for path in files]
    kinds = {"all": np.ones(len(first), bool)}
    kinds |= {kind: (first["answer_type"] == kind).to_numpy() for kind in in_display_order(set(first["answer_type"]))}
    bootstrap = ImageBootstrap(first["image"])

    scores: list[list[Cell]] = [
        [name, *(number(bootstrap.mean(own, among), _NONE) for among in kinds.values())]
        for name, own in zip(names, credits, strict=True)
    ]
    pairs = [
        (name, kind, own, among)
        for name, own in zip(names[1:], credits[1:], strict=True)
        for kind, among in kinds.items()
    ]
    differences = [bootstrap.mean(own - credits[0], among) for _, _, own, among in pairs]
    adjusted = holm([found.p if found else None for found in differences])
    rows: list[list[Cell]] = [
        [
            name,
            kind,
            number(difference, _NONE, "+.2f"),
            p_value(p, _NONE),
            p_value(welch(own[among], credits[0][among]), _NONE),
            number(overlap(own[among], credits[0][among]), _NONE, ".1f"),
        ]
        for (name, kind, own, among), difference, p in zip(pairs, differences, adjusted, strict=True)
    ]
    caveat = f"Each file is one run (n=1), so nothing here reflects variation between seeds. {IMAGES}"
    tables = [
        Table("scores", "Accuracy", f"On {len(first):,} questions. {caveat}", ["File", *kinds], scores),
        Table(
            "differences",
            f"Differences from {names[0]}",
            f"p is the bootstrap's, with Holm's correction; Welch p and overlap are Shrestha et al.'s. {caveat}",
            ["File", "Questions", "Difference", "p", "Welch p", "Overlap %"],
            rows,
        ),
    ]
    return Document("Predictions compared", [Section("Paired statistics", tables)], {"questions": len(first)})
