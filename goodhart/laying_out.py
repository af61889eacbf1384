"""From a checked plan to a folder that is ready to run, whether it is new or holds the study."""

import uuid

import msgspec
from rich.console import Console

from goodhart.derived_files import write_derived_files
from goodhart.messages import refuse_if_any
from goodhart.planning.request import Request
from study import __version__
from study.errors import DamagedError
from study.record.blobs import is_intact, write_blob
from study.record.info import Launch, StudyInfo, now
from study.record.open_root import OpenRoot
from study.record.redoing import Redo, Redoing, forget_redoing, write_redoing
from study.record.stored import StoredStudy
from study.record.trial_damage import damaged_predictions, damaged_trials
from study.scoring.scoring import attach_missing


def lay_out(request: Request, console: Console) -> StoredStudy:
    """Write what a search needs, and last the settings, which put it all in force.

    For a redo, the study that comes back is a draft, and its settings are not yet in force.
    """
    plan = request.plan
    stored, info = _take_over(request) if request.folder.exists else _create(request)

    root = stored.root
    attach_missing(root, request.open_attachments())
    for name, blob in info.source_files.items():
        if not is_intact(root.store, blob):
            write_blob(root.store, plan.source_files[name], ".py")
    root.configure(info)
    if not root.redo_id:
        write_derived_files(stored, console)
        root.remove_unused_folders()
    request.prepare(root)
    return stored


def _create(request: Request) -> tuple[StoredStudy, StudyInfo]:
    info = _launched(request.proposed().replace(id=uuid.uuid4().hex))
    stored = StoredStudy.create(request.folder, info.id)
    if request.redo:  # There is nothing to replace, and a retry of the command must know that.
        info = info.replace(redos=[_new_id()])
        write_redoing(stored.root.store, Redoing(request.redo, info, info.revision))
    return stored, info


def _take_over(request: Request) -> tuple[StoredStudy, StudyInfo]:
    """Repair the stored study, and return it with its new settings."""
    stored = StoredStudy.open(request.folder.path)
    redo = request.redo_left(stored.root)
    single_trials = [name for names in redo.values() for name in names]
    restarted = _restarted(stored.info, request.revised(stored.root))
    stored = stored.upgraded(redo=[*restarted, *single_trials])
    root = stored.root
    info = request.revised(root)

    of_restarted = [run.start.trial for run in root.trials if run.start.method in restarted]
    refuse_if_any(_damage_in(root, ignored=[*of_restarted, *single_trials]))
    stored.repair()
    root.discard_unreadable()

    resumed = request.resumed_redo(root)
    if redo:
        _draft(root, info, redo, resumed)
        return stored, root.info
    if resumed is None:
        forget_redoing(root.store)
    return stored, _launched(info) if _has_work(root, info) else info


def _draft(root: OpenRoot, info: StudyInfo, redo: Redo, resumed: Redoing | None) -> None:
    """Begin a redo, or go on with one whose trials so far are intact."""
    since = root.info.revision
    single_trials = [root.run(name).start for names in redo.values() for name in names]
    if resumed:
        root.draft(info.replace(redos=resumed.info.redos, launches=resumed.info.launches))
        old_runs = [name for name, run in root.runs.items() if run.start.redo != root.redo_id]
        if _damage_in(root, ignored=old_runs):
            resumed = None
    if resumed is None:
        root.draft(info.replace(redos=[*info.redos, _new_id()]))

    root.configure(_launched(root.info))
    write_redoing(root.store, Redoing(redo, root.info, since))
    for start in single_trials:
        if root.run(start.trial).start.redo != root.redo_id:
            root.begin(msgspec.structs.replace(start, revision=info.revision))


def _damage_in(root: OpenRoot, ignored: list[str]) -> list[DamagedError]:
    return [*damaged_trials(root, ignored), *damaged_predictions(root, ignored)]


def _restarted(before: StudyInfo, after: StudyInfo) -> list[str]:
    return [label for label, since in after.restarts.items() if since != before.restarts.get(label)]


def _has_work(root: OpenRoot, info: StudyInfo) -> bool:
    has_changed = info.history != root.info.history or info.settings != root.info.settings
    return has_changed or root.finish is None


def _launched(info: StudyInfo) -> StudyInfo:
    return info.replace(launches=[*info.launches, Launch(_new_id(), now(), __version__)])


def _new_id() -> str:
    return uuid.uuid4().hex[:8]
