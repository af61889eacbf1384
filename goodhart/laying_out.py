"""From a checked plan to a folder that is ready to run, whether it is new or holds the study."""

import uuid

import msgspec

from goodhart.messages import refuse_if_any
from goodhart.vqa.open_data import open_attachments
from goodhart.vqa.planning.request import Request
from goodhart.vqa.planning.reuse import borrow_pretraining
from study import __version__
from study.record.blobs import is_intact, write_blob
from study.record.info import Launch, StudyInfo, now
from study.record.open_root import OpenRoot
from study.record.runs import Run
from study.record.stored import StoredStudy
from study.record.trial_damage import damaged_predictions, damaged_trials
from study.scoring.scoring import attach_missing


def lay_out(request: Request) -> StoredStudy:
    """Write what a search needs, and last the settings, which put it all in force."""
    plan = request.plan
    dropped: list[Run] = []
    if request.folder.exists:
        stored, info, dropped = _take_over(request)
    else:
        info = _launched(request.proposed().replace(id=uuid.uuid4().hex))
        stored = StoredStudy.create(request.folder, info.id)

    root = stored.root
    attach_missing(root, open_attachments(plan.data, plan.study.questions))
    for name, blob in info.source_files.items():
        if not is_intact(root.store, blob):
            write_blob(root.store, plan.source_files[name], ".py")
    root.configure(info)
    stored.write_derived_files()

    for run in dropped:  # Nothing goes before the change is logged.
        if run.start.trial in root.runs:
            root.start(msgspec.structs.replace(run.start, revision=info.revision))
        root.remove_folder(run)
    if request.lender:
        borrow_pretraining(plan, request.lender, root)
    return stored


def _take_over(request: Request) -> tuple[StoredStudy, StudyInfo, list[Run]]:
    """Repair the stored study. Return it, its new settings, and the trials to train again."""
    single_trials = [name for names in request.redo.values() for name in names]
    stored = StoredStudy.open(request.folder.path)
    restarted = _restarted(stored.info, request.revised(stored.root))
    stored = stored.upgraded(redo=[*restarted, *single_trials])
    root = stored.root
    info = request.revised(root)

    dropped = [
        run
        for run in root.trials
        if run.start.trial in single_trials or run.start.method in restarted
    ]
    names = [run.start.trial for run in dropped]
    refuse_if_any([*damaged_trials(root, names), *damaged_predictions(root, names)])
    stored.repair()
    root.discard_unreadable()
    return stored, _launched(info) if _has_work(root, info) else info, dropped


def _restarted(before: StudyInfo, after: StudyInfo) -> list[str]:
    return [label for label, since in after.restarts.items() if since != before.restarts.get(label)]


def _has_work(root: OpenRoot, info: StudyInfo) -> bool:
    has_changed = info.history != root.info.history or info.settings != root.info.settings
    return has_changed or root.finish is None


def _launched(info: StudyInfo) -> StudyInfo:
    launch = Launch(uuid.uuid4().hex[:8], now(), __version__)
    return info.replace(launches=[*info.launches, launch])
