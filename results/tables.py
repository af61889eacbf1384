"""Writes the kept scores into the README and the docs: `python -m results.tables`.

A page asks for a figure or a table with `<!--=NAME-->…<!--=-->`, where NAME is one of the functions
in `FIGURES`.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from textwrap import fill, indent
from typing import Any

import pandas as pd

from goodhart.vqa.report.published import published
from search_spaces.catalog import space_of
from search_spaces.schema import VqaStudyFile, load_study
from study.audit.rules import HONEST, TEST_SET
from study.audit.statistics import Estimate
from study.report.document import Cell, mean, number
from study.report.formats.markdown import pipe_table
from study.settings.schema import Entry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURES: dict[str, Callable[[], object]] = {}

# The names of the kept studies.
TENEY = "teney-2020-small"
TENEY_RETRAINED = f"{TENEY}-retrained"
TENEY_OTHER = "teney-other"
SHRESTHA = "shrestha-2020-small"
LEADERBOARD = "leaderboard"
COLORED_MNIST = "colored-mnist"

HEADLINE = "random_image"  # The method whose gap the README quotes.

_MARKED = re.compile(r"(?P<opening><!--=(?P<name>\w+)-->).*?(?=<!--=-->)", re.DOTALL)
_CONSTANT = "The best constant answer"
_BY_TYPE = ["OOD", "OOD yes/no", "OOD number", "OOD other"]
_SHARE_WITH_CUES = 0.09  # Of VQA-CP, by Shrestha et al., for HINT.
_VQA_CP_TRAIN = 422_183  # Less the two hold-outs.


def figure(make: Callable[[], object]) -> Callable[[], object]:
    """List the decorated function in `FIGURES`, under its own name."""
    FIGURES[make.__name__] = make
    return make


def written_up(page: str) -> str:
    """Return a page with every figure that it asks for filled in."""

    def filled_in(marked: re.Match[str]) -> str:
        make = FIGURES[marked["name"]]
        return f"{marked['opening']}{make()}"

    return _MARKED.sub(filled_in, page)


# Reading the kept studies.


@cache
def scores(study: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / f"results/scores/{study}.csv")


@cache
def audit(study: str) -> Any:
    return json.loads((ROOT / f"results/scores/{study}.json").read_text())


def methods_of(study: str) -> list[str]:
    return list(scores(study)["method"].unique())


def best(
    study: str, method: str, by: str = "val_all", strength: float | None = None
) -> pd.DataFrame:
    """Return each seed's checkpoint with the highest `by`. With "epoch", that is a rung's last."""
    rows = scores(study)
    rows = rows[rows["method"] == method]
    if strength is not None:
        rows = rows[rows["strength"] == strength]
    return rows.loc[rows.groupby("seed")[by].idxmax()].set_index("seed")


def bought(study: str, score: str) -> pd.Series:
    """Return what choosing on the test set adds to the headline method's `score`, by seed."""
    return best(study, HEADLINE, "ood_test_all")[score] - best(study, HEADLINE)[score]


def _ood_scores(study: str) -> list[str]:
    """Return the names of the test scores on all questions and on each answer type."""
    return [f"ood_test_{answer_type}" for answer_type in audit(study)["constant"]]


# Cells and tables.


def means(rows: pd.DataFrame, *columns: str) -> list[Cell]:
    return [mean(rows[column], "") for column in columns]


def changes(rows: pd.DataFrame, before: pd.DataFrame, *columns: str) -> list[Cell]:
    return [mean(rows[column] - before[column], "", "+.1f") for column in columns]


def gain(verdict: dict[str, Any] | None) -> Cell:
    """Return a verdict's gain with its interval, or an empty cell for a method that has none."""
    if verdict is None:
        return ""
    estimate = Estimate(verdict["gain"], verdict["interval"], verdict["low"], verdict["high"])
    return number(estimate, "", "+.1f")


