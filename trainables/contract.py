"""What every method and backbone must do, tried on a few small batches."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.capturable import NotCapturableError, recording
from trainables.data.batch import Batch
from trainables.data.questions import Indices
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss
from trainables.settings import ModelSettings
from trainables.training.tracing import Trace, require_static
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet

_EPOCHS, _STEPS, _QUESTIONS = 4, 2, 12


class ContractError(AssertionError):
    """A method or backbone breaks a promise. The message says which, and how."""


class Contract:
    """Each check raises ContractError, or returns why it does not apply."""

    def __init__(
        self,
        method: type[Method],
        params: Mapping[str, Any],
        model: ModelSettings,
        dataset: DataSet,
    ) -> None:
        self._method, self._params, self._model, self._dataset = (
            method,
            dict(params),
            model,
            dataset,
        )

    def check(self) -> dict[str, str]:
        """For each promise, "passed" or why it was skipped. Raises ContractError with all that are broken."""
        checks: dict[str, Callable[[], str | None]] = {
            "strength 0 is plain": self._strength_zero,
            "a checkpoint restores it": self._checkpoint,
            "awkward batches stay finite": self._awkward_batches,
            "hidden regions stay hidden": self._hidden_regions,
            "it is safe to capture": self._capture,
        }
        outcomes, broken = {}, []
        for promise, check in checks.items():
            try:
                with torch.random.fork_rng([]):
                    outcomes[promise] = f"skipped: {reason}" if (reason := check()) else "passed"
            except ContractError as error:
                broken.append(f'  Not true that "{promise}": {error}')
        if broken:
            raise ContractError(
                "\n".join([f"{self._method.__name__} on {self._model.backbone}:", *broken])
            )
        return outcomes

    def _strength_zero(self) -> str | None:
        if "strength" not in self._method.Params.model_fields or not self._method.trains:
            return "it has no strength"
        if not self._method.zero_is_plain:
            return "zero_is_plain is False"
        remedy = "Multiply all that it adds by the strength, or declare zero_is_plain = False."
        trainer = self._trainer(strength=0)
        model, parameters = (
            trainer.model,
            [each for each in trainer.model.parameters() if each.requires_grad],
        )
        for epoch in (1, _EPOCHS):
            batch = trainer.data.batch(trainer.data.train[self._start(trainer, epoch)[0]])
            model.eval()  # Without dropout, two passes can be compared.
            plain, own = (
                answer_loss(model(batch), batch.targets),
                sum(trainer.method.losses(model, batch)),
            )
            assert isinstance(own, Tensor)
            found, expected = (
                torch.cat(
                    [
                        slope.flatten()
                        for slope in torch.autograd.grad(loss, parameters, materialize_grads=True)
                    ]
                )
                for loss in (own, plain)
            )
            if not (found - expected).norm() <= 1e-4 * expected.norm():
                raise ContractError(
                    f"at strength 0, in epoch {epoch} of {_EPOCHS}, its loss ({own:.4g}) gives the backbone other "
                    f"gradients than the plain loss ({plain:.4g}). {remedy}"
                )
        trainer.modules.eval()
        if not torch.equal(
            trainer.method.predict(model, batch).argmax(dim=1), model(batch).argmax(dim=1)
        ):
            raise ContractError(
                f"at strength 0, `predict` gives other answers than the backbone. {remedy}"
            )
        return None

    def _checkpoint(self) -> None:
        unbroken = self._trainer()
        self._train(unbroken, _EPOCHS - 1)
        restored = self._trainer()
        try:
            restored.restore(unbroken.weights(), unbroken.optimizer_state())
        except RuntimeError as error:
            raise ContractError(
                f"its weights do not load. Make every layer and buffer in `setup`. {error}"
            ) from error
        for trainer in (unbroken, restored):
            self._train(trainer, _EPOCHS)
        expected, found = unbroken.weights(), restored.weights()
        differing = [
            key
            for key in expected
            if not torch.allclose(expected[key], found[key], 0, 0, equal_nan=True)
        ]
        val = self._data.split("val")
        val = val[np.arange(len(val))[: 4 * _QUESTIONS]]
        if differing or (unbroken.predict(val) != restored.predict(val)).any():
            raise ContractError(
                f"a resumed run differs from an unbroken one in {differing[0] if differing else 'its answers'}. "
                "Keep state in an nn.Buffer, and draw only with torch or self.random."
            )

    def _awkward_batches(self) -> None:
        trainer = self._trainer()
        cuts = self._start(trainer, _EPOCHS)
        before = trainer.weights()
        for description, batch in _awkward(
            trainer, cuts[0] if cuts else np.arange(len(trainer.data.train))
        ):
            trainer.start_epoch(_EPOCHS)
            if self._method.trains and not trainer.step(batch).isfinite():
                raise ContractError(
                    f"the loss is not finite for {description}. Is a count of 0 divided by?"
                )
            for key, tensor in trainer.weights().items():
                if tensor.isfinite().sum() < before[key].isfinite().sum():
                    raise ContractError(f"{key} is not finite after a step on {description}.")
            trainer.modules.eval()
            with torch.no_grad():
                scores = trainer.method.predict(trainer.model, batch)
            if scores.shape != batch.targets.shape or scores.isnan().any():
                raise ContractError(
                    f"`predict` does not give a number for each question and answer of {description}."
                )

    def _hidden_regions(self) -> None:
        trainer = self._trainer()
        batch = trainer.data.batch(
            trainer.data.train[np.arange(len(trainer.data.train))[:_QUESTIONS]]
        )
        visible = batch.region_mask & (torch.arange(batch.mask.shape[1]) % 2 == 0)
        altered = batch.region_features + torch.randn_like(
            batch.region_features
        ) * ~visible.unsqueeze(2)
        logits = [
            trainer.model.eval()(batch.looking_at(each, visible))
            for each in (batch.region_features, altered)
        ]
        if not torch.allclose(logits[0], logits[1], atol=1e-5):
            raise ContractError(
                "the backbone's logits depend on regions where `region_mask` is false."
            )

    def _capture(self) -> str | None:
        trainer = self._trainer(TrainingData(self._dataset, self._model.tokeniser, dense=True))
        if trainer.undeclared:
            return trainer.undeclared
        table, count = trainer.data.on_device(trainer.data.train), len(trainer.data.train)
        index = torch.zeros(_QUESTIONS, dtype=torch.int64)

        def work() -> None:
            with recording():
                for loss in (
                    trainer.method.losses(trainer.model, table.batch((index,)))
                    if self._method.trains
                    else ()
                ):
                    trainer.modules.zero_grad()
                    loss.backward()
                trainer.method.predict(trainer.model, table.batch((index,)))

        try:
            for epoch in (1, _EPOCHS):
                trainer.start_epoch(epoch)
                traces = []
                for _ in range(4):  # The first may make what is made on first use.
                    index.random_(count)
                    traces.append(Trace.of(work, trainer.data.device))
                require_static(traces[1:])
        except NotCapturableError as error:
            raise ContractError(f"{error}. Change that, or remove capturable = True.") from error
        return None

    @cached_property
    def _data(self) -> TrainingData:
        return TrainingData(self._dataset, self._model.tokeniser)

    def _trainer(self, data: TrainingData | None = None, **changes: Any) -> Trainer:
        params = self._method.resolve(self._params | changes, self._model)
        return Trainer(
            self._method, params, self._model, data or self._data, seed=0, epochs=_EPOCHS
        )

    def _start(self, trainer: Trainer, epoch: int) -> list[Indices]:
        trainer.method.progress = (epoch - 0.5) / _EPOCHS
        return [cut[:_QUESTIONS] for cut in trainer.start_epoch(epoch)[:_STEPS]]

    def _train(self, trainer: Trainer, epoch: int) -> None:
        list(trainer.steps(self._start(trainer, epoch)))


def _awkward(trainer: Trainer, rows: Indices) -> Iterator[tuple[str, Batch]]:
    data, method = trainer.data, trainer.method
    questions = data.train[rows[:_QUESTIONS]]
    batch = data.batch(questions)
    showing, places = (
        partial(batch.looking_at, batch.region_features),
        torch.arange(batch.mask.shape[1]),
    )
    yield "an ordinary batch", batch
    yield "a batch of one question", data.batch(questions[np.arange(1)])
    yield "a batch about one image", data.batch(questions[np.zeros(3, np.int64)])
    yield (
        "questions with no known answer",
        data.batch(replace(questions, targets=questions.targets * 0)),
    )
    yield "images of one region", showing(batch.region_mask & (places == 0))
    yield "images without regions", showing(batch.region_mask & False)
    if isinstance(method, CuedMethod):
        uncued = np.flatnonzero(~np.isin(data.train.rows, list(method.relevant_cues())))
        if len(uncued):
            yield "questions without cues", data.batch(data.train[uncued[:_QUESTIONS]])
