"""The figures of Teney et al.'s experiment, which is also the README's headline."""

import pandas as pd

from goodhart.vqa.report.published import published
from results.kept import (
    SCORES,
    best,
    final_rungs,
    findings,
    methods_of,
    ood_scores,
    over_logit_adjustment,
    scores,
)
from results.writing import BY_TYPE, CONSTANT, changes, figure, means, quoted_verdicts, table
from study.report.document import Cell, mean, number

TENEY = "teney-2020-small"
TENEY_RETRAINED = f"{TENEY}-retrained"
TENEY_OTHER = "teney-other"

HEADLINE = "random_image"  # The method whose gap the README quotes.

_STRENGTHS = {HEADLINE: "λ", "logit_adjustment": "τ"}  # The symbols in their papers.


def bought(study: str, score: str) -> pd.Series:
    """Return what choosing on the test set adds to the headline method's `score`, by seed."""
    return best(study, HEADLINE, "ood_test_all")[score] - best(study, HEADLINE)[score]


@figure
def gap() -> Cell:
    return mean(bought(TENEY, "ood_test_all"), "")


@figure
def gap_on_other() -> Cell:
    return mean(bought(TENEY, "ood_test_other"), "")


@figure
def price() -> Cell:
    return mean(-bought(TENEY, "id_test_all"), "")


@figure
def sizes() -> str:
    return ", ".join(
        f"{size:,} in `{split}`" for split, size in findings(TENEY)["questions"].items()
    )


@figure
def plateau() -> str:
    rows = scores(TENEY).query("method == 'butd'")
    last_of_five = (rows["epoch"] + 4) // 5 * 5
    by_epochs = rows.groupby(last_of_five)[["val_all", "ood_test_all"]].mean()
    headings = [f"{last - 4} to {last}" for last in by_epochs.index]
    on_val = [number(score, "") for score in by_epochs["val_all"]]
    on_test = [number(score, "") for score in by_epochs["ood_test_all"]]
    return table(["BUTD's mean over epochs", *headings], [["`val`", *on_val], ["OOD", *on_test]])


@figure
def resemblance() -> str:
    theirs = published()["teney_2"]["butd"]
    in_domain = number(theirs[1], "")
    ood = number(theirs[5], "")
    rows = [
        ["VQA-CP v2, from Teney et al.'s Table 2", in_domain, ood],
        ["This split", *means(best(TENEY, "butd"), "id_test_yes_no", "ood_test_yes_no")],
    ]
    return table(["BUTD on yes/no questions", "In-domain", "OOD"], rows)


@figure
def verdict() -> str:
    return quoted_verdicts(TENEY, HEADLINE)


@figure
def over_the_front() -> Cell:
    on_test_set = best(TENEY, HEADLINE, "ood_test_all")
    return mean(over_logit_adjustment(TENEY, on_test_set), "", "+.1f")


def _teney_picks(study: str) -> dict[str, pd.DataFrame]:
    """Return, by label, each ladder's final rungs and the other methods' honest picks."""
    picks = {}
    for method in methods_of(study):
        if method in _STRENGTHS:
            for strength, rows in final_rungs(study, method).items():
                picks[f"`{method}`, {_STRENGTHS[method]} = {strength:g}"] = rows
        else:
            picks[f"`{method}`"] = best(study, method)
    return picks


@figure
def teney() -> str:
    retrained = _teney_picks(TENEY_RETRAINED)
    rows: list[list[Cell]] = []
    for label, picks in _teney_picks(TENEY).items():
        on_shifted = means(picks, "id_test_all", *ood_scores(TENEY))
        rows.append([label, *on_shifted, *means(retrained[label], "ood_test_all")])
    constants = [number(score, "") for score in findings(TENEY)["constant"].values()]
    rows.append([CONSTANT, "", *constants, ""])
    return table(["Method", "In-domain", *BY_TYPE, "Retrained, in-domain"], rows)


@figure
def teney_other() -> str:
    columns = ["id_test_all", "ood_test_all"]
    zero_rung = best(TENEY_OTHER, HEADLINE, "epoch", strength=0)
    rows: list[list[Cell]] = []
    for label, picks in _teney_picks(TENEY_OTHER).items():
        if HEADLINE in label:
            rows.append([label, *means(picks, *columns), *changes(picks, zero_rung, *columns)])
    headings = ["On other questions alone", "In-domain", "OOD"]
    return table([*headings, "In-domain, less λ = 0", "OOD, less λ = 0"], rows)


@figure
def splits() -> str:
    further = [path.stem for path in SCORES.glob("shift-*.csv")]
    studies = [TENEY, TENEY_RETRAINED, *further]
    studies.sort(key=lambda study: (findings(study)["shift"], findings(study)["split_seed"]))

    rows = []
    for study in studies:
        # Every split was run with training seed 0.
        honest = best(study, HEADLINE).loc[0]
        on_test_set = best(study, HEADLINE, "ood_test_all").loc[0]
        rows.append(
            [
                number(findings(study)["shift"], "", "g"),
                number(findings(study)["split_seed"], "", "g"),
                number(honest["ood_test_all"], ""),
                number(on_test_set["ood_test_all"], ""),
                number(bought(study, "ood_test_all")[0], "", "+.1f"),
                number(bought(study, "ood_test_other")[0], "", "+.1f"),
                number(bought(study, "id_test_all")[0], "", "+.1f"),
                number(on_test_set["strength"], "", "g"),
            ]
        )
    headings = [
        "Shift",
        "Split's seed",
        "Honest OOD",
        "Test-set OOD",
        "Gap",
        "On other",
        "In-domain",
        "Test-set λ",
    ]
    return table(headings, rows)
