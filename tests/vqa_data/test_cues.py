import json
import pickle

import numpy as np
import pytest

import goodhart
from study.errors import InputError
from tests.samples import recipe, write_json
from vqa_data.cues import relevance, words_of
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.readers.word_vectors import read_word_vectors
from vqa_data.sealed import SealedAnswers


def test_cue_sets_follow_their_questions_into_open_and_sealed_splits(inputs, tmp_path):
    given = json.loads((inputs / "cues.json").read_text())
    (tmp_path / "c.pkl").write_bytes(
        pickle.dumps({int(key): np.array(scores) for key, scores in given.items()})
    )
    data = prepare(
        tmp_path / "data", recipe(inputs, cues={"a": inputs / "cues.json", "b": tmp_path / "c.pkl"})
    )
    labels = {
        "train": data.labels("train"),
        "val": data.labels("val"),
        **SealedAnswers(data).labels,
    }
    for name in "ab":
        found = {
            data.questions(split)["id"][row]: scores
            for split in labels
            for row, scores in labels[split].cues(name).items()
        }
        assert found.keys() == {key for key, scores in given.items() if scores}
        assert all(np.allclose(scores, given[key]) for key, scores in found.items())


@pytest.mark.parametrize(
    ("cue", "message"),
    [
        ([1, 0], "2 scores, and its image has 1"),
        ([7], "from 0 to 1"),
        ([None], "from 0 to 1"),
        ("x", "flat list"),
    ],
)
def test_a_bad_cue_is_named(cue, message, inputs, tmp_path):
    with pytest.raises(InputError, match=f"question 2000: .*{message}"):
        prepare(
            tmp_path / "data",
            recipe(inputs, cues={"a": write_json(tmp_path / "c.json", {"2000": cue})}),
        )


def test_an_explanation_marks_the_classes_that_it_mentions(tmp_path):
    names, classes = (
        ["cat", "hot dog", "sofa,couch", "person", "dog"],
        np.array([0, 1, 2, 3, 4, -1]),
    )
    assert relevance(words_of("A woman's Cats, on the couch."), classes, names).tolist() == [
        1,
        0,
        1,
        1,
        0,
        0,
    ]
    assert not relevance(words_of("A catalogue."), classes, names).any()
    (tmp_path / "glove.txt").write_text("3 2\nkitten 0.8 0.6\n. . . 1 1\ncat 1 0\ndog -0.5 1\n")
    vectors = read_word_vectors(tmp_path / "glove.txt", {"kitten", "cat", "dog", "."})
    assert relevance(["kitten"], classes, names, vectors).tolist() == pytest.approx(
        [0.8, 0, 0, 0, 0, 0]
    )


def test_explanations_on_features_need_class_names(inputs, tmp_path):
    explanations = write_json(
        tmp_path / "e.json", {f"{image}000": "a thing" for image in range(1, 61)}
    )
    options = {"objects": (), "features": [inputs / "features.tsv"], "explanations": explanations}
    with pytest.raises(InputError, match="--class-names"):
        prepare(tmp_path / "data", recipe(inputs, **options))
    (tmp_path / "names.txt").write_text("thing\r\n" + "other\r\n" * 18)
    data = prepare(tmp_path / "data", recipe(inputs, class_names=tmp_path / "names.txt", **options))
    row, scores = next(iter(data.labels("train").cues("explanations").items()))
    image = data.regions.rows[data.questions("train")["image"][row]]
    assert (scores == (data.regions.classes[data.regions.span(image)] == 0)).all()


def test_derived_cues_mark_the_objects_that_a_question_or_its_answer_names(tmp_path):
    asked = [
        ("Is the dog asleep?", "yes"),
        ("What is on the bench?", "cat"),
        ("Is it raining?", "no"),
    ]
    rows = [
        {"image": image, "question": text, "answer": answer}
        for image in range(10)
        for text, answer in asked
    ]
    names = ["bench", "dog", "cat"]  # Largest first, as regions are stored.
    instances = {
        "images": [{"id": image, "width": 9, "height": 9} for image in range(10)],
        "categories": [{"id": kind, "name": name} for kind, name in enumerate(names)],
        "annotations": [
            {"image_id": image, "category_id": kind, "bbox": [0, 0, 5 - kind, 5]}
            for image in range(10)
            for kind in range(3)
        ],
    }
    files = {
        "questions": write_json(tmp_path / "q.json", rows),
        "objects": write_json(tmp_path / "o.json", instances),
    }
    data = DataSet(goodhart.prepare(tmp_path / "data", **files, shift=0, derive_cues=True))
    expected = {
        "Is the dog asleep?": [0, 1, 0],
        "What is on the bench?": [1, 0, 1],
        "Is it raining?": [],
    }
    for split, labels in {"train": data.labels("train"), **SealedAnswers(data).labels}.items():
        cues = labels.cues("derived")
        for row, text in enumerate(data.questions(split)["text"]):
            assert list(cues.get(row, [])) == expected[text]
