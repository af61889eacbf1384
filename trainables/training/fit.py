"""Whether a method and a backbone go together, found out before any training."""

from collections.abc import Sequence
from pathlib import Path

import torch

from trainables.backbones.butd import Butd
from trainables.backbones.lookup import load_backbone
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.settings import MODELS, ModelSettings
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet


def complete_model(model: ModelSettings, import_paths: Sequence[Path] = ()) -> ModelSettings:
    """With the backbone's settings checked and its defaults filled in, so that the study records them."""
    settings = model.for_backbone(load_backbone(model.backbone, import_paths).Settings, {})
    return ModelSettings.model_validate(model.model_dump() | settings.model_dump(mode="json"))


def check_fit(
    method: type[Method], params: Method.Params, model: ModelSettings, dataset: DataSet
) -> None:
    """Raises ValueError, with the remedy, if the method cannot run on the backbone."""
    backbone, needed = load_backbone(model.backbone), method.needs_backbone
    if not issubclass(backbone, needed):
        raise ValueError(
            f"{method.__name__} needs a {needed.__name__} ({needed.offers}), and the backbone {model.backbone} "
            f"offers only {backbone.offers}. Leave the method out, or choose another `model`."
        )
    if method.fine_tunes and (changed := method.backbone_changes(params)):
        raise ValueError(
            f"{method.__name__} starts from the pretrained backbone, so it cannot change {', '.join(changed)}. "
            "Set that under `model`."
        )
    if issubclass(backbone, Butd) or method.__module__.startswith("trainables."):
        return
    # A user's method need not declare what it uses, and was perhaps written for BUTD.
    if (error := _failure_on_a_batch(method, params, model, dataset)) is None:
        return
    own = method.Params.model_validate(
        params.model_dump(exclude=set(method.backbone_changes(params)))
    )
    # What fails on BUTD too is a fault of the method's own, which its trial reports with a traceback.
    if _failure_on_a_batch(method, own, MODELS["small"], dataset) is None:
        raise ValueError(
            f"{method.__name__} runs on BUTD, but not on the backbone {model.backbone}, which offers only "
            f"{backbone.offers} ({type(error).__name__}: {error})."
        ) from error


def _failure_on_a_batch(
    method: type[Method], params: Method.Params, model: ModelSettings, dataset: DataSet
) -> Exception | None:
    try:
        with torch.random.fork_rng([]):
            trainer = Trainer(
                method, params, model, TrainingData(dataset, model.tokeniser), seed=0, epochs=1
            )
            cuts = trainer.start_epoch(1) or [trainer.method.training_questions()]
            questions = trainer.data.train[cuts[0][:8]]
            if method.trains:
                list(trainer.method.losses(trainer.model, trainer.data.batch(questions)))
            trainer.predict(questions)
    except Exception as error:
        return error
    return None
