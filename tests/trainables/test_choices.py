"""Test what methods decide besides their loss: questions, cues, rates and draws."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests import samples
from tests.trainables.kit import CLASSES, trainer_for
from trainables.data.training_data import TrainingData
from trainables.methods.cf_vqa import CfVqa
from trainables.methods.css import Css
from trainables.methods.inverted_prior import InvertedPrior
from trainables.settings import MODELS


def questions_in(trainer, epoch):
    return set(np.concatenate(trainer.start_epoch(epoch)))


@pytest.mark.parametrize(("subset", "same"), [("fixed", True), ("variable", False)])
def test_zero_out_trains_on_a_subset_that_stays_or_changes(subset, same, data):
    trainer = trainer_for("zero_out", data, fraction=0.25, subset=subset)
    assert len(questions_in(trainer, 1)) == round(len(trainer.data.train) / 4)
    assert (questions_in(trainer, 1) == questions_in(trainer, 2)) == same
    assert trainer.method.learning_rate() == pytest.approx(8e-6)


@pytest.mark.parametrize(
    ("cues", "same"),
    [("relevant", True), ("irrelevant", True), ("fixed_random", True), ("variable_random", False)],
)
def test_cue_variants_use_the_same_questions(cues, same, data):
    trainer = trainer_for("hint", data, cues=cues)
    true_cues = data.labels("train").cues("attention")
    assert questions_in(trainer, 1) == set(true_cues)

    row = max(true_cues)
    batch = trainer.data.batch(trainer.data.train[np.array([row])])
    in_first_epoch, _ = trainer.method.cues(batch)
    trainer.start_epoch(2)
    in_second_epoch, _ = trainer.method.cues(batch)
    assert torch.equal(in_first_epoch, in_second_epoch) == same
    assert np.allclose(in_first_epoch[0], true_cues[row]) == (cues == "relevant")


@pytest.mark.parametrize(
    ("available", "for_hint", "for_scr"),
    [
        (["derived", "explanations"], "explanations", "explanations"),
        (["attention", "derived"], "attention", "attention"),
        (["attention", "derived", "explanations"], "attention", "explanations"),
        (["derived"], "derived", "derived"),
    ],
)
def test_cues_from_people_are_taken_before_derived_ones(available, for_hint, for_scr):
    dataset = SimpleNamespace(manifest=SimpleNamespace(cue_sets=available))
    params = SimpleNamespace(cue_set=None)
    assert CLASSES["hint"].cue_set(params, dataset) == for_hint
    assert CLASSES["scr"].cue_set(params, dataset) == for_scr


@pytest.mark.parametrize("name", ["butd", "updn"])
def test_a_model_under_a_papers_name_takes_no_shortcut(name):
    assert not MODELS[name].grouped_batches
    assert not MODELS[name].own["shared_dropout"]


def test_a_cued_method_can_train_on_all_questions(data):
    trainer = trainer_for("scr", data, train_on="all")
    assert len(questions_in(trainer, 1)) == data.manifest.sizes["train"]


def test_a_cued_method_can_train_on_one_answer_type(data):
    others = TrainingData(data, answer_type="other")
    assert set(others.labels.answer_types[others.train.rows]) == {"other"}
    assert np.isfinite(trainer_for("hint", others).train_epoch(1))


@pytest.mark.parametrize(
    ("name", "epochs", "rates"),
    [("scr", 16, {7: 5e-5, 8: 1e-4}), ("ssl", 40, {9: 1e-3, 10: 5e-4, 14: 5e-4, 15: 2.5e-4})],
)
def test_the_rate_follows_the_published_schedule(name, epochs, rates, data):
    method = trainer_for(name, data, epochs=epochs).method
    for epoch, rate in rates.items():
        method.epoch = epoch
        assert method.learning_rate() == pytest.approx(rate)


def test_rubis_rate_peaks_at_twice_the_codes_base(data):
    method = trainer_for("rubi", data).method
    for progress, rate in {0: 0.5 * 3e-4, 0.5: 2 * 3e-4}.items():
        method.progress = progress
        assert method.learning_rate() == pytest.approx(rate)


def test_random_prior_draws_in_proportion(data):
    trainer = trainer_for("random_prior", data)
    train = trainer.data.train
    counts = train.targets.toarray()[train.types == train.types[0]].sum(axis=0)
    first_question_repeated = train[np.zeros(8000, int)]
    drawn = np.bincount(trainer.predict(first_question_repeated), minlength=len(counts))
    assert drawn / 8000 == pytest.approx(counts / counts.sum(), abs=0.02)


@pytest.fixture(scope="module")
def data_with_known_counts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counted")
    answer_counts = {
        "How many?": {"1": 80, "2": 40, "3": 20, "4": 10, "yes": 1},
        "Is it?": {"yes": 30, "no": 15},
        "Why?": {"rain": 6, "fun": 3},
    }
    rows = []
    for text, counts in answer_counts.items():
        for answer, count in counts.items():
            rows += [f"{text},{answer},3\n"] * count
    for name in ("train", "test"):
        (folder / f"{name}.csv").write_text("question,answer,image\n" + "".join(rows * 10))
    recipe = samples.Recipe(
        questions=[folder / "train.csv"],
        test_questions=[folder / "test.csv"],
        objects=[samples.write_inputs(folder / "inputs", 5) / "instances.json"],
        holdout=10,
    )
    return samples.prepare(folder / "data", recipe)


@pytest.mark.parametrize(
    ("params", "text", "odds"),
    [
        ({}, "How many?", {"1": 1, "2": 2, "3": 4}),
        ({}, "Is it?", {"yes": 1, "no": 2}),
        ({}, "Why?", {"rain": 2, "fun": 1}),  # All are rare, so nothing is inverted.
        ({"threshold": 0}, "How many?", {"1": 1, "2": 2, "3": 4, "yes": 80}),
        ({"numerals": None}, "How many?", {"1": 1, "2": 2, "3": 4, "4": 8}),
    ],
)
def test_inverted_prior_drops_rare_answers_and_inverts_the_rest(
    params, text, odds, data_with_known_counts
):
    trainer = trainer_for("inverted_prior", data_with_known_counts, **params)
    train = trainer.data.train
    row = list(train.texts).index(text)
    answer_ids = trainer.predict(train[np.full(4000, row)])

    drawn = Counter(trainer.data.answers[answer_id] for answer_id in answer_ids)
    shares = {answer: count / 4000 for answer, count in drawn.items()}
    expected = {answer: weight / sum(odds.values()) for answer, weight in odds.items()}
    assert shares == pytest.approx(expected, abs=0.03)


def test_the_values_that_older_studies_store_are_valid():
    stored = {"lr": 3e-4, "batch_size": 256, "optimizer": "adam", "dropout": 0.5}
    assert CfVqa.recorded(stored | {"floor": 0.0}).floor == 0
    assert InvertedPrior.recorded(stored | {"numerals": None}).numerals is None


def test_cf_vqas_floor_bounds_the_fused_score(data):
    for floor, expected in ((1e-12, np.log(1e-12)), (0, -100)):
        method = trainer_for("cf_vqa", data, floor=floor).method
        assert method._fused(torch.tensor(-100.0)).item() == pytest.approx(expected)


def test_css_derives_its_cues_from_an_object_list(tmp_path):
    data = samples.tiny_data(tmp_path, cues={})
    trainer = trainer_for("css", data, visual_share=1)
    Css.check(trainer.method.params, data)
    assert Css.cue_set(trainer.method.params, data) is None
    assert np.isfinite(trainer.train_epoch(1))
    cues, _ = trainer.method.cues(trainer.data.batch(trainer.data.train))
    assert cues.any()


def test_retrieval_ranks_by_words_times_image_and_skips_the_question_itself(data):
    trainer = trainer_for("actively_seeking", data, support=4)
    train = trainer.data.train
    store = data.regions
    asked = 100

    def image_direction(row):
        total = store.features[store.span(train.images[row])].astype(float).sum(axis=0)
        return total / (np.linalg.norm(total) or 1)

    def similarity(row):
        shared_words = (set(train.tokens[asked]) & set(train.tokens[row])) - {0}
        return len(shared_words) * image_direction(asked) @ image_direction(row)

    (neighbours,) = trainer.method.retriever.nearest(train[np.array([asked])], store)
    all_similarities = [similarity(row) for row in range(len(train)) if row != asked]
    best = sorted(all_similarities, reverse=True)[:4]
    assert [similarity(row) for row in neighbours] == pytest.approx(best, rel=1e-4)


def test_unshuffling_draws_equally_from_whole_question_types(data):
    trainer = trainer_for("unshuffling", data, environments=3)
    types = trainer.data.train.types
    environments = trainer.method.environment.numpy()
    for question_type in set(types):
        assert len(set(environments[types == question_type])) == 1

    shares = {tuple(np.bincount(environments[cut])) for cut in trainer.start_epoch(1)}
    assert shares == {(21, 21, 21)}
