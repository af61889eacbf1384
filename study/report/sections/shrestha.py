"""Tables 1, 2, A3 and A4 and Figures 2 and A4 to A6 of Shrestha et al. (2020)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import pandas as pd

from study.audit.comparison import compare
from study.audit.study import OOD_TEST, Study
from study.report.charts.basic import lines, method_bars
from study.report.charts.style import palette
from study.report.document import SEEDS, Block, Cell, Figure, Missing, Table, figure_of, mean, seeds
from study.report.sections.differences import (
    COMPARISON_COLUMNS,
    COMPARISON_METHOD,
    comparison_cells,
)
from study.report.sections.grounding import NOT_PROBED, grounding
from study.report.sections.papers import (
    AS_PUBLISHED,
    NO_RETRAINING,
    READS_TEST,
    agreement,
    comparability,
    published_row,
    retrained_score,
)
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

PAPER = "Shrestha et al. (2020)"
_RULE = "The rule published takes the final epoch, whose weights are kept."


def blocks(study: Study) -> list[Block]:
    return [
        _table_1(study),
        *agreement(
            study,
            "shrestha_1",
            1,
            {method: _rows(study, method, AS_PUBLISHED) for method in study.methods},
        ),
        _table_2(study),
        _figure_2(study),
        _table_a3(study),
        _table_a4(study),
        _cpig_figure(study, "A4", "hint"),
        _cpig_figure(study, "A5", "scr"),
        _figure_a6(study),
    ]


def _rows(study: Study, method: str, rule: str) -> pd.DataFrame:
    return study.picked(rule, method).dropna(subset=study.tested("all"))


def _named(study: Study, *names: str) -> list[str]:
    return [label for label in study.methods if study.manifest.methods[label].name in names]


def _table(
    study: Study,
    key: str,
    title: str,
    caption: str,
    columns: list[str],
    cells: Callable[[str, str], list[Cell]],
    rules: Sequence[str] = ("published", AS_PUBLISHED),
    style: str = ".1f",
) -> Table:
    rows: list[list[Cell]] = []
    for method in study.methods:
        rows += [
            [method, rule, seeds(len(_rows(study, method, rule))), *cells(method, rule)]
            for rule in rules
        ]
        rows += published_row(
            study, f"shrestha_{key}", method, [method, "the paper's", "published"], style
        )
    caption = " ".join(
        [caption, _RULE, *[READS_TEST] * (AS_PUBLISHED in rules), comparability(study), SEEDS]
    )
    heads = ["Method", "Rule", "Seeds", *columns]
    return Table(
        f"shrestha_table_{key}", f"Their Table {key.upper()}: {title}", caption, heads, rows
    )


def _table_1(study: Study) -> Table:
    splits = "train", study.test

    def cells(method: str, rule: str) -> list[Cell]:
        rows = partial(_rows, method=method, rule=rule)
        return [
            *(score(study, rows(study), split, "all") for split in splits),
            *(retrained_score(study, rows, split, "all") for split in ("train", OOD_TEST)),
        ]

    caption = "All questions. Retrained is the linked study, whose test split is in-domain."
    return _table(
        study,
        "1",
        "training and test accuracy",
        caption,
        [*splits, "Retrained train", "Retrained test"],
        cells,
    )


def _table_2(study: Study) -> Table:
    families = [list(study.cue_variants(label).values()) for label in _named(study, "hint", "scr")]
    pairs = [
        pair
        for family in dict.fromkeys(tuple(family) for family in families if len(family) > 1)
        for pair in [
            *((label, study.baseline) for label in family if study.baseline),
            *combinations(family, 2),
        ]
    ]
    found = [
        compare(
            study.chosen(one, AS_PUBLISHED),
            study.chosen(other, AS_PUBLISHED),
            study.terms(one),
            study.split_if_any,
        )
        or Missing("no finished trial")
        for one, other in pairs
    ]
    rows: list[list[Cell]] = []
    for (one, other), cells in zip(pairs, comparison_cells(found), strict=True):
        name = f"{one} against {other}"
        rows += [
            [name, *cells],
            *published_row(study, "shrestha_2", name, [name, "published", "", "", ""], ".1f"),
        ]
    caption = (
        f"On {study.tested()}. {READS_TEST} Differences are cross-fitted where predictions allow. "
    )
    caption += f"{comparability(study)} {COMPARISON_METHOD}"
    return Table(
        "shrestha_table_2",
        "Their Table 2: do the variants differ?",
        caption,
        ["Pair", *COMPARISON_COLUMNS],
        rows,
    )


def _table_a3(study: Study) -> Table:
    def correlation(within: Study | None, method: str) -> Cell:
        if within is None:
            return Missing(NO_RETRAINING)
        measured = grounding(within, method, "published")
        # As in the paper, methods without cues of their own are held to HINT's.
        usual = measured[measured["cue_set"] == "attention"]
        return mean(
            (usual if len(usual) else measured).groupby("seed")["spearman"].mean(),
            NOT_PROBED,
            ".3f",
        )

    def cells(method: str, rule: str) -> list[Cell]:
        return [correlation(study, method), correlation(study.retrained, method)]

    caption = "Spearman's correlation of sensitivity with the relevant cues, on the test questions that have cues."
    columns = [study.test, "Retrained test"]
    return _table(
        study, "a3", "rank correlation with the cues", caption, columns, cells, ["published"], ".4f"
    )


def _table_a4(study: Study) -> Table:
    def cells(method: str, rule: str) -> list[Cell]:
        return [score(study, _rows(study, method, rule), study.test, kind) for kind in USUAL_TYPES]

    columns = [f"{study.test} {kind}" for kind in USUAL_TYPES]
    return _table(study, "a4", "accuracy by answer type", f"On {study.test}.", columns, cells)


def _figure_2(study: Study) -> Block:
    linked = study.retrained or study
    relevant = [
        label
        for label in _named(linked, "hint", "scr")
        if linked.manifest.methods[label].settings["cues"] == "relevant"
    ]
    trials = linked.picked("published")
    table = linked.table[
        linked.table["trial"].isin(trials.loc[trials["method"].isin(relevant), "trial"])
    ]
    split = linked.tested("all") if study.retrained else "id_test_all"
    where = (
        "the retrained study's test split" if study.retrained else f"id_test, since {NO_RETRAINING}"
    )
    figure = Figure(
        "shrestha_figure_2",
        "Their Figure 2: in-domain accuracy while fine-tuning",
        f"On {where}, averaged over seeds. It compares fine-tuning on the questions that have cues with fine-tuning "
        "on all.",
        lambda: lines(table, palette(study), ("epoch", "Epoch"), (split, "In-domain accuracy")),
    )
    return figure_of(table.dropna(subset=split), "no HINT or SCR rung has finished", figure)


def _cpig_figure(study: Study, name: str, family: str) -> Block:
    labels = _named(study, "butd", family, "zero_out")
    cue_sets = [study.manifest.methods[label].cue_set for label in _named(study, family)]
    measured = [grounding(study, label, "published") for label in labels or study.methods]
    table = pd.concat(measured).dropna(subset="cpig")
    table = table[table["cue_set"].isin(cue_sets[:1])]
    figure = Figure(
        f"shrestha_figure_{name.lower()}",
        f"Their Figure {name}: CPIG against {family.upper()}'s cues",
        f"Correct but improperly grounded answers; lower is better. Bars are means, and ticks are seeds. {_RULE}",
        lambda: method_bars(table, palette(study), "cpig", "CPIG (%)"),
    )
    return figure_of(table, f"it is {NOT_PROBED}", figure)


def _figure_a6(study: Study) -> Block:
    fixed = [
        label
        for label in _named(study, "zero_out")
        if study.manifest.methods[label].settings["subset"] == "fixed"
    ]
    picks = study.picked(AS_PUBLISHED).dropna(subset=study.tested("all"))
    picks = picks[picks["method"].isin(fixed)]
    shares = [100 * study.manifest.methods[label].settings["fraction"] for label in picks["method"]]
    table = picks.assign(share=shares, method=fixed[0] if fixed else "")
    figure = Figure(
        "shrestha_figure_a6",
        "Their Figure A6: the zero-out loss on more and more of the training set",
        f"Averaged over seeds. A flat line means that the effect does not depend on the amount of data. {READS_TEST}",
        lambda: lines(
            table,
            palette(study),
            ("share", "Share of train (%)"),
            (study.tested("all"), "OOD accuracy"),
            x_scale="log",
        ),
    )
    return figure_of(table, "no zero_out rung has finished", figure)
