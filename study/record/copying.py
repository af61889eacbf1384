"""Copies a record to another study folder."""

from collections.abc import Callable

import msgspec

from study.record.attachments import Attachment, decode_attachment
from study.record.batches import LOST_BATCH
from study.record.blobs import Blob
from study.record.facts import Finished
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.outputs import outputs_in
from study.record.root import Root
from study.record.stored import StoredStudy

# Takes an attachment's name and value, and gives what a copy may hold of it, or None for nothing.
Censor = Callable[[str, Attachment], Attachment | None]


def copy_record(
    source: StoredStudy,
    folder: StudyFolder,
    info: StudyInfo,
    censor: Censor | None,
    with_outcomes: bool,
) -> StoredStudy:
    """Write the facts that are in force to a new folder, without weights, and with this `info`."""
    copy = StoredStudy.create(folder, info.id)
    for run in source.root.runs.values():
        copy.root.copy_run(run, source.root, run.start, with_weights=False)
    finish = source.root.finish
    if finish:
        copy.root.add(Finished(finish.launch, finish.trials))

    tables = [batch.checkpoints for batch in info.batches]
    for blob in filter(None, [*tables, info.batch_trials, *info.source_files.values()]):
        _copy_blob(blob, source.root, copy.root)
    for batch in info.batches:
        if batch.sealed_scores:
            _copy_blob(batch.sealed_scores, source.sighted, copy.sighted)

    scored = source.sighted.scored_with(info.seal)
    for output in outputs_in(source.root):
        if output.trial not in source.root.runs:
            _copy_blob(output.blob, source.root, copy.root)
        fact = scored.get(output.checkpoint)
        if fact is None:
            continue
        if with_outcomes and fact.outcomes:
            _copy_blob(fact.outcomes, source.sighted, copy.sighted)
            copy.sighted.add(fact)
        else:
            copy.sighted.add(msgspec.structs.replace(fact, outcomes=None))

    _copy_attachments(source.root, copy.root, censor)
    _copy_attachments(source.sighted, copy.sighted, censor)
    copy.root.configure(info)
    copy.write_derived_files()
    copy.tidy()
    return copy


def _copy_attachments(source: Root, target: Root, censor: Censor | None) -> None:
    for name, blob in source.attached.items():
        value = decode_attachment(source.read(blob), blob.name)
        if censor:
            value = censor(name, value)
        if value is not None:
            target.attach(name, value)


def _copy_blob(blob: Blob, source: Root, target: Root) -> None:
    target.store.put(blob.name, source.read(blob, LOST_BATCH))
