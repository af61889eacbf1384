"""Whether the gains are real: the checks, Teney et al.'s three issues and Shrestha et al.'s analyses."""

from collections.abc import Sequence

import pandas as pd

from study.audit.answers import histogram
from study.audit.charts.basic import grouped_bars, lines
from study.audit.checks import Check, Claim
from study.audit.comparison import Comparison, by_seed, probes
from study.audit.document import (
    IMAGES,
    SEEDS,
    Block,
    Cell,
    Figure,
    Missing,
    Note,
    Table,
    figure_of,
    mean,
    number,
    p_value,
    seeds,
)
from study.audit.fronts import ladders
from study.audit.report.picks import score
from study.audit.statistics import holm
from study.audit.study import Study

COMPARISON_COLUMNS = ["Seeds", "Difference", "p, by seeds", "Difference, by images", "Welch p", "Overlap %"]
COMPARISON_METHOD = (
    "Welch p is Shrestha et al.'s test on 5,000 subsets of the questions, which ignores variation between seeds; "
    "beside it stands a paired t-test over seeds, with Holm's correction. Overlap is the share of questions that both "
    f"get right or both get wrong. {SEEDS} {IMAGES}"
)
NOT_PROBED = "not probed, or no test question has a cue"


def blocks(study: Study, claims: Sequence[Claim], checks: Sequence[Check]) -> list[Block]:
    if not claims:
        return [Note("The study has no trained method besides the baseline.")]
    return [
        gain_table(study, claims),
        check_table(claims[0].rule, checks),
        strength_figure(study, study.methods),
        issue_table(study, claims, checks),
        grounding_table(study, claims[0].rule, study.methods),
    ]


def comparison_cells(comparisons: Sequence[Comparison | Missing]) -> list[list[Cell]]:
    adjusted = holm([found.seeds.p if isinstance(found, Comparison) and found.seeds else None for found in comparisons])
    return [
        [seeds(0), *[found] * 5]
        if isinstance(found, Missing)
        else [
            seeds(len(found.seeds.points) if found.seeds else 0),
            number(found.seeds, "no scored questions", "+.2f"),
            p_value(p, "a test over seeds needs at least two"),
            number(found.images, "no scored questions", "+.2f"),
            p_value(found.welch_p, "too few questions"),
            number(found.overlap, "no scored questions", ".1f"),
        ]
        for found, p in zip(comparisons, adjusted, strict=True)
    ]


def gain_table(study: Study, claims: Sequence[Claim]) -> Table:
    cells = comparison_cells([claim.comparison or Missing(claim.why_not) for claim in claims])
    others = [kind for kind in study.headline_types if kind != study.objective]
    rows = [
        [
            claim.method,
            *own[:2],
            *(
                mean(claim.picks[f"ood_test_{kind}"] - claim.reference[f"ood_test_{kind}"], claim.why_not, "+.2f")
                for kind in others
            ),
            *own[2:],
        ]
        for claim, own in zip(claims, cells, strict=True)
    ]
    against = f"{study.baseline}'s honest pick" if study.baseline else "its own zero rung"
    return Table(
        "gains",
        "The gains that are checked",
        f"Each method's {claims[0].rule} pick less {against}, on ood_test_{study.objective}. {COMPARISON_METHOD}",
        ["Method", *COMPARISON_COLUMNS[:2], *(f"Difference on {kind}" for kind in others), *COMPARISON_COLUMNS[2:]],
        rows,
    )


def check_table(rule: str, checks: Sequence[Check]) -> Table:
    return Table(
        "checks",
        "Checks",
        f"On the {rule} picks and ood_test, as means over the seeds of the table of gains, without intervals. "
        "The verdict is 'no gain' where the interval over images does not lie above zero.",
        ["Method", "Check", "Verdict", "Finding"],
        [[check.method, check.check.replace("_", " "), check.verdict, check.sentence] for check in checks],
        prose=True,
    )


def ladder_scores(study: Study, kinds: Sequence[str], splits: dict[str, str]) -> pd.DataFrame:
    """A long table of each rung's final scores; `splits` gives the name that each split is shown by."""
    table = pd.concat([ladders(study, kind).assign(questions=kind) for kind in kinds]).rename(columns=splits)
    return table.melt(["method", "strength", "questions"], list(splits.values()), "split", "score")


def strength_figure(study: Study, methods: Sequence[str]) -> Block:
    table = ladder_scores(study, study.answer_types, {"ood_test": "ood_test", "id_test": "id_test"})
    table = table[table["method"].isin(methods)]
    figure = Figure(
        "strength",
        "Accuracy against strength",
        "Each rung's final epoch, averaged over seeds, with a panel for each answer type. A real gain lifts the solid "
        "OOD line on other questions too. Lines that merely cross on yes/no show a model that swaps its answers.",
        lambda: lines(
            table, study.palette, ("strength", "Strength"), ("score", "Accuracy"), "split", "questions", "symlog"
        ),
    )
    return figure_of(table, "no ladder has a finished rung", figure)


