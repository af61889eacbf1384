"""Under which conditions a study's results hold."""

from collections import Counter
from typing import Any

import pandas as pd

from study.audit import cautions
from study.audit.selection import given
from study.audit.study import Study
from study.report.document import Cell, Missing, Note, Table, number, seeds
from study.store.manifest import Imported


def notes(study: Study) -> list[Note]:
    settings, progress, data = study.settings, study.progress, study.manifest.data
    sizes = ", ".join(f"{split} {size:,}" for split, size in data.sizes.items() if size)
    described = f"Data: {data.description}." + f" Questions: {sizes}." * bool(sizes)
    if imported := study.manifest.imported:
        found = [described, *_import_notes(imported), *imported.notes, *_answer_notes(study)]
        return [Note(text) for text in [*found, *_pick_notes(study), *_option_notes(study)]]
    found = [f"{described} Model: {settings.model.description}.", *_answer_notes(study)]
    if settings.questions != "all":
        found.append(f"Trained and scored on {settings.questions} questions alone.")
    if not progress.finished:
        found.append(
            f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended. "
            "Picks may still change."
        )
    if progress.failures:
        found.append(
            f"Failed: {', '.join(progress.failures)}. `goodhart status` says why; finished epochs still count."
        )
    if unrecorded := study.records.unrecorded_epochs:
        found.append(
            f"{unrecorded:,} finished epochs are not in the records yet; `goodhart sync` adds them."
        )
    if unscored := study.unscored_epochs:
        found.append(
            f"{unscored:,} of {len(study.table):,} epochs have no test scores: {study.why_unscored}."
        )
    found += [
        *_search_notes(study),
        *_pick_notes(study),
        *_history_notes(study),
        *_option_notes(study),
    ]
    return [Note(text) for text in found]


def given_table(study: Study) -> Table:
    counts, rows = given(study.table), list[list[Cell]]()
    for method in study.methods:
        own, why_not = counts[counts["method"] == method], "no epoch has finished"
        pretrained = (
            study.settings.pretrain.epochs if study.manifest.methods[method].fine_tunes else 0
        )
        before = (
            Missing("not imported")
            if study.manifest.imported
            else number(pretrained, "not recorded", ".0f")
        )
        counted = [
            number(own[name].mean(), why_not, ".4g") for name in ("trials", "epochs", "candidates")
        ]
        minutes = number(
            own["seconds"].mean() / 60, "not imported" if study.manifest.imported else why_not
        )
        rows.append([method, seeds(len(own)), *counted, before, minutes])
    return Table(
        "given",
        "What each method was given",
        "Means for one seed. Epochs are those of its longest trial, and a candidate is one epoch of one trial. More "
        "candidates flatter a method. Minutes are those of training and evaluation, without the shared pretraining.",
        ["Method", "Seeds", "Trials", "Epochs", "Candidates", "Pretrained epochs", "Minutes"],
        rows,
    )


def _import_notes(imported: Imported) -> list[str]:
    found = [
        "These runs were imported. We did not see them trained, so we cannot vouch that they were blind: if test "
        "scores steered training, stopping or which runs were kept, the honest pick is not honest and the gap is "
        "too small."
    ]
    if imported.val_as_id_test:
        found.append(
            "No id_test was given, so val stands in for it. That flatters the winner, which was chosen on val, and "
            "overstates the in-domain price of every other pick."
        )
    return found


def _answer_notes(study: Study) -> list[str]:
    if study.records.has_credits:
        return study.records.split_check.warnings if study.records.split_check else []
    return [
        "This study has scores alone. Intervals for test sampling, the gap's luck, a verdict and most checks "
        "would need each checkpoint's predictions and the test set's answers."
    ]


def _search_notes(study: Study) -> list[str]:
    settings, facts = study.settings, study.manifest.methods
    # From the trials that ran, which a later change to the study file cannot take back.
    searched = Counter(trial.method for trial in study.trials.values() if trial.origin == "search")
    budgets = {
        label: max(searched[label], (entry.trials or 0) * len(settings.searching_seeds))
        for label, entry in settings.methods.items()
    }
    if set(settings.searching_seeds) == set(settings.seeds):
        found = [
            f"Every seed ran its own {'search' if any(budgets.values()) else 'rungs'}, scored on val_{study.objective}."
        ]
    else:
        found = [
            f"Only seeds {settings.searching_seeds} searched, scored on val_{study.objective}. "
            "The others reran the rungs and that winner."
        ]
    if settings.shared_draws and any(budgets.values()):
        found.append("All methods got the same draws of the parameters that they share.")
    lacking = sorted({own.name for own in facts.values() if own.uses_word_vectors})
    if lacking and not study.manifest.data.word_vector_width:
        found.append(f"The data set has no word vectors, so {', '.join(lacking)} ran without them.")
    if rebuilt := sorted({own.name for own in facts.values() if own.reconstructed}):
        found.append(f"Partly reconstructed, for lack of the authors' code: {', '.join(rebuilt)}.")
    return found


def _pick_notes(study: Study) -> list[str]:
    val = f"val_{study.objective}"
    found = [
        f"{method} {cautions.UNTRAINED}: its honest picks score {score:.1f} on val, and the best constant answer "
        f"{study.constant_on_val:.1f}."
        for method, score in study.untrained.items()
    ]
    if study.is_baseline_still_rising:
        found.append(
            f"The val score of the baseline, {study.baseline}, was still rising at its last epoch, so longer training "
            "alone may beat it."
        )
    ties = cautions.ties(study.table, val, study.tested())
    if not ties.empty:
        earlier = (
            "the trial whose name comes first" if study.manifest.imported else "the earlier trial"
        )
        listed = "; ".join(_tie(tie, study.tested()) for tie in ties.itertuples())
        found.append(
            f"Candidates tie on val: {listed}. A tie goes to {earlier}, then to the earlier epoch."
        )
    return found


def _tie(tie: Any, tested: str) -> str:
    counted = f"{tie.candidates} of {tie.method} in seed {tie.seed}"
    return (
        counted
        if pd.isna(tie.lowest)
        else f"{counted}, with {tested} from {tie.lowest:.1f} to {tie.highest:.1f}"
    )


def _option_notes(study: Study) -> list[str]:
    """Say where this report departs from what the study planned, since it is made with the test scores in sight."""
    found = []
    if study.baseline != study.planned_baseline:
        found.append(
            f"The baseline {study.baseline} was chosen for this report, and is not the study's own."
        )
    if study.margin != study.planned_margin:
        found.append(
            f"The margin of {study.margin:g} was chosen for this report. The study's is {study.planned_margin:g}."
        )
    return found


def _history_notes(study: Study) -> list[str]:
    return [
        f"Changed on {revision.at[:10]}, after sealed scores existed: "
        f"{', '.join(change.key for change in revision.changes)}. "
        "Picks that this affected are marked."
        for revision in study.manifest.history
        if revision.sealed_scores_existed
    ]
