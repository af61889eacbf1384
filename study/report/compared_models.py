"""The two tables of `goodhart compare`."""

from collections.abc import Sequence

from study.audit.compared_models import ComparedModels
from study.audit.statistics import FEWEST_IMAGES
from study.report.document import IMAGES, Cell, Document, Section, Table, number, p_value

_NONE = "too few questions"


def comparison_document(names: Sequence[str], compared: ComparedModels) -> Document:
    scores: list[list[Cell]] = [
        [name, *(number(score, _NONE) for score in own.values())]
        for name, own in zip(names, compared.scores, strict=True)
    ]
    rows: list[list[Cell]] = [
        [
            names[found.model],
            found.answer_type,
            number(found.estimate, _NONE, "+.2f"),
            p_value(found.adjusted_p, f"it takes questions about {FEWEST_IMAGES} images"),
            p_value(found.welch_p, _NONE),
            number(found.overlap, _NONE, ".1f"),
        ]
        for found in compared.differences
    ]
    caveat = (
        f"Each file is one run (n=1), so nothing here reflects variation between seeds. {IMAGES}"
    )
    tables = [
        Table(
            "scores",
            "Accuracy",
            f"On {compared.questions:,} questions. {caveat}",
            ["File", *compared.scores[0]],
            scores,
        ),
        Table(
            "differences",
            f"Differences from {names[0]}",
            f"p is the bootstrap's, with Holm's correction; Welch p and overlap are Shrestha et al.'s. {caveat}",
            ["File", "Questions", "Difference", "p", "Welch p", "Overlap %"],
            rows,
        ),
    ]
    return Document(
        "Predictions compared",
        [Section("Paired statistics", tables)],
        {"questions": compared.questions},
    )
