"""Tables 2 and 3 and Figures 4 and 5 of Teney et al. (2020)."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from study.audit.comparison import by_seed, reference, rung
from study.audit.study import OOD_TEST, Study
from study.report.document import SEEDS, Block, Cell, Note, Table, mean, seeds
from study.report.sections.ladders import retraining_figure
from study.report.sections.papers import comparability, published_row, retrained_score
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

PAPER = "Teney et al. (2020)"


def blocks(study: Study) -> list[Block]:
    if study.settings.questions == "other":
        return [_table_3(study), _figure(study, "4", ["all"])]
    return [
        _table_2(study),
        _figure(study, "4", ["all"]),
        _figure(study, "5", study.answer_types),
        Note("Their Table 3 trains on other questions alone: run again with --set questions=other and another --out."),
    ]


def _entries(study: Study) -> Iterator[tuple[str, float | None, str, str]]:
    """Each row's method, strength, name, and key among the published rows."""
    for method in study.methods:
        name = study.manifest.methods[method].name
        for strength in study.settings.methods[method].ladder or ():
            yield method, strength, f"{method}, λ={strength:g}", f"{name} {strength:g}"
        if not study.settings.methods[method].ladder:
            yield method, None, method, name


def _rows(study: Study, method: str, strength: float | None) -> pd.DataFrame:
    return by_seed(study, study.picked("in_domain", method)) if strength is None else rung(study, method, strength)


def _rule(strength: float | None) -> str:
    return "in_domain" if strength is None else "final epoch"


def _table_2(study: Study) -> Table:
    def scores(own: pd.DataFrame) -> list[Cell]:
        return [score(study, own, split, kind) for split in ("id_test", study.test) for kind in USUAL_TYPES]

    rows: list[list[Cell]] = []
    for method, strength, name, key in _entries(study):
        own, there = _rows(study, method, strength), partial(_rows, method=method, strength=strength)
        retrained = [retrained_score(study, there, OOD_TEST, kind) for kind in USUAL_TYPES]
        rows += [[name, _rule(strength), seeds(len(own)), *scores(own), *retrained]]
        rows += published_row(study, "teney_2", key, [name, "published", ""])
    groups = "In-domain", "OOD", "Retrained"
    return Table(
        "teney_table_2",
        "Their Table 2: accuracy in-domain, out of distribution, and retrained",
        f"In-domain is id_test and OOD is {study.test}. Retrained is the linked study's test split, which is in-domain "
        f"there. {comparability(study)} {SEEDS}",
        ["Method", "Rule", "Seeds", *(f"{group} {kind}" for group in groups for kind in USUAL_TYPES)],
        rows,
    )


def _table_3(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for method, strength, name, key in _entries(study):
        own, base = _rows(study, method, strength), reference(study, method)
        columns = [f"{split}_other" for split in ("id_test", study.test)]
        scores = [mean(own[column], "no finished trial") for column in columns]
        changes = [mean(own[column] - base[column], "no finished trial", "+.2f") for column in columns]
        rows += [[name, _rule(strength), seeds(len(own)), *scores, *changes]]
        rows += [[*row, "", ""] for row in published_row(study, "teney_3", key, [name, "published", ""])]
    return Table(
        "teney_table_3",
        "Their Table 3: trained and scored on other questions alone",
        f"Changes are from the baseline's honest pick. {comparability(study)} {SEEDS}",
        ["Method", "Rule", "Seeds", "id_test other", f"{study.test} other", "id_test change", f"{study.test} change"],
        rows,
    )


def _figure(study: Study, name: str, kinds: list[str]) -> Block:
    title = f"Their Figure {name}: accuracy against the regularizer's weight"
    return retraining_figure(study, f"teney_figure_{name}", title, study.methods, kinds)
