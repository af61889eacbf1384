"""Check before any training that a method can run on a backbone."""

import torch

from study.settings.source import INSTALLED_ONLY, ImportPaths
from trainables.backbones.butd import Butd
from trainables.backbones.lookup import load_backbone
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.settings import MODELS, ModelSettings
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet


def complete_model(
    model: ModelSettings, import_paths: ImportPaths = INSTALLED_ONLY
) -> ModelSettings:
    """Check the backbone's settings and fill in its defaults, so that the study records them."""
    backbone = load_backbone(model.backbone, import_paths)
    settings = model.for_backbone(backbone.Settings, {})
    return ModelSettings.model_validate(model.model_dump() | settings.model_dump(mode="json"))


def check_fit(
    method: type[Method], params: Method.Params, model: ModelSettings, dataset: DataSet
) -> None:
    """Raise ValueError, with the remedy, if the method cannot run on the backbone."""
    backbone = load_backbone(model.backbone)
    needed = method.needs_backbone
    if not issubclass(backbone, needed):
        raise ValueError(
            f"{method.__name__} needs a {needed.__name__} ({needed.offers}), and the backbone "
            f"{model.backbone} offers only {backbone.offers}. "
            "Leave the method out, or choose another `model`."
        )

    backbone_changes = method.backbone_changes(params)
    if method.fine_tunes and backbone_changes:
        raise ValueError(
            f"{method.__name__} starts from the pretrained backbone, so it cannot change "
            f"{', '.join(backbone_changes)}. Set that under `model`."
        )

    is_builtin = method.__module__.startswith("trainables.")
    if is_builtin or issubclass(backbone, Butd):
        return

    # A user's method need not declare what it uses, and was perhaps written for BUTD.
    error = _failure_on_a_batch(method, params, model, dataset)
    if error is None:
        return

    # What fails on BUTD too is the method's own fault, which its trial reports with a traceback.
    butd_params = method.Params.model_validate(params.model_dump(exclude=set(backbone_changes)))
    if _failure_on_a_batch(method, butd_params, MODELS["small"], dataset) is None:
        raise ValueError(
            f"{method.__name__} runs on BUTD, but not on the backbone {model.backbone}, which "
            f"offers only {backbone.offers} ({type(error).__name__}: {error})."
        ) from error


def _failure_on_a_batch(
    method: type[Method], params: Method.Params, model: ModelSettings, dataset: DataSet
) -> Exception | None:
    """Compute the losses and answers of one small batch, and return the error if one is raised."""
    try:
        with torch.random.fork_rng([]):
            data = TrainingData(dataset, model.tokeniser)
            trainer = Trainer(method, params, model, data, seed=0, epochs=1)
            cuts = trainer.start_epoch(1)
            rows = cuts[0] if cuts else trainer.method.training_questions()
            questions = trainer.data.train[rows[:8]]
            if method.trains:
                list(trainer.method.losses(trainer.model, trainer.data.batch(questions)))
            trainer.predict(questions)
    except Exception as error:
        return error
    return None
