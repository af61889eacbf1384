"""Makes the trainer for a job."""

from functools import lru_cache

import torch
from torch import Tensor

from study.errors import InputError
from study.places.address import place_at
from study.places.copies import on_this_machine
from study.settings.source import require_source
from trainables.backbones.lookup import load_backbone
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.training.compute import choose_device
from trainables.training.evaluation import Evaluation
from trainables.training.job import Job
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet


def build(job: Job, pretrained: dict[str, Tensor] | None = None) -> tuple[Trainer, Evaluation]:
    """Return what `build_trainer` does, and the evaluation that follows each of its epochs."""
    return build_trainer(job, pretrained), _evaluation_on(_data_for(job))


def build_trainer(job: Job, pretrained: dict[str, Tensor] | None = None) -> Trainer:
    """Return a trainer before its first step, with fresh weights unless some are `pretrained`."""
    data = _data_for(job)
    for reference, expected in job.code.items():
        require_source(reference, expected, job.import_paths)
    load_backbone(job.model.backbone, job.import_paths)
    method = load_method(job.method, job.import_paths)
    params = method.recorded(job.params)
    return Trainer(
        method, params, job.model, data, job.seed, job.epochs, pretrained, job.cuda_graphs
    )


def checked_fingerprint(job: Job) -> str:
    """Return the fingerprint of the data on this machine, or raise InputError if it is another."""
    place = place_at(job.data)
    path = on_this_machine(place)
    fingerprint = DataSet(path if path.exists() else place).manifest.fingerprint
    if job.fingerprint not in (None, fingerprint):
        _load.cache_clear()  # It may hold parts of both.
        raise InputError(
            f"The data set {place.name} was prepared anew while the study ran: its fingerprint "
            f"is {fingerprint}, and was {job.fingerprint}. Prepare it as it was, and run the same "
            "command."
        )
    return fingerprint


def _data_for(job: Job) -> TrainingData:
    fingerprint = checked_fingerprint(job)
    device = choose_device(job.gpus)
    share = job.gpus if job.keeps_features_on_card else 0
    return _load(job.data, fingerprint, job.model.tokeniser, job.questions, device, share)


@lru_cache(maxsize=1)  # A worker runs trial after trial on the same data.
def _load(
    data: str, fingerprint: str, tokeniser: str, questions: str, device: torch.device, share: float
) -> TrainingData:
    return TrainingData(DataSet(place_at(data)), tokeniser, questions, device, share)


_evaluation_on = lru_cache(maxsize=1)(Evaluation)
