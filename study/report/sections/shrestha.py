"""Tables 1, 2, A3 and A4 and Figures 2 and A4 to A6 of Shrestha et al. (2020)."""

from functools import partial
from itertools import combinations

import pandas as pd

from study.audit.comparison import by_seed, compare, cue_variants
from study.audit.study import OOD_TEST, Study
from study.report.charts.basic import lines, method_bars
from study.report.charts.style import palette
from study.report.document import SEEDS, Block, Cell, Figure, Missing, Table, figure_of, mean, seeds
from study.report.sections.differences import COMPARISON_COLUMNS, COMPARISON_METHOD, comparison_cells
from study.report.sections.grounding import NOT_PROBED, grounding
from study.report.sections.papers import NO_RETRAINING, comparability, published_row, retrained_score
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

PAPER = "Shrestha et al. (2020)"
_RULE = "The baseline is its in_domain pick, from which the others start; they are picked by the rule published."


def blocks(study: Study) -> list[Block]:
    return [
        _table_1(study),
        _table_2(study),
        _figure_2(study),
        _table_a3(study),
        _table_a4(study),
        _cpig_figure(study, "A4", "hint"),
        _cpig_figure(study, "A5", "scr"),
        _figure_a6(study),
    ]


def _rule(study: Study, method: str) -> str:
    return "in_domain" if method == study.baseline else "published"


def _rows(study: Study, method: str) -> pd.DataFrame:
    return by_seed(study, study.picked(_rule(study, method), method))


def _named(study: Study, *names: str) -> list[str]:
    return [label for label in study.methods if study.manifest.methods[label].name in names]


def _table(
    study: Study,
    key: str,
    title: str,
    caption: str,
    columns: list[str],
    cells: dict[str, list[Cell]],
    style: str = ".1f",
) -> Table:
    rows: list[list[Cell]] = []
    for method, own in cells.items():
        rows += [[method, seeds(len(_rows(study, method))), *own]]
        rows += published_row(study, f"shrestha_{key}", method, [method, "published"], style)
    caption = f"{caption} {_RULE} {comparability(study)} {SEEDS}"
    return Table(
        f"shrestha_table_{key}", f"Their Table {key.upper()}: {title}", caption, ["Method", "Seeds", *columns], rows
    )


def _table_1(study: Study) -> Table:
    splits = "train", study.test
    cells = {
        method: [
            *(score(study, _rows(study, method), split, "all") for split in splits),
            *(retrained_score(study, partial(_rows, method=method), split, "all") for split in ("train", OOD_TEST)),
        ]
        for method in study.methods
    }
    caption = "All questions. Retrained is the linked study, whose test split is in-domain."
    return _table(
        study, "1", "training and test accuracy", caption, [*splits, "Retrained train", "Retrained test"], cells
    )


def _table_2(study: Study) -> Table:
    families = [list(cue_variants(study, label).values()) for label in _named(study, "hint", "scr")]
    pairs = [
        pair
        for family in dict.fromkeys(tuple(family) for family in families if len(family) > 1)
        for pair in [*((label, study.baseline) for label in family if study.baseline), *combinations(family, 2)]
    ]
    found = [
        compare(study.split, study.objective, _rows(study, one), _rows(study, other)) or Missing("no finished trial")
        for one, other in pairs
    ]
    rows: list[list[Cell]] = []
    for (one, other), cells in zip(pairs, comparison_cells(found), strict=True):
        name = f"{one} against {other}"
        rows += [[name, *cells], *published_row(study, "shrestha_2", name, [name, "published", "", "", ""], ".1f")]
    caption = f"On {study.tested()}. {_RULE} {comparability(study)} {COMPARISON_METHOD}"
    return Table(
        "shrestha_table_2", "Their Table 2: do the variants differ?", caption, ["Pair", *COMPARISON_COLUMNS], rows
    )


def _table_a3(study: Study) -> Table:
    def correlation(within: Study | None, method: str) -> Cell:
        if within is None:
            return Missing(NO_RETRAINING)
        measured = grounding(within, method, _rule(within, method))
        # As in the paper, methods without cues of their own are held to HINT's.
        usual = measured[measured["cue_set"] == "attention"]
        return mean((usual if len(usual) else measured).groupby("seed")["spearman"].mean(), NOT_PROBED, ".3f")

    cells = {method: [correlation(study, method), correlation(study.retrained, method)] for method in study.methods}
    caption = "Spearman's correlation of sensitivity with the relevant cues, on the test questions that have cues."
    return _table(study, "a3", "rank correlation with the cues", caption, [study.test, "Retrained test"], cells, ".4f")


def _table_a4(study: Study) -> Table:
    cells = {
        method: [score(study, _rows(study, method), study.test, kind) for kind in USUAL_TYPES]
        for method in study.methods
    }
    return _table(
        study,
        "a4",
        "accuracy by answer type",
        f"On {study.test}.",
        [f"{study.test} {kind}" for kind in USUAL_TYPES],
        cells,
    )


def _figure_2(study: Study) -> Block:
    linked = study.retrained or study
    relevant = [
        label
        for label in _named(linked, "hint", "scr")
        if linked.manifest.methods[label].settings["cues"] == "relevant"
    ]
    trials = linked.picked("published")
    table = linked.table[linked.table["trial"].isin(trials.loc[trials["method"].isin(relevant), "trial"])]
    split = linked.tested("all") if study.retrained else "id_test_all"
    where = "the retrained study's test split" if study.retrained else f"id_test, since {NO_RETRAINING}"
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
    measured = [grounding(study, label, _rule(study, label)) for label in labels or study.methods]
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
        label for label in _named(study, "zero_out") if study.manifest.methods[label].settings["subset"] == "fixed"
    ]
    picks = study.picked("published").dropna(subset=study.tested("all"))
    picks = picks[picks["method"].isin(fixed)]
    shares = [100 * study.manifest.methods[label].settings["fraction"] for label in picks["method"]]
    table = picks.assign(share=shares, method=fixed[0] if fixed else "")
    figure = Figure(
        "shrestha_figure_a6",
        "Their Figure A6: the zero-out loss on more and more of the training set",
        "The rule published, averaged over seeds. A flat line means that the effect does not depend on the amount of "
        "data.",
        lambda: lines(
            table, palette(study), ("share", "Share of train (%)"), (study.tested("all"), "OOD accuracy"), x_scale="log"
        ),
    )
    return figure_of(table, "no zero_out rung has finished", figure)
