"""Copies what may be published of a record to another study folder."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec
import pandas as pd

from study.record.attachments import Attachment, decode_attachment
from study.record.batches import (
    IMPORTED,
    LOST_BATCH,
    ids_in,
    predictions_in,
    read_batches,
    write_trials,
)
from study.record.blobs import Blob, decode_arrays, encode_arrays, encode_table, write_blob
from study.record.facts import Finished, Scored
from study.record.folder import StudyFolder
from study.record.info import Batch, StudyInfo
from study.record.labelled import split_of
from study.record.redacting import Redactor, without_message
from study.record.root import Root
from study.record.runs import Run
from study.record.stored import StoredStudy


@dataclass(frozen=True)
class Shared:
    """What a copy may hold, besides the settings and the scores. It never holds weights."""

    predictions: Collection[str]  # The splits.
    outcomes: bool
    # Takes an attachment's name and value, and gives what is left of it, or None for nothing.
    attachment: Callable[[str, Attachment], Attachment | None]


class RecordCopier:
    """Writes the facts that are in force anew, with this `info`. It copies no other file."""

    def __init__(
        self, source: StoredStudy, folder: StudyFolder, info: StudyInfo, shared: Shared
    ) -> None:
        self._source = source
        self._copy = StoredStudy.create(folder, info.id)
        self._info = info
        self._shared = shared
        self._redactor = Redactor(info)
        self._new_ids: dict[str, str] = {}  # A checkpoint's id depends on its predictions.

    def copy(self) -> StoredStudy:
        source = self._source
        copy = self._copy
        info = self._redactor.history(self._info)
        for run in source.root.runs.values():
            self._copy_run(run)
        finish = source.root.finish
        if finish:
            copy.root.add(Finished(finish.launch, finish.trials))
        if source.root.halt:
            copy.root.add(source.root.halt)
        if info.batches:
            info = self._with_copied_batches(info)
        for blob in info.source_files.values():
            _copy_blob(blob, source.root, copy.root)

        self._copy_scores()
        self._copy_attachments(source.root, copy.root)
        self._copy_attachments(source.sighted, copy.sighted)
        copy.root.configure(info)
        copy.write_derived_files()
        copy.tidy()
        return copy

    def _copy_run(self, run: Run) -> None:
        root = self._copy.root
        name = run.start.trial
        copied = root.begin(self._redactor.start(run.start))
        for checkpoint in run.checkpoints:
            bare = msgspec.structs.replace(self._redactor.checkpoint(checkpoint), predictions=None)
            root.report(name, bare, self._shared_predictions(checkpoint.predictions))
            self._new_ids[run.id_of(checkpoint)] = copied.id_of(copied.checkpoints[-1])
        if run.state != "running":
            error = without_message(run.error) if run.error else None
            root.end(name, run.state, error)

    def _with_copied_batches(self, info: StudyInfo) -> StudyInfo:
        store = self._copy.root.store
        tables = [self._shared_table(table) for table in read_batches(self._source.root)]
        batches = []
        for batch, table in zip(info.batches, tables, strict=True):
            checkpoints = write_blob(store, encode_table(table), ".parquet", IMPORTED)
            batches.append(Batch(checkpoints=checkpoints, sealed_scores=batch.sealed_scores))
            if batch.sealed_scores:
                _copy_blob(batch.sealed_scores, self._source.sighted, self._copy.sighted)
        return info.replace(batches=batches, batch_trials=write_trials(tables, store))

    def _shared_table(self, table: pd.DataFrame) -> pd.DataFrame:
        shared = self._redactor.batch(table)
        blobs = [
            write_blob(self._copy.root.store, content or b"", ".safetensors", IMPORTED)
            for content in map(self._shared_predictions, predictions_in(table))
        ]
        if blobs:
            shared["predictions"] = [blob.name for blob in blobs]
            shared["predictions_hash"] = [blob.hash for blob in blobs]
            self._new_ids.update(zip(ids_in(table), ids_in(shared), strict=True))
        return shared

    def _shared_predictions(self, blob: Blob | None) -> bytes | None:
        splits = self._shared.predictions
        if blob is None or not splits:
            return None
        arrays = decode_arrays(self._source.root.read(blob, LOST_BATCH))
        return encode_arrays({name: arrays[name] for name in arrays if split_of(name) in splits})

    def _copy_scores(self) -> None:
        source = self._source.sighted
        for old_id, fact in source.scored_with(self._info.seal).items():
            if old_id not in self._new_ids:
                continue
            outcomes = fact.outcomes if self._shared.outcomes else None
            if outcomes:
                _copy_blob(outcomes, source, self._copy.sighted)
            self._copy.sighted.add(Scored(self._new_ids[old_id], fact.seal, fact.scores, outcomes))

    def _copy_attachments(self, source: Root, target: Root) -> None:
        for name, blob in source.attached.items():
            value = self._shared.attachment(name, decode_attachment(source.read(blob), blob.name))
            kind, _, checkpoint = name.rpartition("/")
            if value is not None:
                is_of_a_checkpoint = checkpoint in self._new_ids
                new_name = f"{kind}/{self._new_ids[checkpoint]}" if is_of_a_checkpoint else name
                target.attach(new_name, value)


def _copy_blob(blob: Blob, source: Root, target: Root) -> None:
    target.store.put(blob.name, source.read(blob, LOST_BATCH))
