"""The conditions under which a study's results hold."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from study.audit.cautions import UNTRAINED
from study.audit.selection import budgets
from study.audit.study import Study
from study.record.splits import ID_TEST
from study.report import columns
from study.report.document import Cell, Column, Missing, Note, Table, count, number, seeds
from study.report.wording import capitalised

_NO_EPOCH = "no epoch has finished"
_NOT_RECORDED = "not recorded"
_HALTS = {"time_limit": "`time_limit` ended it", "stop": "It was stopped"}


def notes(study: Study) -> list[Note]:
    """Return what a reader must know about how the results came about."""
    texts = [
        _on_data(study),
        *_on_metrics(study),
        *_on_trust(study),
        *study.info.notes,
        *study.task.notes(study),
        *_on_progress(study),
        *_on_limits(study),
        *_on_search(study),
        *_on_picks(study),
        *_on_history(study),
        *_on_options(study),
    ]
    return [Note(text) for text in texts]


def given_table(study: Study) -> Table:
    """Return the table of how many trials, epochs and minutes each method had."""
    all_budgets = budgets(study.table)
    counted = [
        Column("trials", "Trials"),
        Column("epochs", "Epochs"),
        Column("candidates", "Checkpoints to choose from"),
    ]
    rows = []
    for method in study.methods:
        by_seed = all_budgets[all_budgets["method"] == method]
        counts = [count(by_seed[column.key], _NO_EPOCH) for column in counted]
        why_no_time = _NO_EPOCH if by_seed.empty else _NOT_RECORDED
        minutes = number(by_seed["seconds"].mean() / 60, why_no_time)
        pretrained = _pretrained_epochs(study, method)
        rows.append([method, seeds(len(by_seed)), *counts, pretrained, minutes])
    return Table(
        "given",
        "What each method was given",
        "For one seed. Epochs are those of its longest trial, and a checkpoint is one epoch "
        "of one trial. More checkpoints flatter a method. Minutes are those of training and "
        "evaluation, without the shared pretraining.",
        [
            columns.METHOD,
            columns.SEEDS,
            *counted,
            Column("pretrained_epochs", "Pretrained epochs"),
            Column("minutes", "Minutes"),
        ],
        rows,
    )


def _pretrained_epochs(study: Study, method: str) -> Cell:
    facts = study.info.methods[method]
    if facts.fine_tunes:
        return number(study.info.pretrained_epochs, _NOT_RECORDED, ".0f")
    if facts.published is None:  # It declared nothing, so it may well start from other weights.
        return Missing(_NOT_RECORDED)
    return number(0, _NOT_RECORDED, ".0f")


def _on_data(study: Study) -> str:
    text = f"Data: {study.data_description}."
    sizes = [f"{name} {split.size:,}" for name, split in study.info.splits.items() if split.size]
    if sizes:
        text += f" {capitalised(study.words.examples)}: {', '.join(sizes)}."
    return text


def _on_metrics(study: Study) -> list[str]:
    texts = []
    splits = study.info.splits
    falling = [name for name, split in splits.items() if split.lower_is_better]
    if falling:
        texts.append(
            f"Lower is better on {', '.join(falling)}. Gaps and gains are improvements: they are "
            "positive where such a score falls."
        )
    if splits[study.test].aggregate == "worst_group":
        texts.append(
            "A checkpoint's test score is that of its worst group. A verdict takes each side's "
            "worst group on the average of its seeds, so its gain may differ from the scores shown."
        )
    return texts


def _on_trust(study: Study) -> list[str]:
    """Say what the record lacks that an audit would rest on."""
    words = study.words
    texts = []
    if not study.info.is_known_blind:
        texts.append(
            "We did not keep the test scores from these runs ourselves, so we cannot vouch that "
            "they were blind: if test scores steered training, stopping or which runs were kept, "
            "the honest pick is not honest and the gap is too small."
        )
    stand_in = study.info.splits[ID_TEST].same_as
    if stand_in:
        texts.append(
            f"No {ID_TEST} was given, so {stand_in} stands in for it. That flatters the winner, "
            "which was chosen on val, and overstates the in-domain price of every other pick."
        )
    size = study.info.splits[study.test].effective_size
    if study.is_scored and study.split is None and size:
        texts.append(
            "This study has scores alone, so test sampling is taken to be as large as it can be "
            f"for {size:,.0f} independent {words.examples}. The gap's luck and narrower intervals "
            f"would need each checkpoint's results, {words.example} by {words.example}."
        )
    elif study.is_scored and study.split is None:
        texts.append(
            "This study has scores alone. Intervals for test sampling, the gap's luck, a verdict "
            f"and most checks would need each checkpoint's {words.prediction}s, {words.example} "
            f"by {words.example}, and the test set's labels."
        )
    return texts


def _on_progress(study: Study) -> list[str]:
    progress = study.progress
    texts = []
    if not progress.finished:
        texts.append(
            f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended. "
            "Picks may still change."
        )
    if progress.failures:
        texts.append(
            f"Failed: {', '.join(progress.failures)}. `goodhart status` says why; finished epochs "
            "still count."
        )
    if progress.redoing:
        texts.append(
            f"A redo of {', '.join(progress.redoing)} has begun. Until it has finished, the old "
            "trials count."
        )
    if progress.is_damaged:
        texts.append(
            "The study's record is damaged, so trials or epochs may be missing here. "
            "`goodhart verify` says what is lost, and how to repair it."
        )
    if study.unscored_epochs:
        texts.append(
            f"{study.unscored_epochs:,} of {len(study.table):,} epochs have no test scores: "
            f"{study.why_unscored}."
        )
    return texts


def _on_limits(study: Study) -> list[str]:
    """Say where a limit has left the methods with less than was planned."""
    progress = study.progress
    texts = []
    if progress.stopped_by in _HALTS and progress.budgets:
        shares = {ended / max(planned, 1) for ended, planned in progress.budgets.values()}
        budgets = "unequal budgets" if len(shares) > 1 else "these trials"
        texts.append(
            f"{_HALTS[progress.stopped_by]}, which left the methods with {budgets}: "
            f"{_parts(progress.budgets)}."
        )

    timed_out = {method: study.timed_out(method) for method in study.methods}
    if any(cut for cut, _ in timed_out.values()):
        shares = {cut / max(trials, 1) for cut, trials in timed_out.values()}
        unequally = ", and so left the methods with unequal budgets" if len(shares) > 1 else ""
        texts.append(f"`trial_time_limit` cut trials short{unequally}: {_parts(timed_out)}.")
    return texts


def _parts(counts: Mapping[str, tuple[int, int]]) -> str:
    return ", ".join(f"{method} {part} of {whole}" for method, (part, whole) in counts.items())


def _on_search(study: Study) -> list[str]:
    """Say how the trials' settings were chosen, if we chose them."""
    settings = study.settings
    trials = study.trials.values()
    if not all(trial.has_known_settings for trial in trials):
        return []

    # A later change to the study file cannot take back a search that ran.
    has_searched = any(trial.was_drawn for trial in trials)
    has_search = has_searched or any(entry.trials for entry in settings.methods.values())
    if set(settings.searching_seeds) == set(settings.seeds):
        work = "search" if has_search else "rungs"
        texts = [f"Every seed ran its own {work}, scored on {study.on_val()}."]
    else:
        texts = [
            f"Only seeds {settings.searching_seeds} searched, scored on {study.on_val()}. The "
            "others reran the rungs and that winner."
        ]
    if settings.shared_draws and has_search:
        texts.append("All methods got the same draws of the parameters that they share.")
    return texts


