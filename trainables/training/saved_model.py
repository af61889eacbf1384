"""A checkpoint in a study's folder, with all that it takes to build its model again."""

import msgspec
from safetensors.torch import load
from torch import Tensor

from study.places.address import place_at
from study.record.blobs import Blob, read_blob
from study.record.store import store_at
from trainables.training.building import build_trainer
from trainables.training.job import Job
from trainables.training.trainer import Trainer


class SavedModel(msgspec.Struct, kw_only=True):
    job: str  # A `Job`, as JSON.
    epoch: int
    study_folder: str
    weights: Blob
    pretrained: Blob | None  # What the trial started from, which a method may read as it is built.
    remedy: str  # For when the weights are damaged.

    def on_cpu(self) -> "SavedModel":
        job = Job.model_validate_json(self.job).model_copy(update={"gpus": 0.0})
        return msgspec.structs.replace(self, job=job.model_dump_json())

    def load(self) -> Trainer:
        """Return a trainer that has these weights, and is ready to predict."""
        pretrained = self._read(self.pretrained) if self.pretrained else None
        trainer = build_trainer(Job.model_validate_json(self.job), pretrained)
        trainer.modules.load_state_dict(self._read(self.weights))
        trainer.modules.eval()
        trainer.method.epoch = self.epoch
        return trainer

    def _read(self, blob: Blob) -> dict[str, Tensor]:
        return load(read_blob(store_at(place_at(self.study_folder)), blob, self.remedy))
