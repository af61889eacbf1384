"""Tables 2 and 3 and Figures 4 and 5 of Teney et al. (2020)."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from goodhart.vqa.details import settings_of
from goodhart.vqa.report.papers import (
    AS_PUBLISHED,
    FINAL_EPOCH,
    READS_TEST,
    agreement,
    comparability,
    published_cells,
    retrained_score,
)
from goodhart.vqa.report.published import published_name
from study.audit.rules import HONEST
from study.audit.scale import POINTS
from study.audit.study import Study
from study.record.splits import ID_TEST, OOD_TEST, WHOLE, score_name
from study.report import columns
from study.report.document import SEEDS, Block, Cell, Column, Note, Table, mean, seeds
from study.report.sections.ladders import retraining_figure
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

_NO_TRIAL = "no finished trial"
_HOW_TO_GET_TABLE_3 = (
    "Their Table 3 trains on other questions alone: run again with --set questions=other and "
    "another --out."
)
# Where the accuracy on the whole VQA-CP test set stands in the paper's rows.
_TEST_COLUMN_IN_TABLE_2 = 4
_TEST_COLUMN_IN_TABLE_3 = 1


@dataclass(frozen=True)
class _Row:
    """A row of ours: a method, or one of its rungs, under one rule."""

    method: str
    strength: float | None
    rule: str
    published_key: str | None = None  # Of the paper's row, which follows ours under its rule.

    @property
    def name(self) -> str:
        return self.method if self.strength is None else f"{self.method}, λ={self.strength:g}"

    @property
    def rule_name(self) -> str:
        return "final epoch" if self.rule == FINAL_EPOCH else self.rule

    def picks_in(self, study: Study) -> pd.DataFrame:
        """Return its scored picks by seed. A linked study may lack the method."""
        if self.method in study.methods:
            picks = study.picked_in_rung(self.rule, self.method, self.strength)
        else:
            picks = study.picks.head(0)
        return picks.dropna(subset=study.tested(WHOLE)).set_index("seed")


def blocks(study: Study) -> list[Block]:
    rows = _rows(study)
    as_published = {row.published_key: row.picks_in(study) for row in rows if row.published_key}
    if settings_of(study.info).questions == "other":
        return [
            _table_3(study, rows),
            *agreement(study, "teney_3", _TEST_COLUMN_IN_TABLE_3, as_published),
            _figure(study, "4", [WHOLE]),
        ]
    return [
        _table_2(study, rows),
        *agreement(study, "teney_2", _TEST_COLUMN_IN_TABLE_2, as_published),
        _figure(study, "4", [WHOLE]),
        _figure(study, "5", study.groups),
        Note(_HOW_TO_GET_TABLE_3),
    ]


def _rows(study: Study) -> list[_Row]:
    """List each method, or each rung of its ladder, under a blind rule and under the paper's."""
    rows = []
    for method in study.methods:
        name = published_name(study, method)
        ladder = study.settings.methods[method].ladder or []
        if not ladder:
            rows.append(_Row(method, None, HONEST))
            rows.append(_Row(method, None, AS_PUBLISHED, name))
        for strength in ladder:
            key = f"{name} {strength:g}" if name else None
            rows.append(_Row(method, strength, FINAL_EPOCH))
            rows.append(_Row(method, strength, AS_PUBLISHED, key))
    return rows


def _table_2(study: Study, rows: Sequence[_Row]) -> Table:
    splits = columns.compared_splits(study)
    table_rows: list[list[Cell]] = []
    for row in rows:
        picks = row.picks_in(study)
        cells: list[Cell] = [row.name, row.rule_name, seeds(len(picks))]
        for split in splits:
            cells += [score(study, picks, split, answer_type) for answer_type in USUAL_TYPES]
        for answer_type in USUAL_TYPES:
            cells.append(retrained_score(study, row.picks_in, OOD_TEST, answer_type))
        table_rows.append(cells)

        theirs = published_cells(study, "teney_2", row.published_key)
        if theirs and study.test != ID_TEST:
            table_rows.append([row.name, "published", "", *theirs])

    score_columns = []
    for split in splits:
        score_columns += _type_columns(study, split, "In-domain" if split == ID_TEST else "OOD")
    score_columns += _type_columns(study, OOD_TEST, "Retrained", key_prefix="retrained_")
    return Table(
        "teney_table_2",
        "Their Table 2: accuracy in-domain, out of distribution, and retrained",
        f"In-domain is id_test and OOD is {study.test}. Retrained is the linked study's test "
        f"split, which is in-domain there. {READS_TEST} {comparability(study)} {SEEDS}",
        [columns.METHOD, columns.RULE, columns.SEEDS, *score_columns],
        table_rows,
    )


def _type_columns(study: Study, split: str, heading: str, key_prefix: str = "") -> list[Column]:
    """Return a column for each answer type's score on a split."""
    return [
        Column(key_prefix + score_name(split, kind), f"{heading} {study.words.name_of(kind)}")
        for kind in USUAL_TYPES
    ]


def _table_3(study: Study, rows: Sequence[_Row]) -> Table:
    splits = columns.compared_splits(study)
    names = [score_name(split, "other") for split in splits]
    table_rows: list[list[Cell]] = []
    for row in rows:
        picks = row.picks_in(study)
        reference = _reference_of(study, row).picks_in(study)
        scores = [mean(picks[name], _NO_TRIAL) for name in names]
        changes = [
            mean(picks[name] - reference[name], _NO_TRIAL, POINTS.signed_style) for name in names
        ]
        table_rows.append([row.name, row.rule_name, seeds(len(picks)), *scores, *changes])

        theirs = published_cells(study, "teney_3", row.published_key)
        if theirs and study.test != ID_TEST:
            table_rows.append([row.name, "published", "", *theirs, "", ""])

    score_columns = [columns.score(study, split, "other") for split in splits]
    change_columns = [Column(f"change_on_{split}", f"Change on {split}") for split in splits]
    return Table(
        "teney_table_3",
        "Their Table 3: trained and scored on other questions alone",
        f"Changes are from the baseline under the same rule. {READS_TEST} {comparability(study)} "
        f"{SEEDS}",
        [columns.METHOD, columns.RULE, columns.SEEDS, *score_columns, *change_columns],
        table_rows,
    )


def _reference_of(study: Study, row: _Row) -> _Row:
    """Return the baseline under a row's rule or, without a baseline, the row's own zero rung."""
    if study.baseline:
        return _Row(study.baseline, None, row.rule)
    return _Row(row.method, 0, row.rule)


def _figure(study: Study, number: str, answer_types: Sequence[str]) -> Block:
    title = f"Their Figure {number}: accuracy against the regularizer's weight"
    return retraining_figure(study, f"teney_figure_{number}", title, study.methods, answer_types)
