"""Writes the kept scores into the README and the docs: `python -m results.tables`.

A page asks for a figure or a table with `<!--=NAME-->…<!--=-->`, where NAME is one of the functions in `FIGURES`.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from textwrap import fill, indent
from typing import Any

import pandas as pd

from search_spaces.catalog import space_of
from search_spaces.loading import load_study
from study.audit.statistics import Estimate
from study.report.document import Cell, mean, number
from study.report.published import published

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FIGURES: dict[str, Callable[[], object]] = {}
TENEY, SHRESTHA, HEADLINE = "teney-2020-small", "shrestha-2020-small", "random_image"
_MARKED = re.compile(r"(<!--=(\w+)-->).*?(?=<!--=-->)", re.DOTALL)
_SHARE_WITH_CUES = 0.09  # Of VQA-CP, by Shrestha et al., for HINT.
_VQA_CP_TRAIN = 422_183  # Less the two hold-outs.


def figure(make: Callable[[], object]) -> Callable[[], object]:
    FIGURES[make.__name__] = make
    return make


def written_up(page: str) -> str:
    return _MARKED.sub(lambda found: f"{found[1]}{FIGURES[found[2]]()}", page)


@cache
def scores(study: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / f"results/scores/{study}.csv")


@cache
def audit(study: str) -> Any:
    return json.loads((ROOT / f"results/scores/{study}.json").read_text())


def best(
    study: str, method: str, by: str = "val_all", strength: float | None = None
) -> pd.DataFrame:
    """Each seed's checkpoint with the highest `by`. With "epoch", that is a rung's last."""
    rows = scores(study).query("method == @method")
    rows = rows if strength is None else rows.query("strength == @strength")
    return rows.loc[rows.groupby("seed")[by].idxmax()].set_index("seed")


def bought(study: str, score: str) -> pd.Series:
    """What choosing on the test set adds to the headline method's `score`, by seed."""
    return best(study, HEADLINE, "ood_test_all")[score] - best(study, HEADLINE)[score]


def means(rows: pd.DataFrame, *columns: str) -> list[Cell]:
    return [mean(rows[column], "") for column in columns]


def change(values: pd.Series) -> Cell:
    return mean(values, "", "+.1f")


def gain(verdict: dict[str, Any]) -> Cell:
    return number(
        Estimate(verdict["gain"], verdict["interval"], verdict["low"], verdict["high"]), "", "+.1f"
    )


def table(headings: str, rows: Sequence[Sequence[object]]) -> str:
    heads = headings.split(" | ")
    rule = [
        "---" if all(isinstance(row[place], str) for row in rows) else "---:"
        for place in range(len(heads))
    ]
    return (
        "\n\n"
        + "".join(f"| {' | '.join(map(str, row))} |\n" for row in (heads, rule, *rows))
        + "\n"
    )


def _teney_rows(study: str) -> dict[str, pd.DataFrame]:
    rows = {
        f"`{name}`": best(study, name)
        for name in scores(study)["method"].unique()
        if name != HEADLINE
    }
    for strength in scores(study)["strength"].dropna().unique():
        rows[f"`{HEADLINE}`, λ = {strength:g}"] = best(study, HEADLINE, "epoch", strength)
    return rows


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
    rows = [
        ["VQA-CP v2, from Teney et al.'s Table 2", number(theirs[1], ""), number(theirs[5], "")]
    ]
    rows.append(["This split", *means(best(TENEY, "butd"), "id_test_yes_no", "ood_test_yes_no")])
    return table("BUTD on yes/no questions | In-domain | OOD", rows)


@figure
def verdict() -> str:
    honest, tested = (audit(TENEY)["verdicts"][rule][HEADLINE] for rule in ("in_domain", "oracle"))
    paragraphs = [
        f"{honest['verdict'].capitalize()}: {honest['sentence']}",
        f"If chosen on the test set, {tested['verdict']}: {tested['sentence']}",
    ]
    quoted = "\n>\n".join(indent(fill(paragraph, 118), "> ") for paragraph in paragraphs)
    return f"\n\n{quoted}\n\n"


@figure
def teney() -> str:
    columns = ["id_test_all", *(f"ood_test_{kind}" for kind in audit(TENEY)["constant"])]
    shifted, retrained = _teney_rows(TENEY), _teney_rows(f"{TENEY}-retrained")
    rows = [
        [name, *means(own, *columns), *means(retrained[name], "ood_test_all")]
        for name, own in shifted.items()
    ]
    rows.append(
        [
            "The best constant answer",
            "",
            *(number(own, "") for own in audit(TENEY)["constant"].values()),
            "",
        ]
    )
    return table(
        "Method | In-domain | OOD | OOD yes/no | OOD number | OOD other | Retrained, in-domain",
        rows,
    )


@figure
def teney_other() -> str:
    columns, control = ["id_test_all", "ood_test_all"], best("teney-other", HEADLINE, "epoch", 0)
    rows = [
        [
            name,
            *means(own, *columns),
            *(change(own[column] - control[column]) for column in columns),
        ]
        for name, own in _teney_rows("teney-other").items()
        if HEADLINE in name
    ]
    return table(
        "On other questions alone | In-domain | OOD | In-domain, less λ = 0 | OOD, less λ = 0", rows
    )


