"""Optuna's side of a study: all on val, so it can be looked at while staying blind."""

import pandas as pd

from study.audit.importance import importance, trials_needed
from study.audit.study import Study
from study.report.charts.basic import grouped_bars, lines
from study.report.charts.style import palette
from study.report.document import Block, Figure, Note, Table, figure_of


def history_figure(study: Study, method: str) -> Block:
    rows = [(trial.seed, trial.number + 1, trial.value) for trial in study.trials.values() if trial.method == method]
    table = pd.DataFrame(rows, columns=["seed", "trial", "each trial"]).dropna().astype(float).sort_values("trial")
    table["best so far"] = table.groupby("seed")["each trial"].cummax()
    table = table.melt(["seed", "trial"], ["best so far", "each trial"], "series", "score").assign(method=method)
    table["panel"] = [f"seed {seed:.0f}" for seed in table["seed"]]
    seen = "" if study.manifest.imported else ", rungs first, which is all that the search ever sees"
    figure = Figure(
        "history",
        "The trials in order" if study.manifest.imported else "Optuna's history",
        f"Each trial's best val score{seen}. If the best so far still climbs at the right, a larger budget may help.",
        lambda: lines(
            table, palette(study), ("trial", "Trial"), ("score", f"val_{study.objective}"), "series", "panel"
        ),
    )
    return figure_of(table, "no trial of this method has ended", figure)


def importance_figure(study: Study, method: str) -> Block:
    searched = [
        trial
        for trial in study.trials.values()
        if trial.method == method and trial.origin in ("search", "import") and trial.state == "complete"
    ]
    params = pd.DataFrame([trial.params for trial in searched], [trial.trial for trial in searched])
    params = params.dropna(axis=1).loc[:, lambda own: own.astype("str").nunique() > 1]
    if len(params) < (needed := trials_needed(params.shape[1])) or params.empty:
        return Note(
            f"Parameter importance needs {needed} complete search trials whose parameters differ; "
            f"there are {len(searched)}."
        )
    best = study.table.groupby("trial").agg(score=(f"val_{study.objective}", "max"), seed=("seed", "first"))
    table = importance(params, *(best.loc[params.index, name] for name in ("score", "seed")))
    clear = table.loc[table["p"] < 0.05, "parameter"]
    if clear.empty:
        return Note(f"Parameter importance: in {len(params)} search trials, no parameter's effect is beyond chance.")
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


def curve_figure(study: Study, trial: str, answer_type: str) -> Figure:
    names = {f"{split}_{answer_type}": split for split in (study.test, "id_test", "val", "train")}
    rows = study.table[study.table["trial"] == trial].reindex(columns=["method", "epoch", *names]).rename(columns=names)
    table = rows.melt(["method", "epoch"], var_name="split", value_name="score").dropna()
    return Figure(
        "curves",
        "Learning curves",
        f"This trial's accuracy on {answer_type} questions after each epoch. The honest pick follows val alone.",
        lambda: lines(table, palette(study), ("epoch", "Epoch"), ("score", "Accuracy"), "split"),
    )