def _on_picks(study: Study) -> list[str]:
    cautions = study.cautions
    texts = []
    for method, score in cautions.untrained.items():
        texts.append(
            f"{method} {UNTRAINED}: its honest picks score {score:.1f} on val, and the best "
            f"constant {study.words.prediction} {cautions.constant_on_val:.1f}."
        )
    if cautions.is_baseline_still_rising:
        texts.append(
            f"The val score of the baseline, {study.baseline}, was still improving at its last "
            "epoch, so longer training alone may beat it."
        )
    ties = [_tie(tie, study) for tie in cautions.ties.itertuples()]
    if ties:
        texts.append(
            f"Candidates tie on val: {'; '.join(ties)}. A tie goes to the trial whose name comes "
            "first, then to the earlier epoch."
        )
    return texts


def _tie(tie: Any, study: Study) -> str:
    counted = f"{tie.candidates} of {tie.method} in seed {tie.seed}"
    if pd.isna(tie.lowest):
        return counted
    scores = f"from {study.scale.text(tie.lowest)} to {study.scale.text(tie.highest)}"
    return f"{counted}, with {study.tested()} {scores}"


def _on_history(study: Study) -> list[str]:
    texts = []
    for revision in study.info.history:
        if revision.sealed_scores_existed:
            day = revision.at[:10]
            keys = ", ".join(change.key for change in revision.changes)
            texts.append(
                f"Changed on {day}, after sealed scores existed: {keys}. Picks that this affected "
                "are marked."
            )
    return texts


def _on_options(study: Study) -> list[str]:
    """Say where the report departs from the plan, since it is made with test scores in sight."""
    texts = []
    if study.baseline != study.info.baseline:
        texts.append(
            f"The baseline {study.baseline} was chosen for this report, and is not the study's own."
        )
    if study.margin != study.planned_margin:
        texts.append(
            f"The margin of {study.margin:g} was chosen for this report. The study's is "
            f"{study.planned_margin:g}."
        )
    return texts
