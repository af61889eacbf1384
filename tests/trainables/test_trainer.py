"""Test what the trainer promises a method."""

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


class WithTeacher(Method):
    fine_tunes = True

    def setup(self, model):
        self.teacher = deepcopy(model).eval().requires_grad_(False)
        # This is not saved, so a resumed trial must make it again.
        self.anchor = model.output.bias.detach().clone()

    def loss(self, model, batch):
        assert model.training
        assert not any(module.training for module in self.teacher.modules())
        return super().loss(model, batch) + (model(batch) - self.teacher(batch)).square().mean()

    def predict(self, model, batch):
        return self.teacher(batch)


def test_the_teacher_is_the_pretrained_model_and_stays_frozen_also_after_a_resume(data):
    pretraining = trainer_for("butd", data, seed=1, lr=0.05)
    pretraining.train_epoch(1)
    pretrained = pretraining.weights()
    val = pretraining.data.split("val")
    first = trainer_for(WithTeacher, data, pretrained=pretrained, lr=0.3)
    first.train_epoch(1)
    resumed = trainer_for(WithTeacher, data, pretrained=pretrained, lr=0.3)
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
    for epoch in (1, 2):
        cuts = trainer.start_epoch(epoch)
        trainer.train_epoch(epoch)
        expected = {
            "questions": len(trainer.data.train) / len(cuts),
            "row": np.mean([cut.mean() for cut in cuts]),
        }
        if epoch == 1:
            expected["first_epoch"] = 7
        assert trainer.logged == pytest.approx(expected)


def test_a_logged_name_must_be_a_plain_word(data):
    trainer = trainer_for(Logging, data)
    with pytest.raises(ValueError, match="Cannot log 'a, b'"):
        trainer.method.log("a, b", 1)


def test_denormals_are_flushed_while_a_method_computes_and_no_longer(data):
    denormal = torch.tensor(1e-40)
    is_nonzero_in = set()

    class Watching(Method):
        def loss(self, model, batch):
            is_nonzero_in.add(("loss", bool(denormal * 2)))
            return super().loss(model, batch)

        def predict(self, model, batch):
            is_nonzero_in.add(("predict", bool(denormal * 2)))
            return super().predict(model, batch)

    trainer = trainer_for(Watching, data)
    trainer.train_epoch(1)
    trainer.predict(trainer.data.split("val"))
    assert is_nonzero_in == {("loss", False), ("predict", False)}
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
    def trial(training_data):
        trainer = trainer_for("bias_product", training_data)
        answer_ids = trainer.predict(trainer.data.split("val"))
        loss = trainer.train_epoch(1)
        return {
            "answers": [trainer.data.answers[answer_id] for answer_id in answer_ids],
            "loss": loss,
            "total credit": trainer.data.labels.credits.sum(),
            "first question": trainer.data.train.texts[0],
        }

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


def rearranged_data(folder):
    """Prepare some of the same scenes, stored in another order and with their own vocabulary."""

    def renumbered(rows, key):
        return [row | {key: 1000 - row[key]} for row in rows]

    inputs = samples.write_inputs(folder / "inputs", 150)
    instances = json.loads((inputs / "instances.json").read_text())
    instances["images"] = renumbered(reversed(instances["images"]), "id")
    instances["annotations"] = renumbered(instances["annotations"], "image_id")
    samples.write_json(inputs / "instances.json", instances)
    for key in ("questions", "annotations"):
        path = inputs / f"{key}.json"
        rows = json.loads(path.read_text())[key][:400]
        samples.write_json(path, {key: renumbered(rows, "image_id")})
    return samples.prepare(folder / "other", samples.recipe(inputs, shift=0))


@pytest.mark.parametrize("name", ["butd", "actively_seeking"])
def test_it_answers_another_data_sets_questions(name, data, tmp_path):
    other = rearranged_data(tmp_path)
    assert other.vocabulary.answers != data.vocabulary.answers
    trainer = trainer_for(name, data, model={"hidden": 32})
    # Large weights and no biases make the answer depend on the question and the image.
    for key, parameter in trainer.model.named_parameters():
        factor = 0 if key.endswith("bias") else 3
        parameter.detach().mul_(factor)

    answers_here = trainer.predict(trainer.data.split("ood_test"))
    answers_there = trainer.predict_for(other, "train")

    here = dict(zip(data.questions("ood_test")["id"], answers_here, strict=True))
    there = dict(zip(other.questions("train")["id"], answers_there, strict=True))
    shared_ids = here.keys() & there.keys()
    assert len({here[question_id] for question_id in shared_ids}) > 3
    assert all(here[question_id] == there[question_id] for question_id in shared_ids)


def test_it_refuses_a_data_set_with_another_number_of_features(data, tmp_path):
    inputs = samples.write_inputs(tmp_path / "inputs")
    recipe = samples.recipe(inputs, objects=[], features=[inputs / "features.tsv"])
    wider = samples.prepare(tmp_path / "wider", recipe)
    with pytest.raises(ValueError, match="features each"):
        trainer_for("butd", data).predict_for(wider, "val")
