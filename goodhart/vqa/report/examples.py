"""The answers themselves: how often picks give each one, and where two picks disagree."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from goodhart.vqa import answers
from goodhart.vqa.probes import boxes_of, probe_of
from goodhart.vqa.report.charts import box_chart
from study.audit.scored_split import ScoredSplit
from study.audit.study import Study
from study.record.splits import OOD_TEST, TRAIN
from study.report.charts.basic import Variable, grouped_bars
from study.report.document import Block, Cell, Column, Figure, Note, Table, number

REGIONS = (
    "Grey boxes are the image's regions. A bold one is the region that a pick's answer was most "
    "sensitive to."
)
_PER_PAGE = 12
_PICTURED_PER_PAGE = 4


def question_types(split: ScoredSplit) -> list[str]:
    """Return the test set's question types, the commonest first."""
    return list(split.examples["question_type"].value_counts().index)


def histogram_figure(
    study: Study, split: ScoredSplit, question_type: str, picks: Mapping[str, pd.DataFrame]
) -> Figure:
    """Return the figure of the answers to one type of question. `picks` are by name."""
    sources = {TRAIN: answers.priors(study.record)[TRAIN], study.test: answers.tested(split)}
    for name, rows in picks.items():
        sources[name] = answers.answered(split, rows).counts

    def draw() -> Any:
        table = answers.histogram(sources, question_type)
        return grouped_bars(table, "answer", Variable("share", "% of questions"), series="source")

    return Figure(
        "answers",
        "Training, test and predicted answers",
        "The commonest answers to this type of question, over all seeds. A pick that echoes train "
        "has learned the prior. One that jumps to the test set's answers without better accuracy "
        "on other questions has merely inverted it.",
        draw,
    )


class Disagreements:
    """The test questions of one type that two picks answer differently, the probed ones first.

    The `picks` are given by name, with the reference's first.
    """

    def __init__(
        self, study: Study, split: ScoredSplit, picks: Mapping[str, pd.Series], question_type: str
    ) -> None:
        self._study = study
        self._names = list(picks)

        probed = {}
        for name, pick in picks.items():
            probed[name] = pick["trial"], pick["epoch"], self._regions_behind(pick)
        differing = answers.disagreements(split, probed)
        self._questions = differing[differing["question_type"] == question_type]
        self.pages = max(math.ceil(len(self._questions) / _PER_PAGE), 1)

        asked = (split.examples["question_type"] == question_type).sum()
        sides = [
            f"the {name} ({pick['trial']}, epoch {pick['epoch']})" for name, pick in picks.items()
        ]
        self._summary = (
            f"{len(self._questions):,} of the {asked:,} questions of this type get different "
            f"answers from {' and '.join(sides)}."
        )

    def table(self, page: int) -> Block:
        questions = self._page(page)
        return self._table(questions) if questions else Note(self._summary)

    def whole_table(self) -> Table:
        return self._table(self._questions.to_dict("records"))

    def _table(self, questions: list[dict[str, Any]]) -> Table:
        rows = []
        for question in questions:
            row: list[Cell] = [question["text"], str(question["cluster"]), question["label"]]
            for name in self._names:
                row.append(question[f"{name}_answer"])
                row.append(number(question[f"{name}_credit"], "unscored", ".0f"))
            rows.append(row)

        table_columns = [
            Column("question", "Question"),
            Column("image", "Image"),
            Column("humans", "Humans"),
        ]
        for side, name in zip(("reference", "pick"), self._names, strict=True):
            table_columns.append(Column(f"{side}_answer", name.capitalize()))
            table_columns.append(Column(f"{side}_points", f"Points, {name}"))
        return Table("examples", "Where the picks disagree", self._summary, table_columns, rows)

    def regions(self, page: int) -> list[tuple[str, Any]]:
        """Return the text and the chart of the page's first few questions that were probed."""
        boxes = boxes_of(self._study.record)
        pictured: list[tuple[str, Any]] = []
        for question in self._page(page):
            regions = {name: question[f"{name}_region"] for name in self._names}
            marked = {name: int(region) for name, region in regions.items() if pd.notna(region)}
            if marked and question["id"] in boxes and len(pictured) < _PICTURED_PER_PAGE:
                pictured.append((question["text"], box_chart(boxes[question["id"]], marked)))
        return pictured

    def _regions_behind(self, pick: pd.Series) -> dict[str, int]:
        """Return the region behind a pick's answers, by question id. Only ood_test is probed so."""
        probe = probe_of(self._study.record, pick)
        if probe is None or self._study.test != OOD_TEST:
            return {}
        return probe.most_sensitive

    def _page(self, page: int) -> list[dict[str, Any]]:
        start = (page - 1) * _PER_PAGE
        return list(self._questions.iloc[start : start + _PER_PAGE].to_dict("records"))
