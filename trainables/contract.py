"""Check on a few small batches that a method and a backbone do what training relies on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.capturable import NotCapturableError, recording
from trainables.data.batch import Batch
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss
from trainables.settings import ModelSettings
from trainables.training.tracing import Trace, require_static
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet

_EPOCHS = 4
_STEPS = 2  # In each epoch that a check trains.
_QUESTIONS = 12  # In each batch.

_STRENGTH_REMEDY = "Multiply all that it adds by the strength, or declare zero_is_plain = False."


class ContractError(AssertionError):
    """A method or backbone breaks a promise. The message says which, and how."""


class Contract:
    """The contract checks the promises that every method and backbone must keep.

    Each check raises ContractError if its promise is broken. It returns None if the promise is
    kept, and a reason if the promise does not apply.
    """

    def __init__(
        self,
        method: type[Method],
        params: Mapping[str, Any],
        model: ModelSettings,
        dataset: DataSet,
    ) -> None:
        self._method = method
        self._params = dict(params)
        self._model = model
        self._dataset = dataset

    def check(self) -> dict[str, str]:
        """Run every check, and return for each promise "passed" or why it was skipped.

        Raises one ContractError that lists all the broken promises.
        """
        checks: dict[str, Callable[[], str | None]] = {
            "strength 0 is plain": self._check_strength_zero,
            "a checkpoint restores it": self._check_checkpoint,
            "awkward batches stay finite": self._check_awkward_batches,
            "hidden regions stay hidden": self._check_hidden_regions,
            "it is safe to capture": self._check_capture,
        }
        outcomes = {}
        broken = []
        for promise, check in checks.items():
            try:
                with torch.random.fork_rng([]):
                    reason_to_skip = check()
            except ContractError as error:
                broken.append(f'  Not true that "{promise}": {error}')
            else:
                outcomes[promise] = f"skipped: {reason_to_skip}" if reason_to_skip else "passed"
        if broken:
            heading = f"{self._method.__name__} on {self._model.backbone}:"
            raise ContractError("\n".join([heading, *broken]))
        return outcomes

    def _check_strength_zero(self) -> str | None:
        if "strength" not in self._method.Params.model_fields or not self._method.trains:
            return "it has no strength"
        if not self._method.zero_is_plain:
            return "zero_is_plain is False"

        trainer = self._trainer(strength=0)
        model = trainer.model
        parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        for epoch in (1, _EPOCHS):
            first_cut = _start_short_epoch(trainer, epoch)[0]
            batch = trainer.data.batch(trainer.data.train[first_cut])
            model.eval()  # Without dropout, two passes can be compared.
            plain_loss = answer_loss(model(batch), batch.targets)
            method_loss = sum(trainer.method.losses(model, batch))
            assert isinstance(method_loss, Tensor)
            method_gradient = _flat_gradient(method_loss, parameters)
            plain_gradient = _flat_gradient(plain_loss, parameters)
            # Written with `not`, so that a NaN fails too.
            if not (method_gradient - plain_gradient).norm() <= 1e-4 * plain_gradient.norm():
                raise ContractError(
                    f"at strength 0, in epoch {epoch} of {_EPOCHS}, its loss ({method_loss:.4g}) "
                    f"gives the backbone other gradients than the plain loss ({plain_loss:.4g}). "
                    f"{_STRENGTH_REMEDY}"
                )

        trainer.modules.eval()
        method_answers = trainer.method.predict(model, batch).argmax(dim=1)
        plain_answers = model(batch).argmax(dim=1)
        if not torch.equal(method_answers, plain_answers):
            raise ContractError(
                "at strength 0, `predict` gives other answers than the backbone. "
                f"{_STRENGTH_REMEDY}"
            )
        return None

    def _check_checkpoint(self) -> None:
        unbroken = self._trainer()
        _train_short_epoch(unbroken, _EPOCHS - 1)
        restored = self._trainer()
        try:
            restored.restore(unbroken.weights(), unbroken.optimizer_state())
        except RuntimeError as error:
            raise ContractError(
                f"its weights do not load. Make every layer and buffer in `setup`. {error}"
            ) from error

        _train_short_epoch(unbroken, _EPOCHS)
        _train_short_epoch(restored, _EPOCHS)
        difference = self._first_difference(unbroken, restored)
        if difference:
            raise ContractError(
                f"a resumed run differs from an unbroken one in {difference}. "
                "Keep state in an nn.Buffer, and draw only with torch or self.random."
            )

    def _first_difference(self, unbroken: Trainer, restored: Trainer) -> str | None:
        """Name the first weight in which two trainers differ, or else say if their answers do."""
        restored_weights = restored.weights()
        for name, weight in unbroken.weights().items():
            if not torch.allclose(weight, restored_weights[name], rtol=0, atol=0, equal_nan=True):
                return name
        val = _first(self._data.split("val"), 4 * _QUESTIONS)
        if (unbroken.predict(val) != restored.predict(val)).any():
            return "its answers"
        return None

    def _check_awkward_batches(self) -> None:
        trainer = self._trainer()
        cuts = _start_short_epoch(trainer, _EPOCHS)
        rows = cuts[0] if cuts else np.arange(len(trainer.data.train))
        weights_before = trainer.weights()
        for description, batch in _awkward_batches(trainer, rows):
            trainer.start_epoch(_EPOCHS)
            if self._method.trains and not trainer.step(batch).isfinite():
                raise ContractError(
                    f"the loss is not finite for {description}. Is a count of 0 divided by?"
                )
            for name, weight in trainer.weights().items():
                if weight.isfinite().sum() < weights_before[name].isfinite().sum():
                    raise ContractError(f"{name} is not finite after a step on {description}.")

            trainer.modules.eval()
            with torch.no_grad():
                scores = trainer.method.predict(trainer.model, batch)
            if scores.shape != batch.targets.shape or scores.isnan().any():
                raise ContractError(
                    "`predict` does not give a number for each question and answer of "
                    f"{description}."
                )

    def _check_hidden_regions(self) -> None:
        trainer = self._trainer()
        batch = trainer.data.batch(_first(trainer.data.train, _QUESTIONS))
        every_other_region = torch.arange(batch.mask.shape[1]) % 2 == 0
        visible = batch.region_mask & every_other_region
        noise_where_hidden = torch.randn_like(batch.region_features) * ~visible.unsqueeze(2)

        model = trainer.model.eval()
        logits = model(batch.looking_at(batch.region_features, visible))
        noisy_logits = model(batch.looking_at(batch.region_features + noise_where_hidden, visible))
        if not torch.allclose(logits, noisy_logits, atol=1e-5):
            raise ContractError(
                "the backbone's logits depend on regions where `region_mask` is false."
            )

    def _check_capture(self) -> str | None:
        trainer = self._trainer(TrainingData(self._dataset, self._model.tokeniser, dense=True))
        if trainer.undeclared:
            return trainer.undeclared
        table = trainer.data.on_device(trainer.data.train)
        question_count = len(trainer.data.train)
        index = torch.zeros(_QUESTIONS, dtype=torch.int64)

        def work() -> None:
            with recording():
                if self._method.trains:
                    for loss in trainer.method.losses(trainer.model, table.batch((index,))):
                        trainer.modules.zero_grad()
                        loss.backward()
                trainer.method.predict(trainer.model, table.batch((index,)))

        try:
            for epoch in (1, _EPOCHS):
                trainer.start_epoch(epoch)
                traces = []
                for _ in range(4):
                    index.random_(question_count)
                    traces.append(Trace.of(work, trainer.data.device))
                # The first pass may differ, since it creates whatever is created on first use.
                require_static(traces[1:])
        except NotCapturableError as error:
            raise ContractError(f"{error}. Change that, or remove capturable = True.") from error
        return None

    @cached_property
    def _data(self) -> TrainingData:
        return TrainingData(self._dataset, self._model.tokeniser)

    def _trainer(self, data: TrainingData | None = None, **changes: Any) -> Trainer:
        params = self._method.resolve(self._params | changes, self._model)
        data = data or self._data
        return Trainer(self._method, params, self._model, data, seed=0, epochs=_EPOCHS)


def _first(questions: Questions, count: int) -> Questions:
    return questions[np.arange(min(count, len(questions)))]


def _flat_gradient(loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


def _start_short_epoch(trainer: Trainer, epoch: int) -> list[Indices]:
    """Start an epoch, and return its first few batches with only a few questions in each."""
    trainer.method.progress = (epoch - 0.5) / _EPOCHS
    cuts = trainer.start_epoch(epoch)
    return [cut[:_QUESTIONS] for cut in cuts[:_STEPS]]


def _train_short_epoch(trainer: Trainer, epoch: int) -> None:
    cuts = _start_short_epoch(trainer, epoch)
    list(trainer.steps(cuts))


def _awkward_batches(trainer: Trainer, rows: Indices) -> Iterator[tuple[str, Batch]]:
    """Yield batches that tend to break a loss, each with its description."""
    data = trainer.data
    questions = data.train[rows[:_QUESTIONS]]
    batch = data.batch(questions)
    yield "an ordinary batch", batch
    yield "a batch of one question", data.batch(_first(questions, 1))
    yield "a batch about one image", data.batch(questions[np.zeros(3, np.int64)])

    unanswered = replace(questions, targets=questions.targets * 0)
    yield "questions with no known answer", data.batch(unanswered)

    first_region = batch.region_mask & (torch.arange(batch.mask.shape[1]) == 0)
    yield "images of one region", batch.looking_at(batch.region_features, first_region)

    no_region = torch.zeros_like(batch.region_mask)
    yield "images without regions", batch.looking_at(batch.region_features, no_region)

    if isinstance(trainer.method, CuedMethod):
        cued_rows = list(trainer.method.relevant_cues())
        uncued = np.flatnonzero(~np.isin(data.train.rows, cued_rows))
        if len(uncued):
            yield "questions without cues", data.batch(data.train[uncued[:_QUESTIONS]])
