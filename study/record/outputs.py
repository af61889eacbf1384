"""The stored predictions of every checkpoint, however the checkpoint came into the record."""

from collections.abc import Iterator
from dataclasses import dataclass

from study.record.batches import LOST_BATCH, ids_in, predictions_in, read_batches
from study.record.blobs import Arrays, Blob, decode_arrays
from study.record.open_root import OpenRoot


@dataclass(frozen=True)
class Output:
    checkpoint: str  # Its id.
    trial: str
    epoch: int
    blob: Blob
    remedy: str  # For when the blob is damaged.

    def read(self, root: OpenRoot) -> Arrays:
        """Return the prediction for each example, by split."""
        return decode_arrays(root.read(self.blob, self.remedy))


def outputs_in(root: OpenRoot) -> Iterator[Output]:
    for run in root.trials:
        trial = run.start.trial
        if run.is_settled:
            remedy = root.folder.redo_remedy(trial)
        else:
            remedy = f"The trial goes on from an earlier epoch with {root.folder.run_command()}."
        for checkpoint in run.checkpoints:
            if checkpoint.predictions:
                checkpoint_id = run.id_of(checkpoint)
                yield Output(checkpoint_id, trial, checkpoint.epoch, checkpoint.predictions, remedy)

    for table in read_batches(root):
        rows = zip(
            ids_in(table), table["trial"], table["epoch"], predictions_in(table), strict=False
        )
        for checkpoint_id, trial, epoch, blob in rows:
            yield Output(checkpoint_id, trial, int(epoch), blob, LOST_BATCH)
