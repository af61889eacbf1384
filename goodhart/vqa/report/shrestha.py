"""Tables 1, 2, A3 and A4 and Figures 2 and A4 to A6 of Shrestha et al. (2020)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import pandas as pd

from goodhart.vqa.cues import cue_variants
from goodhart.vqa.details import traits_of
from goodhart.vqa.report.grounding import NOT_PROBED, grounding
from goodhart.vqa.report.papers import (
    AS_PUBLISHED,
    FINAL_EPOCH,
    NO_RETRAINING,
    READS_TEST,
    agreement,
    comparability,
    published_cells,
    retrained_score,
)
from study.audit.comparison import Comparison
from study.audit.scale import Style
from study.audit.study import Study
from study.record.splits import OOD_TEST, TRAIN, WHOLE, score_name
from study.report import columns
from study.report.charts.basic import Variable, lines, method_bars
from study.report.charts.style import palette
from study.report.document import (
    SEEDS,
    Block,
    Cell,
    Column,
    Figure,
    Missing,
    Table,
    figure_of,
    mean,
    seeds,
)
from study.report.sections.differences import (
    COMPARISON_COLUMNS,
    comparison_caption,
    comparison_cells,
)
from study.report.sections.picks import score
from vqa_data.accuracy import USUAL_TYPES

_KEPT_WEIGHTS = f"The rule {FINAL_EPOCH} takes the final epoch, whose weights are kept."
_TEST_COLUMN_IN_TABLE_1 = 1  # Where the accuracy on the VQA-CP test set stands in their rows.


def blocks(study: Study) -> list[Block]:
    as_published = {method: _scored_picks(study, method, AS_PUBLISHED) for method in study.methods}
    return [
        _table_1(study),
        *agreement(study, "shrestha_1", _TEST_COLUMN_IN_TABLE_1, as_published),
        _table_2(study),
        _figure_2(study),
        _table_a3(study),
        _table_a4(study),
        _cpig_figure(study, "A4", "hint"),
        _cpig_figure(study, "A5", "scr"),
        _figure_a6(study),
    ]


def _scored_picks(study: Study, method: str, rule: str) -> pd.DataFrame:
    return study.picked(rule, method).dropna(subset=study.tested(WHOLE))


def _entries_of(study: Study, *names: str) -> list[str]:
    """Return the labels of the entries that run one of these methods."""
    return [label for label in study.methods if study.info.methods[label].name in names]


def _setting(study: Study, label: str, name: str) -> object:
    return study.info.methods[label].settings.get(name)


def _method_table(
    study: Study,
    number: str,
    title: str,
    caption: str,
    score_columns: Sequence[Column],
    scores_of: Callable[[str, str], list[Cell]],
    rules: Sequence[str] = (FINAL_EPOCH, AS_PUBLISHED),
    published_style: str = ".1f",
) -> Table:
    """Return a table with a row for each method and rule, and the paper's row under those.

    `scores_of` gives the cells of the `score_columns`, from a method and a rule.
    """
    rows: list[list[Cell]] = []
    for method in study.methods:
        for rule in rules:
            count = seeds(len(_scored_picks(study, method, rule)))
            rows.append([method, rule, count, *scores_of(method, rule)])
        theirs = published_cells(study, f"shrestha_{number}", method, published_style)
        if theirs:
            rows.append([method, "the paper's", "published", *theirs])

    sentences = [caption, _KEPT_WEIGHTS]
    if AS_PUBLISHED in rules:
        sentences.append(READS_TEST)
    sentences += [comparability(study), SEEDS]
    return Table(
        f"shrestha_table_{number}",
        f"Their Table {number.upper()}: {title}",
        " ".join(sentences),
        [columns.METHOD, columns.RULE, columns.SEEDS, *score_columns],
        rows,
    )


def _table_1(study: Study) -> Table:
    def scores_of(method: str, rule: str) -> list[Cell]:
        picks_in = partial(_scored_picks, method=method, rule=rule)
        return [
            score(study, picks_in(study), TRAIN, WHOLE),
            score(study, picks_in(study), study.test, WHOLE),
            retrained_score(study, picks_in, TRAIN, WHOLE),
            retrained_score(study, picks_in, OOD_TEST, WHOLE),
        ]

    score_columns = [
        Column(score_name(TRAIN), TRAIN),
        Column(study.tested(WHOLE), study.test),
        Column(f"retrained_{score_name(TRAIN)}", "Retrained train"),
        Column(f"retrained_{score_name(OOD_TEST)}", "Retrained test"),
    ]
    title = "training and test accuracy"
    caption = "All questions. Retrained is the linked study, whose test split is in-domain."
    return _method_table(study, "1", title, caption, score_columns, scores_of)


def _table_2(study: Study) -> Table:
    pairs = _variant_pairs(study)
    comparisons = [_compare(study, one, other) for one, other in pairs]
    rows: list[list[Cell]] = []
    for (one, other), cells in zip(pairs, comparison_cells(comparisons, study.words), strict=True):
        name = f"{one} against {other}"
        rows.append([name, *cells])
        theirs = published_cells(study, "shrestha_2", name, ".1f")
        if theirs:  # They give only Welch's p and the overlap.
            rows.append([name, "published", "", "", "", *theirs])
    return Table(
        "shrestha_table_2",
        "Their Table 2: do the variants differ?",
        f"On {study.tested()}. {READS_TEST} Differences are cross-fitted where predictions allow. "
        f"{comparability(study)} {comparison_caption(study.words)}",
        [Column("pair", "Pair"), *COMPARISON_COLUMNS],
        rows,
    )


def _variant_pairs(study: Study) -> list[tuple[str, str]]:
    """Pair the variants of HINT and of SCR with the baseline, and then with each other."""
    families = []
    for label in _entries_of(study, "hint", "scr"):
        family = list(cue_variants(study, label).values())
        if len(family) > 1 and family not in families:
            families.append(family)

    pairs: list[tuple[str, str]] = []
    for family in families:
        if study.baseline:
            pairs += [(label, study.baseline) for label in family]
        pairs += combinations(family, 2)
    return pairs


def _compare(study: Study, one: str, other: str) -> Comparison | Missing:
    first = study.comparisons.side(one, AS_PUBLISHED)
    second = study.comparisons.side(other, AS_PUBLISHED)
    gain = study.comparisons.gain_between(first, second)
    if gain is None:
        return Missing("no finished trial")
    return study.comparisons.in_full(first, second, gain)


def _table_a3(study: Study) -> Table:
    def scores_of(method: str, rule: str) -> list[Cell]:
        return [_correlation(study, method, rule), _correlation(study.linked, method, rule)]

    return _method_table(
        study,
        "a3",
        "rank correlation with the cues",
        "Spearman's correlation of sensitivity with the relevant cues, on the test questions that "
        "have cues.",
        [Column("spearman", study.test), Column("retrained_spearman", "Retrained test")],
        scores_of,
        rules=[FINAL_EPOCH],
        published_style=".4f",
    )


def _correlation(study: Study | None, method: str, rule: str) -> Cell:
    if study is None:
        return Missing(NO_RETRAINING)
    measured = grounding(study, method, rule)
    # As in the paper, methods without cues of their own are held to HINT's.
    on_attention = measured[measured["cue_set"] == "attention"]
    if not on_attention.empty:
        measured = on_attention
    return mean(measured.groupby("seed")["spearman"].mean(), NOT_PROBED, Style(".3f", -1, 1))


def _table_a4(study: Study) -> Table:
    def scores_of(method: str, rule: str) -> list[Cell]:
        picks = _scored_picks(study, method, rule)
        return [score(study, picks, study.test, answer_type) for answer_type in USUAL_TYPES]

    score_columns = [columns.score(study, study.test, answer_type) for answer_type in USUAL_TYPES]
    title = "accuracy by answer type"
    return _method_table(study, "a4", title, f"On {study.test}.", score_columns, scores_of)


def _figure_2(study: Study) -> Block:
    if study.linked:
        source = study.linked
        column = source.tested(WHOLE)
        where = "the retrained study's test split"
    else:
        source = study
        column = study.in_domain(WHOLE)
        where = f"id_test, since {NO_RETRAINING}"

    cued = _entries_of(source, "hint", "scr")
    relevant = [label for label in cued if _setting(source, label, "cues") == "relevant"]
    picks = source.picked(FINAL_EPOCH)
    trials = picks.loc[picks["method"].isin(relevant), "trial"]
    table = source.table[source.table["trial"].isin(trials)]

    epoch = Variable("epoch", "Epoch")
    accuracy = Variable(column, "In-domain accuracy")
    figure = Figure(
        "shrestha_figure_2",
        "Their Figure 2: in-domain accuracy while fine-tuning",
        f"On {where}, averaged over seeds. It compares fine-tuning on the questions that have cues "
        "with fine-tuning on all.",
        lambda: lines(table, palette(study), epoch, accuracy),
    )
    return figure_of(table.dropna(subset=column), "no HINT or SCR rung has finished", figure)


def _cpig_figure(study: Study, number: str, family: str) -> Block:
    """Return the figure of CPIG against the cue set that the family's first entry uses."""
    labels = _entries_of(study, "butd", family, "zero_out") or study.methods
    table = pd.concat([grounding(study, label, FINAL_EPOCH) for label in labels])
    cue_sets = [
        traits_of(study.info.methods[label]).cue_set for label in _entries_of(study, family)
    ]
    table = table[table["cue_set"].isin(cue_sets[:1])].dropna(subset="cpig")
    figure = Figure(
        f"shrestha_figure_{number.lower()}",
        f"Their Figure {number}: CPIG against {family.upper()}'s cues",
        "Correct but improperly grounded answers; lower is better. Bars are means, and ticks are "
        f"seeds. {_KEPT_WEIGHTS}",
        lambda: method_bars(table, palette(study), Variable("cpig", "CPIG (%)")),
    )
    return figure_of(table, f"it is {NOT_PROBED}", figure)


def _figure_a6(study: Study) -> Block:
    shares = {}
    for label in _entries_of(study, "zero_out"):
        if _setting(study, label, "subset") == "fixed":
            shares[label] = 100 * study.info.methods[label].settings["fraction"]
    picks = study.picked(AS_PUBLISHED).dropna(subset=study.tested(WHOLE))
    picks = picks[picks["method"].isin(list(shares))]
    # The entries make one line, which takes the name and the colour of the first.
    table = picks.assign(share=picks["method"].map(shares), method=next(iter(shares), ""))

    share = Variable("share", "Share of train (%)")
    accuracy = Variable(study.tested(WHOLE), "OOD accuracy")
    figure = Figure(
        "shrestha_figure_a6",
        "Their Figure A6: the zero-out loss on more and more of the training set",
        "Averaged over seeds. A flat line means that the effect does not depend on the amount of "
        f"data. {READS_TEST}",
        lambda: lines(table, palette(study), share, accuracy, x_scale="log"),
    )
    return figure_of(table, "no zero_out rung has finished", figure)
