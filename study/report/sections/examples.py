"""Questions that two picks answer differently."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from study.audit.answers import disagreements
from study.audit.study import OOD_TEST, Study
from study.report.charts.basic import box_chart
from study.report.document import Block, Cell, Note, Table, number

REGIONS = "Grey boxes are the image's regions. A bold one is the region that a pick's answer was most sensitive to."
_PER_PAGE, _PICTURED = 12, 4


class Disagreements:
    """Among the test questions of one type. Those that were probed come first."""

    def __init__(self, study: Study, picks: Mapping[str, pd.Series], question_type: str) -> None:
        def probed(pick: pd.Series) -> tuple[str, int, dict[str, int]]:
            probe = study.records.sighted.probe(pick["trial"], pick["epoch"])
            is_probed = probe is not None and study.test == OOD_TEST
            return pick["trial"], pick["epoch"], probe.most_sensitive if probe and is_probed else {}

        found = disagreements(study.split, {name: probed(pick) for name, pick in picks.items()})
        self._study, self._picks, self._rows = (
            study,
            picks,
            found[found["question_type"] == question_type],
        )
        self.pages = max(-(-len(self._rows) // _PER_PAGE), 1)
        asked = (study.split.questions["question_type"] == question_type).sum()
        sides = " and ".join(
            f"the {name} ({pick['trial']}, epoch {pick['epoch']})" for name, pick in picks.items()
        )
        self._summary = f"{len(self._rows):,} of the {asked:,} questions of this type get different answers from {sides}."

    def table(self, page: int) -> Block:
        rows: list[list[Cell]] = []
        for row in self._page(page):
            given = [
                (row[f"{name}_answer"], number(row[f"{name}_credit"], "unscored", ".0f"))
                for name in self._picks
            ]
            rows.append(
                [
                    row["text"],
                    str(row["image"]),
                    row["answer"],
                    *(cell for pair in given for cell in pair),
                ]
            )
        heads = [head for name in self._picks for head in (name.capitalize(), f"Points, {name}")]
        table = Table(
            "examples",
            "Where the picks disagree",
            self._summary,
            ["Question", "Image", "Humans", *heads],
            rows,
        )
        return table if rows else Note(self._summary)

    def regions(self, page: int) -> list[tuple[str, Any]]:
        """The page's first few questions that were probed, each with a chart."""
        boxes, found = self._study.records.sighted.boxes(), list[tuple[str, Any]]()
        for row in self._page(page):
            marked = {
                name: int(row[f"{name}_region"])
                for name in self._picks
                if pd.notna(row[f"{name}_region"])
            }
            if marked and row["id"] in boxes and len(found) < _PICTURED:
                found.append((row["text"], box_chart(boxes[row["id"]], marked)))
        return found

    def _page(self, page: int) -> list[dict[str, Any]]:
        return list(self._rows.iloc[(page - 1) * _PER_PAGE : page * _PER_PAGE].to_dict("records"))
