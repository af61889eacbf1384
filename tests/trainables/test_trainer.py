"""What the trainer promises a method."""

import json
from copy import deepcopy

import numpy as np
import pytest
import torch

from tests import samples
from tests.trainables.kit import trainer_for
from trainables.data.training_data import TrainingData
from trainables.methods import Method
from vqa_data.dataset import DataSet


class Taught(Method):
    fine_tunes = True

    def setup(self, model):
        self.teacher = deepcopy(model).eval().requires_grad_(False)
        self.anchor = (
            model.output.bias.detach().clone()
        )  # Not saved, so a resumed trial must make it again.

    def loss(self, model, batch):
        assert model.training and not any(module.training for module in self.teacher.modules())
        return super().loss(model, batch) + (model(batch) - self.teacher(batch)).square().mean()

    def predict(self, model, batch):
        return self.teacher(batch)


def test_the_teacher_is_the_pretrained_model_and_stays_frozen_also_after_a_resume(data):
    pretraining = trainer_for("butd", data, seed=1, lr=0.05)
    pretraining.train_epoch(1)
    pretrained, val = pretraining.weights(), pretraining.data.split("val")
    first = trainer_for(Taught, data, pretrained=pretrained, lr=0.3)
    first.train_epoch(1)
    resumed = trainer_for(Taught, data, pretrained=pretrained, lr=0.3)
    resumed.restore(first.weights(), first.optimizer_state())
    for trainer in (first, resumed):
        assert (trainer.predict(val) == pretraining.predict(val)).all()
        trainer.train_epoch(2)
        torch.testing.assert_close(
            trainer.method.teacher.state_dict(), pretraining.model.state_dict(), rtol=0, atol=0
        )
        assert torch.equal(trainer.method.anchor, pretrained["model.output.bias"])
        assert not torch.equal(trainer.model.output.bias, trainer.method.anchor)


class Logging(Method):
    def loss(self, model, batch):
        self.log("questions", len(batch))
        self.log("row", batch.rows)
        self.log("diverged", torch.tensor(torch.inf))
        if self.epoch == 1:
            self.log("first_epoch", 7)
        return super().loss(model, batch)


def test_logged_numbers_are_means_over_the_epoch(data):
    trainer = trainer_for(Logging, data)
    for epoch, more in ((1, {"first_epoch": 7}), (2, {})):
        cuts = trainer.start_epoch(epoch)
        trainer.train_epoch(epoch)
        expected = {
            "questions": len(trainer.data.train) / len(cuts),
            "row": np.mean([cut.mean() for cut in cuts]),
        }
        assert trainer.logged == pytest.approx(expected | more)
    with pytest.raises(ValueError, match="Cannot log 'a, b'"):
        trainer.method.log("a, b", 1)


def test_denormals_are_flushed_while_a_method_computes_and_no_longer(data):
    denormal, seen = torch.tensor(1e-40), set()

    class Watching(Method):
        def loss(self, model, batch):
            seen.add(("loss", bool(denormal * 2)))
            return super().loss(model, batch)

        def predict(self, model, batch):
            seen.add(("predict", bool(denormal * 2)))
            return super().predict(model, batch)

    trainer = trainer_for(Watching, data)
    trainer.train_epoch(1)
    trainer.predict(trainer.data.split("val"))
    assert seen == {("loss", False), ("predict", False)}
    assert denormal * 2 > 0


class Vandal(Method):
    def setup(self, model):
        data = self.data
        data.train.targets.data[:] = 0
        data.train.tokens[:] = 1
        data.train.texts[:] = ""
        data.labels.credits.data[:] = 0
        data.answer_prior[:] = 0
        data.answers.reverse()
        data.dataset.vocabulary.words.clear()
        data.dataset.regions.counts[:] = 1
        data.train = data.train[np.arange(5)]


def test_a_method_that_alters_its_data_leaves_the_next_trial_alone(data):
    def trial(given):
        trainer = trainer_for("bias_product", given)
        answers = [
            trainer.data.answers[answer] for answer in trainer.predict(trainer.data.split("val"))
        ]
        return (
            trainer.train_epoch(1),
            answers,
            trainer.data.labels.credits.sum(),
            trainer.data.train.texts[0],
        )

    shared = TrainingData(DataSet(data.path))
    assert shared.answer_prior.any()
    trainer_for(Vandal, shared).train_epoch(1)
    assert trial(shared) == trial(TrainingData(DataSet(data.path)))


def test_running_out_of_gpu_memory_names_the_settings(data):
    class Hungry(Method):
        def loss(self, model, batch):
            raise torch.OutOfMemoryError("CUDA out of memory.")

    with pytest.raises(MemoryError, match=r"batch_size.*resources\.gpu"):
        trainer_for(Hungry, data).train_epoch(1)


@pytest.mark.parametrize("name", ["butd", "actively_seeking"])
def test_it_answers_another_data_sets_questions(name, data, tmp_path):
    """Some of the same scenes, stored in another order and with a vocabulary of their own."""
    inputs = samples.write_inputs(tmp_path / "inputs", 150)
    instances = json.loads((inputs / "instances.json").read_text())
    renamed = {
        "images": [image | {"id": 1000 - image["id"]} for image in instances["images"][::-1]],
        "annotations": [
            each | {"image_id": 1000 - each["image_id"]} for each in instances["annotations"]
        ],
    }
    samples.write_json(inputs / "instances.json", instances | renamed)
    for key in ("questions", "annotations"):
        rows = json.loads((inputs / f"{key}.json").read_text())[key][:400]
        samples.write_json(
            inputs / f"{key}.json",
            {key: [row | {"image_id": 1000 - row["image_id"]} for row in rows]},
        )
    other = samples.prepare(tmp_path / "other", samples.recipe(inputs, shift=0))
    assert other.vocabulary.answers != data.vocabulary.answers

    trainer = trainer_for(name, data, model={"hidden": 32})
    for key, weights in trainer.model.named_parameters():
        weights.detach().mul_(
            0 if key.endswith("bias") else 3
        )  # So that the answer turns on question and image.
    own = dict(
        zip(
            data.questions("ood_test")["id"],
            trainer.predict(trainer.data.split("ood_test")),
            strict=True,
        )
    )
    theirs = dict(
        zip(other.questions("train")["id"], trainer.predict_for(other, "train"), strict=True)
    )
    both = own.keys() & theirs.keys()
    assert len({own[key] for key in both}) > 3 and all(own[key] == theirs[key] for key in both)

    wider = samples.prepare(
        tmp_path / "wider",
        samples.recipe(
            samples.write_inputs(tmp_path / "more"),
            objects=[],
            features=[tmp_path / "more/features.tsv"],
        ),
    )
    with pytest.raises(ValueError, match="features each"):
        trainer.predict_for(wider, "val")
