"""The two tables of `goodhart compare`."""

from collections.abc import Sequence

from goodhart.vqa.compared_models import ComparedModels
from goodhart.vqa.task import VQA_TASK
from study.audit.statistics import FEWEST_CLUSTERS
from study.report.document import Column, Document, Section, Table, number, p_value
from study.report.sections.differences import DIFFERENCE, OVERLAP, WELCH_P

_FILE = Column("file", "File")
_TOO_FEW = "too few questions"
_CAVEAT = (
    "Each file is one run (n=1), so nothing here reflects variation between seeds. [ ] is a 95% "
    "paired bootstrap interval over test images, with the picks held fixed."
)


def comparison_document(names: Sequence[str], compared: ComparedModels) -> Document:
    """Return the two tables of `goodhart compare`. `names` are those of the models' files."""
    tables = [_score_table(names, compared), _difference_table(names, compared)]
    return Document(
        "Predictions compared",
        [Section("Paired statistics", tables)],
        data={"questions": compared.questions},
        words=VQA_TASK.words,
    )


def _score_table(names: Sequence[str], compared: ComparedModels) -> Table:
    rows = []
    for name, by_type in zip(names, compared.scores, strict=True):
        rows.append([name, *(number(score, _TOO_FEW) for score in by_type.values())])
    score_columns = [
        Column(f"accuracy_{answer_type}", VQA_TASK.words.name_of(answer_type))
        for answer_type in compared.scores[0]
    ]
    caption = f"On {compared.questions:,} questions. {_CAVEAT}"
    return Table("scores", "Accuracy", caption, [_FILE, *score_columns], rows)


def _difference_table(names: Sequence[str], compared: ComparedModels) -> Table:
    rows = []
    for difference in compared.differences:
        rows.append(
            [
                names[difference.model],
                difference.answer_type,
                number(difference.estimate, _TOO_FEW, "+.2f"),
                p_value(
                    difference.adjusted_p, f"it takes questions about {FEWEST_CLUSTERS} images"
                ),
                p_value(difference.welch_p, _TOO_FEW),
                number(difference.overlap, _TOO_FEW),
            ]
        )
    return Table(
        "differences",
        f"Differences from {names[0]}",
        "p is the bootstrap's, with Holm's correction; Welch p and overlap are Shrestha et al.'s. "
        f"{_CAVEAT}",
        [
            _FILE,
            Column("group", "Questions"),
            DIFFERENCE,
            Column("p_sampling", "p (test sampling)"),
            WELCH_P,
            OVERLAP,
        ],
        rows,
    )
