"""A trial's epoch, back in memory."""

import pandas as pd
import torch
from torch import Tensor, nn

from goodhart.vqa.details import pretraining_name, settings_of, weights_of
from search_spaces.catalog import space_of
from study.errors import InputError, one_of, warn
from study.options import PlaceLike, as_place
from study.places.address import Place
from study.record.blobs import Blob, is_intact
from study.record.facts import WEIGHTS
from study.record.open_root import OpenRoot
from study.record.runs import Run
from study.settings.source import ImportPaths
from trainables.methods import Batch
from trainables.training.job import Job
from trainables.training.saved_model import SavedModel
from vqa_data.dataset import DataSet


class TrainedModel(nn.Module):
    """Calling it scores a `Batch`.

    `model` is the backbone, and `method` holds the layers that the method added.
    """

    def __init__(self, saved: SavedModel) -> None:
        super().__init__()
        try:
            self.trainer = saved.load()
        except ValueError as error:
            raise InputError(str(error)) from error
        self.model = self.trainer.model
        self.method = self.trainer.method
        self.eval()

    def forward(self, batch: Batch) -> Tensor:
        """Return the scores as questions × candidate answers. The highest is the answer."""
        return self.method.predict(self.model, batch)

    def batch(self, split: str, rows: slice = slice(64)) -> Batch:
        """Return some questions of a split, ready for the model."""
        data = self.trainer.data
        questions = data.split(one_of("split", split, data.dataset.manifest.sizes))
        return data.batch(questions[questions.rows[rows]])

    def answers(self, split: str, data: PlaceLike | None = None) -> list[str]:
        """Answer every question of a split, in its order. `data` names another data set."""
        asked = DataSet(as_place(data)) if data else self.trainer.data.dataset
        one_of("split", split, asked.manifest.sizes)
        try:
            with torch.random.fork_rng(devices=[]):
                places = self.trainer.predict_for(asked, split)
        except ValueError as error:
            raise InputError(f"{asked.place} cannot be answered: {error}") from error
        return [self.trainer.data.answers[place] for place in places]

    def answers_to_other_data(self, path: Place, split: str) -> pd.DataFrame:
        """Return another data set's questions with their `answer`. Warn of any that it has seen."""
        other = DataSet(path)
        other.verify()
        asked = other.questions(one_of("split", split, other.manifest.sizes))
        trained_on = self.trainer.data.dataset.questions("train")[["image", "text"]]
        seen = len(asked.merge(trained_on.drop_duplicates()))
        if seen:
            warn(
                f"{seen:,} of these {len(asked):,} questions were trained on, with the same "
                "wording and image."
            )
        return asked.assign(answer=self.answers(split, path))


def saved_model(
    root: OpenRoot,
    trial: str,
    epoch: int,
    data: DataSet,
    import_paths: ImportPaths,
    gpus: float = 0,
) -> SavedModel:
    """Describe a checkpoint without loading it. Raises InputError if it has no weights."""
    weights = weights_of(root, trial, epoch)
    if weights is None:
        raise InputError(
            f"{trial} has no weights for epoch {epoch}. A trial keeps those of its best epoch "
            "on val and its last."
        )
    job = _job_of(root, root.run(trial), data, import_paths, gpus)
    return SavedModel(
        job=job.model_dump_json(),
        epoch=epoch,
        study_folder=str(root.store.path.resolve()),
        weights=weights,
        pretrained=_pretrained_weights(root, job),
        remedy=root.folder.redo_remedy(trial),
    )


def _job_of(root: OpenRoot, run: Run, data: DataSet, import_paths: ImportPaths, gpus: float) -> Job:
    info = root.info
    settings = settings_of(info)
    facts = info.methods[run.start.method]
    references = (facts.name, settings.model.backbone)
    return Job(
        data=str(data.place.resolve()),
        fingerprint=data.manifest.fingerprint,
        model=settings.model,
        method=space_of(facts.name).method,
        import_paths=import_paths,
        code={name: info.code[name] for name in references if name in info.code},
        params=run.start.params,
        seed=run.start.seed,
        epochs=settings.methods[run.start.method].epochs or run.checkpoints[-1].epoch,
        objective=settings.objective,
        questions=settings.questions,
        starts_from=settings.pretrain.epoch if facts.fine_tunes else None,
        gpus=gpus,
        keeps_features_on_card=False,
    )


def _pretrained_weights(root: OpenRoot, job: Job) -> Blob | None:
    pretraining = root.runs.get(pretraining_name(job.seed))
    if not (pretraining and pretraining.is_settled):
        return None
    start = job.starting_checkpoint(pretraining.checkpoints)
    weights = start.files.get(WEIGHTS) if start else None
    return weights if weights and is_intact(root.store, weights) else None
