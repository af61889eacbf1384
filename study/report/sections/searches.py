"""The search's side of a study. It is all on val, so one can look at it and stay blind."""

import pandas as pd

from study.audit.importance import importance, trials_needed
from study.audit.study import Study
from study.record.splits import VAL
from study.record.trials import TrialFacts
from study.report import columns
from study.report.charts.basic import Variable, grouped_bars
from study.report.charts.trials import history
from study.report.document import Block, Column, Figure, Note, Table, figure_of, number
from study.report.sections.checkpoints import settings_text
from study.report.wording import score_heading

_BEYOND_CHANCE = 0.05


def _trials_of(study: Study, method: str) -> list[TrialFacts]:
    return [trial for trial in study.trials.values() if trial.method == method]


def _best_val_scores(study: Study) -> pd.Series:
    """Return the best val score of each trial that has finished an epoch."""
    merits = study.merit(study.table, study.on_val())
    return study.val_scale.sign * merits.groupby(study.table["trial"]).max()


def _trial_frame(study: Study, method: str) -> pd.DataFrame:
    """Return a method's trials by seed and number, each with its best val `score`."""
    rows = []
    for trial in _trials_of(study, method):
        params = settings_text(trial.params)
        rows.append((trial.trial, trial.seed, trial.number, trial.origin, trial.state, params))
    table = pd.DataFrame(rows, columns=["trial", "seed", "number", "origin", "state", "params"])
    table["score"] = table["trial"].map(_best_val_scores(study)).astype(float)
    return table.sort_values(["seed", "number"])


def best_first(study: Study, method: str) -> list[str]:
    """Return the names of a method's trials that have finished an epoch, the best on val first."""
    scored = _trial_frame(study, method).dropna(subset="score")
    return list(scored.sort_values("score", ascending=study.val_scale.sign < 0)["trial"])


def history_figure(study: Study, method: str) -> Block:
    table = _trial_frame(study, method)
    sign = study.val_scale.sign
    best_so_far = sign * (sign * table["score"]).groupby(table["seed"]).cummax()
    table["best"] = best_so_far.groupby(table["seed"]).ffill()  # A trial may have no score.

    if all(trial.has_known_settings for trial in _trials_of(study, method)):
        title = "Optuna's history"
        shown = "Each trial's best val score, rungs first, which is all that the search ever sees"
    else:
        title = "The trials in order"
        shown = "Each trial's best val score"
    figure = Figure(
        "history",
        title,
        f"{shown}; one without a finished epoch stands on the axis. The line is the best so far: "
        "if it still moves at the right, a larger budget may help.",
        lambda: history(table, study.on_val(), study.val_scale.step),
    )
    return figure_of(table, "no trial of this method has started", figure)


def trial_table(study: Study, method: str) -> Table:
    rows = []
    for trial in _trial_frame(study, method).itertuples():
        names = [trial.trial, str(trial.seed), str(trial.number), trial.origin, trial.state]
        rows.append([*names, number(trial.score, "no epoch", study.val_scale.style), trial.params])
    return Table(
        "trials",
        "Every trial",
        "A trial's number is its place in the chart.",
        [
            columns.TRIAL,
            columns.SEED,
            Column("number", "Number"),
            Column("origin", "Origin"),
            Column("state", "State"),
            Column("best_val", f"Best on {score_heading(study, VAL, study.objective).lower()}"),
            Column("params", "Parameters"),
        ],
        rows,
        prose=True,
    )


def importance_figure(study: Study, method: str) -> Block:
    trials = _trials_of(study, method)
    searched = [trial for trial in trials if trial.was_drawn and trial.state == "complete"]
    params = _varied_params(searched)
    rare = params.columns[params.count() < trials_needed(1) // 2]
    unknown = "".join(
        f" The effect of {name} is unknown, since only {params[name].count()} of them have it."
        for name in rare
    )
    params = params.drop(columns=rare)
    needed = trials_needed(len(params.columns))
    if params.empty or len(searched) < needed:
        return Note(
            f"Parameter importance needs {needed} complete search trials whose parameters differ; "
            f"there are {len(searched)}.{unknown}"
        )

    scores = _best_val_scores(study).loc[params.index]
    seeds = pd.Series([trial.seed for trial in searched], index=params.index)
    table = importance(params, scores, seeds)
    clear = table.loc[table["p"] < _BEYOND_CHANCE, "parameter"]
    if clear.empty:
        return Note(
            f"Parameter importance: in {len(searched)} search trials, no effect of "
            f"{', '.join(params.columns)} is beyond chance.{unknown}"
        )
    share = Variable("share", "Share of the variance of val")
    return Figure(
        "importance",
        "Parameter importance",
        f"The share of the variance of val, over {len(searched)} search trials and within seeds, "
        "that only this parameter explains. Beyond chance, by F-tests with Holm's correction: "
        f"{', '.join(clear)}.{unknown}",
        lambda: grouped_bars(table, "parameter", share),
    )


def _varied_params(trials: list[TrialFacts]) -> pd.DataFrame:
    """Return, by trial, the parameters that differ among the trials that have them."""
    names = [trial.trial for trial in trials]
    params = pd.DataFrame([trial.params for trial in trials], index=names)
    return params.loc[:, params.astype("str").where(params.notna()).nunique() > 1]


def failure_table(study: Study, method: str) -> Block:
    """Return a method's failed trials, and any failed run that trials wait for."""
    failures = {}
    others = set()
    for name, error in study.progress.failures.items():
        owner = study.trials[name].method if name in study.trials else method
        if owner == method:
            failures[name] = error
        else:
            others.add(owner)
    if not failures:
        elsewhere = f" Trials of {', '.join(sorted(others))} have." if others else ""
        return Note(f"No trial of this method has failed.{elsewhere}")
    return Table(
        "failures",
        "Failed trials",
        "The same `goodhart run` command tries them again, from their last finished epoch.",
        [columns.TRIAL, Column("reason", "Reason")],
        [[trial, error] for trial, error in failures.items()],
        prose=True,
    )
