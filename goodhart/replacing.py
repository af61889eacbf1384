"""Ends a `--redo`. Its trials take the place of the old ones only if that loses nothing."""

from collections.abc import Sequence

from rich.console import Console

from goodhart.derived_files import write_derived_files
from goodhart.messages import caution
from study.errors import some_of
from study.record.open_root import OpenRoot
from study.record.redoing import forget_redoing
from study.record.stored import StoredStudy
from study.search.optuna_view import write_journal


def adopt_redos(studies: Sequence[StoredStudy], console: Console) -> None:
    """Put the drafts of a study and its retraining in force, either both or neither."""
    drafts = [stored for stored in studies if stored.root.redo_id]
    failed = [name for stored in drafts for name in _failed_replacements(stored)]
    if failed:
        caution(
            console,
            f"The study keeps its old trials and settings, since {some_of(failed)} failed. The "
            "same command tries again. Without --redo, and with the edit undone, it goes on as "
            "it was.",
        )
        return
    for stored in drafts:
        stored.root.adopt_draft()
    for stored in drafts:
        write_derived_files(stored, console)
        write_journal(stored.root)
        stored.tidy()


def close_redos(studies: Sequence[StoredStudy], was_asked: bool) -> None:
    """Let the next `--redo` begin anew, unless this command is to be tried again."""
    has_failed = any(run.error for stored in studies for run in stored.root.runs.values())
    for stored in studies:
        if not (stored.root.redo_id or (has_failed and was_asked)):
            forget_redoing(stored.root.store)


def _failed_replacements(stored: StoredStudy) -> list[str]:
    """Return the draft's failed runs that would cost the study a finished trial."""
    new_runs = stored.root.runs
    old_runs = OpenRoot(stored.folder, stored.root.store, stored.id).runs
    entries_at_stake = {
        run.start.method
        for name, run in old_runs.items()
        if run.is_settled and (name not in new_runs or new_runs[name].start != run.start)
    }
    had_failed_before = {name for name, run in old_runs.items() if run.error}

    failed = []
    for name, run in new_runs.items():
        replaces_one = run.start.method in entries_at_stake and name not in had_failed_before
        if run.error and (replaces_one or run.is_prerequisite):
            failed.append(name)
    return failed