def issue_table(study: Study, claims: Sequence[Claim], checks: Sequence[Check]) -> Table:
    found = {(check.method, check.check): check for check in checks}

    def figure(method: str, name: str, key: str, style: str) -> Cell:
        check = found[method, name]
        return number(check.figures.get(key), check.sentence.removeprefix("Not made: ").rstrip("."), style)

    rows: list[list[Cell]] = [
        [
            claim.method,
            seeds(len(claim.picks)),
            "yes" if claim.facts.relies_on_split else "no",
            figure(claim.method, "inverted_priors", "negative", ".0f"),
            mean(study.gaps.loc[study.gaps["method"] == claim.method, "gap"], claim.why_not, "+.2f"),
            figure(claim.method, "retraining", "price", "+.2f"),
            figure(claim.method, "retraining", "retrained_price", "+.2f"),
        ]
        for claim in claims
    ]
    return Table(
        "three_issues",
        "Teney et al.'s three issues",
        "1: whether the method builds on how the split was made, "
        "and the share of ood_test in question types where its "
        f"{claims[0].rule} pick answers against the training frequencies. 2: the selection gap. 3: the in-domain price "
        f"of the rung nearest that pick, on id_test and after retraining on an unshifted split. {SEEDS}",
        ["Method", "Seeds", "1. Relies on the split", "1. Inverted %", "2. Gap", "3. Price", "3. Price, retrained"],
        rows,
    )


def grounding(study: Study, method: str, rule: str) -> pd.DataFrame:
    """`cpig` and `spearman` by seed and cue set: the method's own or, if it uses none, each."""
    own = study.manifest.methods[method].cue_set
    rows = [
        (method, seed, name, found.cpig, found.spearman)
        for seed, probe in probes(study, by_seed(study.picked(rule, method))).items()
        for name, found in probe.grounding.items()
        if own in (None, name)
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "cue_set", "cpig", "spearman"]).astype(
        {"cpig": float, "spearman": float}
    )


def grounding_table(study: Study, rule: str, methods: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for method in (label for label in methods if study.manifest.methods[label].trains):
        own_rule = "in_domain" if method == study.baseline else rule
        picks, measured = study.picked(own_rule, method), grounding(study, method, own_rule)
        accuracy = [
            score(study, picks, split, study.objective, study.why_no_pick(method, own_rule))
            for split in ("train", "ood_test")
        ]
        why_not = NOT_PROBED if study.manifest.data.cue_sets else "the data set has no cues"
        for name, own in list(measured.groupby("cue_set")) or [("", measured)]:
            cells = [mean(own["cpig"], why_not, ".1f"), mean(own["spearman"], why_not, ".3f")]
            rows.append([method, own_rule, seeds(len(picks)), *accuracy, name, *cells])
    return Table(
        "grounding",
        "Training accuracy and grounding",
        "CPIG is the percentage of correct ood_test answers whose most sensitive region is not among the three that "
        "the cues rank highest; lower is better. Spearman is the rank correlation of sensitivity with the cues. Both "
        f"are taken at the nearest epoch whose weights were kept. {SEEDS}",
        [
            "Method",
            "Rule",
            "Seeds",
            f"train {study.objective}",
            f"ood_test {study.objective}",
            "Cue set",
            "CPIG",
            "Spearman",
        ],
        rows,
    )


def histogram_figure(study: Study, question_type: str, picks: dict[str, pd.DataFrame]) -> Figure:
    return Figure(
        "answers",
        "Training, test and predicted answers",
        "The commonest answers to this type of question, over all seeds. "
        "A pick that echoes train has learned the prior. "
        "One that jumps to the test set's answers without better accuracy on other questions has merely inverted it.",
        lambda: grouped_bars(histogram(study, question_type, picks), "answer", "source", "share", "% of questions"),
    )


def retraining_figure(study: Study, key: str, title: str, methods: Sequence[str], kinds: list[str]) -> Block:
    parts = [ladder_scores(study, kinds, {"ood_test": "OOD", "id_test": "in-domain"}).assign(data="shifted")]
    if study.retrained:
        parts.append(ladder_scores(study.retrained, kinds, {"ood_test": "in-domain"}).assign(data="retrained"))
    table = pd.concat(parts).sort_values("questions", key=lambda column: column.map(kinds.index), kind="stable")
    table = table[table["method"].isin(methods)]
    table = table.assign(panel=table["questions"].astype("str") + ", " + table["data"].astype("str"))
    figure = Figure(
        key,
        title,
        "Final epochs, averaged over seeds. On the shifted split, "
        "a falling in-domain line is the price of the OOD one. "
        "The retrained panels, where the study has retrain_on, show the same rungs on an unshifted split: "
        "a flat line there hides that price.",
        lambda: lines(table, study.palette, ("strength", "Strength"), ("score", "Accuracy"), "split", "panel"),
    )
    return figure_of(table, "no ladder has a finished rung", figure)
