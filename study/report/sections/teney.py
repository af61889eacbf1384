"""Tables 2 and 3 and Figures 4 and 5 of Teney et al. (2020)."""

from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from study.audit.study import OOD_TEST, Study
from study.report.document import SEEDS, Block, Cell, Note, Table, mean, seeds
from study.report.sections.ladders import retraining_figure
from study.report.sections.papers import (
    AS_PUBLISHED,
    READS_TEST,
    agreement,
    comparability,
    published_name,
    published_row,
    retrained_score,
)
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

PAPER = "Teney et al. (2020)"


def blocks(study: Study) -> list[Block]:
    as_published = {
        key: _rows(study, method, strength, rule)
        for method, strength, rule, _, key in _entries(study)
    }
    if study.settings.questions == "other":
        return [
            _table_3(study),
            *agreement(study, "teney_3", 1, as_published),
            _figure(study, "4", ["all"]),
        ]
    return [
        _table_2(study),
        *agreement(study, "teney_2", 4, as_published),
        _figure(study, "4", ["all"]),
        _figure(study, "5", study.answer_types),
        Note(
            "Their Table 3 trains on other questions alone: run again with --set questions=other and another --out."
        ),
    ]


def _entries(study: Study) -> Iterator[tuple[str, float | None, str, str, str]]:
    """Each row's method, strength, rule, name, and key among the published rows, which follow the paper's rule."""
    for method in study.methods:
        name = published_name(study, method)
        strengths: Sequence[float | None] = study.settings.methods[method].ladder or ()
        for strength in strengths or [None]:
            blind, label, key = "in_domain", method, name
            if strength is not None:
                blind, label, key = "published", f"{method}, λ={strength:g}", f"{name} {strength:g}"
            yield method, strength, blind, label, ""
            yield method, strength, AS_PUBLISHED, label, key


def _rows(study: Study, method: str, strength: float | None, rule: str) -> pd.DataFrame:
    picks = (
        study.picks_at(method, rule, strength) if method in study.methods else study.picks.iloc[:0]
    )
    return picks.dropna(subset=study.tested("all")).set_index("seed")


def _rule(rule: str) -> str:
    return "final epoch" if rule == "published" else rule


def _table_2(study: Study) -> Table:
    def scores(own: pd.DataFrame) -> list[Cell]:
        return [
            score(study, own, split, kind)
            for split in ("id_test", study.test)
            for kind in USUAL_TYPES
        ]

    rows: list[list[Cell]] = []
    for method, strength, rule, name, key in _entries(study):
        own, there = (
            _rows(study, method, strength, rule),
            partial(_rows, method=method, strength=strength, rule=rule),
        )
        retrained = [retrained_score(study, there, OOD_TEST, kind) for kind in USUAL_TYPES]
        rows += [[name, _rule(rule), seeds(len(own)), *scores(own), *retrained]]
        rows += published_row(study, "teney_2", key, [name, "published", ""])
    groups = "In-domain", "OOD", "Retrained"
    return Table(
        "teney_table_2",
        "Their Table 2: accuracy in-domain, out of distribution, and retrained",
        f"In-domain is id_test and OOD is {study.test}. Retrained is the linked study's test split, which is in-domain "
        f"there. {READS_TEST} {comparability(study)} {SEEDS}",
        [
            "Method",
            "Rule",
            "Seeds",
            *(f"{group} {kind}" for group in groups for kind in USUAL_TYPES),
        ],
        rows,
    )


def _table_3(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for method, strength, rule, name, key in _entries(study):
        own = _rows(study, method, strength, rule)
        base = _rows(study, study.baseline or method, None if study.baseline else 0, rule)
        columns = [f"{split}_other" for split in ("id_test", study.test)]
        scores = [mean(own[column], "no finished trial") for column in columns]
        changes = [
            mean(own[column] - base[column], "no finished trial", "+.1f") for column in columns
        ]
        rows += [[name, _rule(rule), seeds(len(own)), *scores, *changes]]
        rows += [
            [*row, "", ""] for row in published_row(study, "teney_3", key, [name, "published", ""])
        ]
    return Table(
        "teney_table_3",
        "Their Table 3: trained and scored on other questions alone",
        f"Changes are from the baseline under the same rule. {READS_TEST} {comparability(study)} {SEEDS}",
        [
            "Method",
            "Rule",
            "Seeds",
            "id_test other",
            f"{study.test} other",
            "id_test change",
            f"{study.test} change",
        ],
        rows,
    )


def _figure(study: Study, name: str, kinds: list[str]) -> Block:
    title = f"Their Figure {name}: accuracy against the regularizer's weight"
    return retraining_figure(study, f"teney_figure_{name}", title, study.methods, kinds)
