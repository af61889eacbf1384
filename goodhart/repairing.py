"""Does the sighted side's work by itself, on a study whose search ran earlier or elsewhere."""

import shlex
from contextlib import suppress

from rich.console import Console

from goodhart.derived_files import write_derived_files
from goodhart.functions.request import scorer_of
from goodhart.functions.schema import FUNCTION
from goodhart.messages import caution, refuse_if_any
from goodhart.verification import verify_files
from goodhart.vqa.details import details_of, settings_of, with_data
from goodhart.vqa.finding import data_of
from goodhart.vqa.open_data import open_attachments
from goodhart.vqa.planning.keys import VQA_KEYS
from goodhart.vqa.scorers import CandidateScorer, VqaScorer
from goodhart.vqa.scoring import answered_rows, scorer_for
from study.errors import DamagedError, InputError
from study.execution.errands import in_this_process
from study.options import PlaceLike
from study.places.address import Place
from study.record.batches import LOST_BATCH
from study.record.folder import StudyFolder
from study.record.outputs import outputs_in
from study.record.revisions import revise
from study.record.stored import StoredStudy
from study.scoring.scoring import attach_missing, require_same_labels, score, with_seal
from study.search.optuna_view import write_journal
from vqa_data.dataset import DataSet
from vqa_data.sealed import FOLDER, SealedAnswers


def repair_and_probe(
    folder: StudyFolder, data_in: PlaceLike | None, sealed_in: Place | None, console: Console
) -> None:
    """Make again whatever can be derived, and raise InputError for any other damage."""
    stored, scorer = _repair(folder, data_in, sealed_in, console)
    if scorer:
        _score_and_probe(stored, scorer, console)
    elif stored.info.task == FUNCTION:
        _score_with_labels(stored, sealed_in, console)
    write_derived_files(stored, console, keeps_edits=True)
    write_journal(stored.root)
    stored.tidy()

    if scorer:  # All that is left to make again is a probe of the user's own method.
        remedy = f"It takes your own code to make it again: {folder.run_command()}."
    elif stored.info.task == FUNCTION:
        remedy = "Restore it from a copy, name the labels with --sealed, or use `run --redo`."
    elif details_of(stored.info).data is None:
        remedy = LOST_BATCH
    else:
        command = f"goodhart sync {shlex.quote(str(folder.path))} --data DATA"
        remedy = f"It takes the data set and its sealed answers to make it again: `{command}`."
    problems = [
        problem
        for problem in verify_files(folder).problems
        if getattr(problem, "path", None) != folder.study_file  # It is the user's edit.
    ]
    for problem in problems:
        if isinstance(problem, DamagedError) and problem.remedy == folder.sync_remedy:
            problem.remedy = remedy
    refuse_if_any(problems)


def _repair(
    folder: StudyFolder, data_in: PlaceLike | None, sealed_in: Place | None, console: Console
) -> tuple[StoredStudy, VqaScorer | None]:
    """Restore what has a copy in the study or its data set. Return the study, and its scorer."""
    stored = StoredStudy.open(folder.path)
    data, sealed = _find_data(stored, data_in, sealed_in, console)
    scorer = scorer_for(stored, data, sealed) if data and sealed else None
    if scorer:
        require_same_labels(stored.root, stored.sighted, scorer)

    stored = stored.upgraded(rescore=scorer.score_open if scorer else None)
    stored.repair()
    root = stored.root
    if data:
        questions = settings_of(stored.info).questions
        attach_missing(root, open_attachments(data, questions, answered_rows(stored)))
    return stored, scorer


def _find_data(
    stored: StoredStudy, data_in: PlaceLike | None, sealed_in: Place | None, console: Console
) -> tuple[DataSet | None, SealedAnswers | None]:
    """Return the study's data set and its sealed answers, as far as they are to be had."""
    if details_of(stored.info).data is None:
        return None, None
    data = None
    sealed = None
    try:
        data = data_of(stored, data_in)
        sealed = SealedAnswers(data, sealed_in)
    except InputError as error:
        is_only_absent = not (data_in or sealed_in or (data and (data.place / FOLDER).exists()))
        if not is_only_absent:
            raise
        message = f"Nothing new can be scored: {error} `--data` says where the data set is now."
        caution(console, message)
    if data:
        data.verify()
    return data, sealed


def _score_with_labels(stored: StoredStudy, sealed_in: Place | None, console: Console) -> None:
    """Score the predictions of a user's function, if its labels are to be had."""
    try:
        scorer = scorer_of(stored, sealed_in)
    except InputError as error:
        if sealed_in:
            raise
        caution(console, f"Nothing new can be scored: {error} `--sealed` names the labels.")
        return
    if scorer is None:
        return
    root = stored.root
    require_same_labels(root, stored.sighted, scorer)
    attach_missing(root, scorer.open_attachments())
    with stored.sighted.all_at_once():  # A part of the scores would give other picks.
        root.configure(with_seal(stored.info, stored.sighted, scorer))
        with suppress(DamagedError):  # The verification that follows names every such trial.
            score(list(outputs_in(root)), root, stored.sighted, scorer)


def _score_and_probe(stored: StoredStudy, scorer: VqaScorer, console: Console) -> None:
    root = stored.root
    # The data set may have been prepared again, with other slices or pairs.
    info = revise(root, with_data(stored.info, scorer.data.manifest), VQA_KEYS, redo={})
    with stored.sighted.all_at_once():  # A part of the scores would give other picks.
        root.configure(with_seal(info, stored.sighted, scorer))
        with suppress(DamagedError):  # The verification that follows names every such trial.
            score(list(outputs_in(root)), root, stored.sighted, scorer)
        if isinstance(scorer, CandidateScorer):
            from goodhart.vqa.probing import probe_picks  # It needs torch, which is slow to import.

            probe_picks(stored, scorer, None, in_this_process, console)
