"""Optuna's side of a study: all on val, so it can be looked at while staying blind."""

import pandas as pd

from study.audit.importance import importance, trials_needed
from study.audit.study import Study
from study.report.charts.basic import grouped_bars
from study.report.charts.trials import history
from study.report.document import Block, Cell, Figure, Note, Table, figure_of, number
from study.report.sections.checkpoints import settings


def _trials(study: Study, method: str) -> pd.DataFrame:
    """In order of seed and number, with the best val `score` of the epochs that each has finished."""
    rows = [
        (own.trial, own.seed, own.number, own.origin, own.state, settings(own.params))
        for own in study.trials.values()
        if own.method == method
    ]
    table = pd.DataFrame(rows, columns=["trial", "seed", "number", "origin", "state", "params"])
    scores = study.table.groupby("trial")[f"val_{study.objective}"].max()
    return table.assign(score=table["trial"].map(scores).astype(float)).sort_values(
        ["seed", "number"]
    )


def best_first(study: Study, method: str) -> list[str]:
    """The method's trials that have finished an epoch."""
    return list(
        _trials(study, method).dropna(subset="score").sort_values("score", ascending=False)["trial"]
    )


def history_figure(study: Study, method: str) -> Block:
    table = _trials(study, method)
    table["best"] = table.groupby("seed")["score"].cummax().groupby(table["seed"]).ffill()
    seen = (
        "" if study.manifest.imported else ", rungs first, which is all that the search ever sees"
    )
    figure = Figure(
        "history",
        "The trials in order" if study.manifest.imported else "Optuna's history",
        f"Each trial's best val score{seen}; one without a finished epoch stands on the axis. The line is the best so "
        "far: if it still climbs at the right, a larger budget may help.",
        lambda: history(table, f"val_{study.objective}"),
    )
    return figure_of(table, "no trial of this method has started", figure)


def trial_table(study: Study, method: str) -> Table:
    rows: list[list[Cell]] = [
        [
            row.trial,
            str(row.seed),
            str(row.number),
            row.origin,
            row.state,
            number(row.score, "no epoch"),
            row.params,
        ]
        for row in _trials(study, method).itertuples()
    ]
    heads = [
        "Trial",
        "Seed",
        "Number",
        "Origin",
        "State",
        f"Best val {study.objective}",
        "Parameters",
    ]
    return Table(
        "trials",
        "Every trial",
        "A trial's number is its place in the chart.",
        heads,
        rows,
        prose=True,
    )


def importance_figure(study: Study, method: str) -> Block:
    searched = [
        trial
        for trial in study.trials.values()
        if trial.method == method
        and trial.origin in ("search", "import")
        and trial.state == "complete"
    ]
    params = pd.DataFrame([trial.params for trial in searched], [trial.trial for trial in searched])
    params = params.dropna(axis=1).loc[:, lambda own: own.astype("str").nunique() > 1]
    if len(params) < (needed := trials_needed(params.shape[1])) or params.empty:
        return Note(
            f"Parameter importance needs {needed} complete search trials whose parameters differ; "
            f"there are {len(searched)}."
        )
    best = study.table.groupby("trial").agg(
        score=(f"val_{study.objective}", "max"), seed=("seed", "first")
    )
    table = importance(params, *(best.loc[params.index, name] for name in ("score", "seed")))
    clear = table.loc[table["p"] < 0.05, "parameter"]
    if clear.empty:
        return Note(
            f"Parameter importance: in {len(params)} search trials, no parameter's effect is beyond chance."
        )
    return Figure(
        "importance",
        "Parameter importance",
        f"The share of the variance of val, over {len(params)} search trials and within seeds, that only this "
        f"parameter explains. Beyond chance, by F-tests with Holm's correction: {', '.join(clear)}.",
        lambda: grouped_bars(table, "parameter", None, "share", "Share of the variance of val"),
    )


def failure_table(study: Study) -> Block:
    rows = [list(failure) for failure in study.progress.failures.items()]
    caption = "The same `goodhart run` command tries them again, from their last finished epoch."
    return (
        Table("failures", "Failed trials", caption, ["Trial", "Reason"], rows, prose=True)
        if rows
        else Note("No trial has failed.")
    )
