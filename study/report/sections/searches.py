"""Optuna's side of a study: all on val, so it can be looked at while staying blind."""

import warnings

import pandas as pd

from study.audit.study import Study
from study.report.charts.basic import grouped_bars, lines
from study.report.charts.style import palette
from study.report.document import Block, Figure, Note, Table, figure_of

_LEAST_TRIALS = 4


def history_figure(study: Study, method: str) -> Block:
    rows = [(trial.seed, trial.number + 1, trial.value) for trial in study.trials.values() if trial.method == method]
    table = pd.DataFrame(rows, columns=["seed", "trial", "each trial"]).dropna().astype(float).sort_values("trial")
    table["best so far"] = table.groupby("seed")["each trial"].cummax()
    table = table.melt(["seed", "trial"], ["best so far", "each trial"], "series", "score").assign(method=method)
    table["panel"] = [f"seed {seed:.0f}" for seed in table["seed"]]
    figure = Figure(
        "history",
        "Optuna's history",
        "Each trial's best val score, rungs first, which is all that the search ever sees. "
        "If the best so far still climbs at the right, a larger budget may help.",
        lambda: lines(
            table, palette(study), ("trial", "Trial"), ("score", f"val_{study.objective}"), "series", "panel"
        ),
    )
    return figure_of(table, "no trial of this method has ended", figure)


def importance_figure(study: Study, method: str) -> Block:
    import optuna  # Slow to import, and only this figure needs it.

    from study.search.distributions import distributions

    searched = [
        trial
        for trial in study.trials.values()
        if trial.method == method and trial.origin == "search" and trial.state == "complete"
    ]
    if len(searched) < _LEAST_TRIALS or len({trial.value for trial in searched}) < 2:
        return Note(
            f"Parameter importance needs {_LEAST_TRIALS} complete search trials with differing scores; "
            f"there are {len(searched)}."
        )
    space = distributions(study.settings.methods[method].space, study.manifest.methods[method].settings)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pooled = optuna.create_study(direction="maximize")
    for trial in searched:
        params = {name: trial.params[name] for name in space}
        pooled.add_trial(optuna.trial.create_trial(params=params, distributions=space, value=trial.value))
    with warnings.catch_warnings(action="ignore"):
        shares = optuna.importance.get_param_importances(
            pooled, evaluator=optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        )
    table = pd.DataFrame({"parameter": list(shares), "importance": list(shares.values()), "method": method})
    return Figure(
        "importance",
        "Parameter importance",
        f"Optuna's PED-ANOVA on val, over the {len(searched)} search trials of all seeds: a taller bar means that the "
        "best trials crowd into a narrower part of that parameter's range. With few trials it is rough.",
        lambda: grouped_bars(table, "parameter", None, "importance", "Share of importance"),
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