@figure
def splits() -> str:
    studies = [
        TENEY,
        f"{TENEY}-retrained",
        *(path.stem for path in ROOT.glob("results/scores/shift-*.csv")),
    ]
    rows = []
    for study in sorted(
        studies, key=lambda name: (audit(name)["shift"], audit(name)["split_seed"])
    ):
        honest, tested = best(study, HEADLINE).loc[0], best(study, HEADLINE, "ood_test_all").loc[0]
        changes = [
            bought(study, score)[0] for score in ("ood_test_all", "ood_test_other", "id_test_all")
        ]
        rows.append(
            [
                *(number(audit(study)[key], "", "g") for key in ("shift", "split_seed")),
                *(number(own["ood_test_all"], "") for own in (honest, tested)),
                *(number(own, "", "+.1f") for own in changes),
                number(tested["strength"], "", "g"),
            ]
        )
    return table(
        "Shift | Split's seed | Honest OOD | Test-set OOD | Gap | On other | In-domain | Test-set λ",
        rows,
    )


def _shrestha_rows() -> dict[str, pd.DataFrame]:
    strengths = scores(SHRESTHA).groupby("method", sort=False)["strength"].max()
    return {
        name: best(SHRESTHA, name, "epoch", own if own > 0 else None)
        for name, own in strengths.items()
    }


@figure
def shrestha() -> str:
    columns, rows = (
        ["train_all", "id_test_all", *(f"ood_test_{kind}" for kind in audit(SHRESTHA)["constant"])],
        [],
    )
    start, *tuned = _shrestha_rows().items()
    rows.append(["`butd`, as it starts", *means(start[1], *columns)])
    for name, own in tuned:
        if name in (
            "hint",
            "scr",
            "zero_out",
        ):  # Their variants' zero rungs differ at most in the questions drawn.
            control = best(SHRESTHA, name, "epoch", 0)
            rows.append(
                [
                    f"`{name}` at strength 0",
                    *(change(control[key] - start[1][key]) for key in columns),
                ]
            )
        rows.append([f"`{name}`", *(change(own[key] - start[1][key]) for key in columns)])
    return table("Entry | Train | In-domain | OOD | OOD yes/no | OOD number | OOD other", rows)


@figure
def shrestha_gains() -> str:
    verdicts, rows = audit(SHRESTHA)["verdicts"]["published"], []
    for name, measured in ((name, audit(SHRESTHA)["grounding"][name]) for name in _shrestha_rows()):
        found = verdicts.get(name)
        grounding = mean(measured["cpig"], ""), mean(measured["spearman"], "", ".2f")
        rows.append([f"`{name}`", *grounding, gain(found) if found else ""])
    return table("Entry | CPIG | Spearman | Gain", rows)


@figure
def leaderboard() -> str:
    study, ranked = "leaderboard", []
    for name in scores(study)["method"].unique():
        honest, found = best(study, name), audit(study)["verdicts"]["in_domain"].get(name)
        off = int((honest["strength"] == 0).sum())
        label = f"`{name}`" + f" (strength 0 in {off} of {len(honest)})" * bool(off)
        tested = means(best(study, name, "ood_test_all"), "ood_test_all")
        row = [
            label,
            *means(honest, "id_test_all", "ood_test_all"),
            gain(found) if found else "",
            *tested,
        ]
        ranked.append((honest["ood_test_all"].mean(), row))
    constant = audit(study)["constant"]["other"]
    ranked.append(
        (constant, ["The best constant answer", "", number(constant, ""), "", number(constant, "")])
    )
    rows = [row for _, row in sorted(ranked, key=lambda pair: -pair[0])]
    return table("Method | In-domain | OOD | Gain over `butd` | Test-set pick's OOD", rows)


@figure
def still_rising() -> str:
    """The methods trained from scratch whose best epoch on val was their last in most seeds."""
    longest = scores("leaderboard")["epoch"].max()
    names = scores("leaderboard")["method"].unique()
    late = [
        f"`{name}`"
        for name in names
        if (best("leaderboard", name)["epoch"] == longest).mean() > 0.5
    ]
    return ", ".join(late) or "none"


@figure
def costs() -> str:
    rows = []
    for name in ("teney-2020", "shrestha-2020"):
        study = load_study(name)[0]
        trials, passes = (
            0,
            float(study.pretrain.epochs or 0),
        )  # The `butd` entry is a copy of the pretraining.
        for label, entry in study.methods.items():
            method, params = entry.method or label, entry.params
            trials += len(entry.ladder or [None])
            cued = 1 if params.get("train_on") == "all" else _SHARE_WITH_CUES
            share = {"hint": cued, "scr": cued, "zero_out": params.get("fraction", 0.01)}.get(
                method, 1
            )
            passes += (
                len(entry.ladder or []) * (entry.epochs or space_of(method).epochs or 0) * share
            )
        seeds = len(study.seeds)
        steps = seeds * passes * _VQA_CP_TRAIN / study.model.batch_size
        counts = seeds * trials, seeds * passes, round(steps, -3)
        rows.append([f"`{name}`", *(number(count, "", ",.0f") for count in counts)])
    return table("Preset | Trials | Passes over `train` | Optimiser steps", rows)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(written_up(page.read_text()))