def table(headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    numeric = []
    for place in range(len(headings)):
        numeric.append(not all(isinstance(row[place], str) for row in rows))
    text_rows = [list(map(str, row)) for row in rows]
    return f"\n\n{pipe_table(headings, text_rows, numeric)}\n\n"


# The figures.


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
    return ", ".join(f"{size:,} in `{split}`" for split, size in audit(TENEY)["questions"].items())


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


def _quoted_verdicts(study: str, method: str) -> str:
    honest = audit(study)["verdicts"][HONEST][method]
    on_test_set = audit(study)["verdicts"][TEST_SET][method]
    paragraphs = [
        f"{honest['verdict'].capitalize()}: {honest['sentence']}",
        f"If chosen on the test set, {on_test_set['verdict']}: {on_test_set['sentence']}",
    ]
    quoted = "\n>\n".join(indent(fill(paragraph, 118), "> ") for paragraph in paragraphs)
    return f"\n\n{quoted}\n\n"


@figure
def verdict() -> str:
    return _quoted_verdicts(TENEY, HEADLINE)


@figure
def colored_mnist() -> str:
    rows: list[list[Cell]] = []
    for method, strength, in_the_paper in (("erm", None, 17.1), ("irm", 91_257, 66.9)):
        last = best(COLORED_MNIST, method, "epoch", strength)
        honest = best(COLORED_MNIST, method)["ood_test_all"]
        on_test_set = best(COLORED_MNIST, method, "ood_test_all")["ood_test_all"]
        picks = [mean(values, "") for values in (honest, on_test_set, on_test_set - honest)]
        rows.append(
            [method.upper(), number(in_the_paper, ""), *means(last, "ood_test_all"), *picks]
        )
    headings = ["In the paper", "At the last step", "Honest pick", "Test-set pick", "Selection gap"]
    return table(["Test accuracy", *headings], rows)


@figure
def colored_mnist_verdicts() -> str:
    return _quoted_verdicts(COLORED_MNIST, "irm")


def _teney_picks(study: str) -> dict[str, pd.DataFrame]:
    """Return, by label, the other methods' honest picks and the headline method's final rungs."""
    picks = {f"`{name}`": best(study, name) for name in methods_of(study) if name != HEADLINE}
    for strength in scores(study)["strength"].dropna().unique():
        picks[f"`{HEADLINE}`, λ = {strength:g}"] = best(study, HEADLINE, "epoch", strength)
    return picks


@figure
def teney() -> str:
    retrained = _teney_picks(TENEY_RETRAINED)
    rows: list[list[Cell]] = []
    for label, picks in _teney_picks(TENEY).items():
        on_shifted = means(picks, "id_test_all", *_ood_scores(TENEY))
        rows.append([label, *on_shifted, *means(retrained[label], "ood_test_all")])
    constants = [number(score, "") for score in audit(TENEY)["constant"].values()]
    rows.append([_CONSTANT, "", *constants, ""])
    return table(["Method", "In-domain", *_BY_TYPE, "Retrained, in-domain"], rows)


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
    further = [path.stem for path in ROOT.glob("results/scores/shift-*.csv")]
    studies = [TENEY, TENEY_RETRAINED, *further]
    studies.sort(key=lambda study: (audit(study)["shift"], audit(study)["split_seed"]))

    rows = []
    for study in studies:
        # Every split was run with training seed 0.
        honest = best(study, HEADLINE).loc[0]
        on_test_set = best(study, HEADLINE, "ood_test_all").loc[0]
        rows.append(
            [
                number(audit(study)["shift"], "", "g"),
                number(audit(study)["split_seed"], "", "g"),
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


def _shrestha_picks() -> dict[str, pd.DataFrame]:
    """Return the final epoch of each method's strongest rung."""
    strongest = scores(SHRESTHA).groupby("method", sort=False)["strength"].max()
    picks = {}
    for method, strength in strongest.items():
        picks[method] = best(SHRESTHA, method, "epoch", strength if strength > 0 else None)
    return picks


@figure
def shrestha() -> str:
    columns = ["train_all", "id_test_all", *_ood_scores(SHRESTHA)]
    tuned = _shrestha_picks()
    start = tuned.pop("butd")
    rows: list[list[Cell]] = [["`butd`, as it starts", *means(start, *columns)]]
    for method, picks in tuned.items():
        # Their variants' zero rungs differ from these at most in the questions drawn.
        if method in ("hint", "scr", "zero_out"):
            zero_rung = best(SHRESTHA, method, "epoch", strength=0)
            rows.append([f"`{method}` at strength 0", *changes(zero_rung, start, *columns)])
        rows.append([f"`{method}`", *changes(picks, start, *columns)])
    return table(["Entry", "Train", "In-domain", *_BY_TYPE], rows)


@figure
def shrestha_gains() -> str:
    verdicts = audit(SHRESTHA)["verdicts"]["published"]
    rows = []
    for method in methods_of(SHRESTHA):
        measured = audit(SHRESTHA)["grounding"][method]
        cpig = mean(measured["cpig"], "")
        spearman = mean(measured["spearman"], "", ".2f")
        rows.append([f"`{method}`", cpig, spearman, gain(verdicts.get(method))])
    return table(["Entry", "CPIG", "Spearman", "Gain"], rows)


@figure
def leaderboard() -> str:
    verdicts = audit(LEADERBOARD)["verdicts"][HONEST]
    ranked: list[tuple[float, list[Cell]]] = []
    for method in methods_of(LEADERBOARD):
        honest = best(LEADERBOARD, method)
        label = f"`{method}`"
        switched_off = (honest["strength"] == 0).sum()
        if switched_off:
            label += f" (strength 0 in {switched_off} of {len(honest)})"
        row = [
            label,
            *means(honest, "id_test_all", "ood_test_all"),
            gain(verdicts.get(method)),
            *means(best(LEADERBOARD, method, "ood_test_all"), "ood_test_all"),
        ]
        ranked.append((honest["ood_test_all"].mean(), row))

    constant = audit(LEADERBOARD)["constant"]["other"]
    ranked.append((constant, [_CONSTANT, "", number(constant, ""), "", number(constant, "")]))
    ranked.sort(key=lambda score_and_row: -score_and_row[0])
    headings = ["Method", "In-domain", "OOD", "Gain over `butd`", "Test-set pick's OOD"]
    return table(headings, [row for _, row in ranked])


@figure
def still_rising() -> str:
    """List the methods trained from scratch whose best val epoch was their last in most seeds."""
    last_epoch = scores(LEADERBOARD)["epoch"].max()
    rising = []
    for method in methods_of(LEADERBOARD):
        is_last = best(LEADERBOARD, method)["epoch"] == last_epoch
        if is_last.mean() > 0.5:
            rising.append(f"`{method}`")
    return ", ".join(rising) or "none"


@figure
def costs() -> str:
    rows = []
    for preset in ("teney-2020", "shrestha-2020"):
        study, _ = load_study(preset)
        seeds = len(study.seeds)
        trials = seeds * sum(len(entry.ladder or []) or 1 for entry in study.methods.values())
        passes = seeds * _passes_in_a_seed(study)
        steps = round(passes * _VQA_CP_TRAIN / study.model.batch_size, -3)
        rows.append(
            [f"`{preset}`", *(number(count, "", ",.0f") for count in (trials, passes, steps))]
        )
    return table(["Preset", "Trials", "Passes over `train`", "Optimiser steps"], rows)


def _passes_in_a_seed(study: VqaStudyFile) -> float:
    """Count the passes over the training set. The `butd` entry is a copy of the pretraining."""
    passes = float(study.pretrain.epochs or 0)
    for label, entry in study.methods.items():
        method = entry.method or label
        epochs = entry.epochs or space_of(method).epochs or 0
        passes += len(entry.ladder or []) * epochs * _share_of_train(method, entry)
    return passes


def _share_of_train(method: str, entry: Entry) -> float:
    """Return the share of the training set that one epoch goes through."""
    if method == "zero_out":
        return float(entry.params.get("fraction", 0.01))
    if method in ("hint", "scr") and entry.params.get("train_on") != "all":
        return _SHARE_WITH_CUES
    return 1


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(written_up(page.read_text()))
