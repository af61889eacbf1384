"""A trial's epoch, back in memory."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load
from torch import Tensor, nn

from search_spaces.catalog import space_of
from study.errors import InputError, one_of
from study.store.records import Records
from study.store.trials import StoredTrials
from trainables.methods import Batch
from trainables.training.job import Job
from trainables.training.trial import build, starting_weights
from vqa_data.dataset import DataSet


class Checkpoint(nn.Module):
    """`model` is the backbone, and `method` holds the layers that the method added. Calling it scores a `Batch`."""

    def __init__(
        self,
        records: Records,
        name: str,
        epoch: int,
        data: DataSet,
        import_paths: Sequence[Path],
        gpus: float = 0,
    ) -> None:
        super().__init__()
        trial = next(trial for trial in records.progress.trials if trial.trial == name)
        manifest, files = records.manifest, StoredTrials(records.folder).files(trial)
        settings, facts = manifest.study, manifest.methods[trial.method]
        pretrained = records.folder.pretrained(trial.seed)
        method, pretrained_epochs = space_of(facts.name).method, settings.pretrain.epochs or 0
        if not files.has_weights(epoch):
            raise InputError(
                f"{name} has no weights for epoch {epoch}. A trial keeps those of its best epoch on val and its last."
            )
        job = Job(
            data=data.path.resolve(),
            folder=files.path,
            model=settings.model,
            method=method,
            fingerprint=manifest.data.fingerprint,
            code={
                key: found
                for key, found in manifest.code.items()
                if key in (method, settings.model.backbone)
            },
            pretrained=pretrained.path
            if facts.fine_tunes and pretrained.is_complete(pretrained_epochs)
            else None,
            pretrained_epoch=pretrained_epochs if settings.pretrain.epoch == "last" else None,
            import_paths=list(import_paths),
            params=trial.params,
            seed=trial.seed,
            epochs=settings.methods[trial.method].epochs or epoch,
            questions=settings.questions,
            gpus=gpus,
        )
        try:
            self.trainer, _ = build(job, starting_weights(job))
        except ValueError as error:
            raise InputError(str(error)) from error
        self.model, self.method = self.trainer.model, self.trainer.method
        self.load_state_dict(load(files.read_weights(epoch)))
        self.method.epoch = epoch
        self.eval()

    def forward(self, batch: Batch) -> Tensor:
        """Questions × candidate answers; the highest is the answer."""
        return self.method.predict(self.model, batch)

    def batch(self, split: str, rows: slice = slice(64)) -> Batch:
        """Some questions of a split, ready for the model."""
        data = self.trainer.data
        questions = data.split(one_of("split", split, data.dataset.manifest.sizes))
        return data.batch(questions[questions.rows[rows]])

    def answers(self, split: str, data: str | Path | None = None) -> list[str]:
        """To every question of a split, in its order. `data` names another data set than the one it was trained on."""
        asked = DataSet(Path(data)) if data else self.trainer.data.dataset
        try:
            with torch.random.fork_rng(devices=[]):
                places = self.trainer.predict_for(
                    asked, one_of("split", split, asked.manifest.sizes)
                )
        except ValueError as error:
            raise InputError(f"{asked.path} cannot be answered: {error}") from error
        return [self.trainer.data.answers[place] for place in places]
