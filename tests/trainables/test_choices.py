"""What methods decide besides their loss: questions, cues, rates and draws."""

import numpy as np
import pytest
import torch

from tests.trainables.kit import trainer_for
from trainables.data.training_data import TrainingData


def questions_in(trainer, epoch):
    return set(np.concatenate(trainer.start_epoch(epoch)))


@pytest.mark.parametrize(("subset", "same"), [("fixed", True), ("variable", False)])
def test_zero_out_subsets(subset, same, data):
    trainer = trainer_for("zero_out", data, fraction=0.25, subset=subset)
    assert len(questions_in(trainer, 1)) == round(len(trainer.data.train) / 4)
    assert (questions_in(trainer, 1) == questions_in(trainer, 2)) == same
    assert trainer.method.learning_rate() == pytest.approx(8e-6)


@pytest.mark.parametrize(
    ("cues", "same"), [("relevant", True), ("irrelevant", True), ("fixed_random", True), ("variable_random", False)]
)
def test_cue_variants_use_the_same_questions(cues, same, data):
    trainer, given = trainer_for("hint", data, cues=cues), data.labels("train").cues("attention")
    assert questions_in(trainer, 1) == set(given)
    batch = trainer.data.batch(trainer.data.train[np.array([max(given)])])
    first = trainer.method.cues(batch)[0]
    trainer.start_epoch(2)
    assert torch.equal(first, trainer.method.cues(batch)[0]) == same
    assert np.allclose(first[0], given[max(given)]) == (cues == "relevant")


def test_training_on_all_questions_or_on_one_answer_type(data):
    assert len(questions_in(trainer_for("scr", data, train_on="all"), 1)) == data.manifest.sizes["train"]
    others = TrainingData(data, answer_type="other")
    assert set(others.labels.answer_types[others.train.rows]) == {"other"}
    assert np.isfinite(trainer_for("hint", others).train_epoch(1))


@pytest.mark.parametrize(
    ("name", "epochs", "rates"),
    [("scr", 16, {7: 5e-5, 8: 1e-4}), ("ssl", 40, {9: 1e-3, 10: 5e-4, 14: 5e-4, 15: 2.5e-4})],
)
def test_published_schedules(name, epochs, rates, data):
    method = trainer_for(name, data, epochs=epochs).method
    for method.epoch, rate in rates.items():
        assert method.learning_rate() == pytest.approx(rate)


@pytest.mark.parametrize(
    ("name", "threshold"), [("random_prior", None), ("inverted_prior", 0.03), ("inverted_prior", 1)]
)
def test_priors_draw_in_proportion(name, threshold, data):
    trainer = trainer_for(name, data, **({"threshold": threshold} if threshold else {}))
    train = trainer.data.train
    counts = train.targets.toarray()[train.types == train.types[0]].sum(axis=0)
    odds = counts
    if threshold and threshold < 1:
        odds = np.array([1 / count if count >= threshold * counts.sum() else 0 for count in counts])
    drawn = np.bincount(trainer.predict(train[np.zeros(8000, int)]), minlength=len(counts))
    assert drawn / 8000 == pytest.approx(odds / odds.sum(), abs=0.02)


def test_retrieval_ranks_by_words_times_image_and_skips_the_question_itself(data):
    trainer = trainer_for("actively_seeking", data, support=4)
    train, store, row = trainer.data.train, data.regions, 100

    def likeness(other):
        looks = [store.features[store.span(train.images[each])].astype(float).sum(axis=0) for each in (row, other)]
        words = len((set(train.tokens[row]) & set(train.tokens[other])) - {0})
        return words * looks[0] @ looks[1] / (np.linalg.norm(looks[0]) * np.linalg.norm(looks[1]) or 1)

    found = trainer.method.retriever.nearest(train[np.array([row])], store)[0]
    best = sorted((likeness(other) for other in range(len(train)) if other != row), reverse=True)[:4]
    assert [likeness(other) for other in found] == pytest.approx(best, rel=1e-4)


def test_unshuffling_draws_equally_from_whole_question_types(data):
    trainer = trainer_for("unshuffling", data, environments=3)
    environment = trainer.method.environment.numpy()
    assert len(set(zip(trainer.data.train.types, environment, strict=True))) == len(set(trainer.data.train.types))
    assert {tuple(np.bincount(environment[cut])) for cut in trainer.start_epoch(1)} == {(21, 21, 21)}
