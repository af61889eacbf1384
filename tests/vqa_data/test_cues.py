"""Cues come from files of scores, from explanations, or from the questions themselves."""

import json
import pickle

import numpy as np
import pytest

import goodhart
from study.errors import InputError
from tests import commands
from tests.samples import recipe, write_json
from vqa_data.cues import relevance, words_of
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.readers.word_vectors import read_word_vectors
from vqa_data.sealed import SealedAnswers

CLASS_NAMES = ["cat", "hot dog", "sofa,couch", "person", "dog"]
CLASSES = np.array([0, 1, 2, 3, 4, -1])  # The last region has no class.


def cues_by_id(data, name):
    """Return a cue set's cues in the open and the sealed splits."""
    labels_by_split = {split: data.labels(split) for split in ("train", "val")}
    labels_by_split |= SealedAnswers(data).labels
    cues = {}
    for split, labels in labels_by_split.items():
        ids = data.questions(split)["id"]
        for row, cue in labels.cues(name).items():
            cues[ids[row]] = cue
    return cues


def test_cue_sets_follow_their_questions_into_open_and_sealed_splits(inputs, tmp_path):
    given = json.loads((inputs / "cues.json").read_text())
    as_arrays = {int(question_id): np.array(scores) for question_id, scores in given.items()}
    (tmp_path / "cues.pkl").write_bytes(pickle.dumps(as_arrays))
    files = {"from_json": [inputs / "cues.json"], "from_pickle": [tmp_path / "cues.pkl"]}

    data = prepare(tmp_path / "data", recipe(inputs, cues=files))

    for name in files:
        stored = cues_by_id(data, name)
        assert stored.keys() == {question_id for question_id, scores in given.items() if scores}
        for question_id, scores in stored.items():
            assert np.allclose(scores, given[question_id])


def test_cues_and_explanations_in_several_files_are_merged(inputs, tmp_path):
    first_cues = write_json(tmp_path / "first.json", {"2000": [1]})
    second_cues = tmp_path / "second.pkl"
    second_cues.write_bytes(pickle.dumps({2001: np.array([0.5])}))
    categories = json.loads((inputs / "instances.json").read_text())["categories"]
    every_class = " ".join(category["name"] for category in categories)
    first_sentences = write_json(tmp_path / "3000.json", {3000: [every_class]})
    second_sentences = write_json(tmp_path / "4000.json", {4000: [every_class]})

    output = commands.goodhart(
        "prepare",
        tmp_path / "data",
        f"--questions={inputs / 'questions.json'}",
        f"--annotations={inputs / 'annotations.json'}",
        f"--objects={inputs / 'instances.json'}",
        f"--cues=hints={first_cues}",
        f"--cues=hints={second_cues}",
        f"--explanations={first_sentences}",
        f"--explanations={second_sentences}",
    )

    data = DataSet(tmp_path / "data")
    assert cues_by_id(data, "hints").keys() == {"2000", "2001"}
    assert cues_by_id(data, "explanations").keys() == {"3000", "4000"}
    assert "Cues go by position" in output.err


def test_two_files_of_one_set_cannot_give_a_question_different_cues(inputs, tmp_path):
    first = write_json(tmp_path / "first.json", {"2000": [1]})
    second = write_json(tmp_path / "second.json", {"2000": [0]})
    with pytest.raises(InputError, match="another cue"):
        prepare(tmp_path / "data", recipe(inputs, cues={"hints": [first, second]}))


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
    path = write_json(tmp_path / "cues.json", {"2000": cue})
    with pytest.raises(InputError, match=f"question 2000: .*{message}"):
        prepare(tmp_path / "data", recipe(inputs, cues={"hints": [path]}))


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A woman's Cats, on the couch.", [1, 0, 1, 1, 0, 0]),
        ("A catalogue.", [0, 0, 0, 0, 0, 0]),
    ],
)
def test_an_explanation_marks_the_classes_that_it_mentions(sentence, expected):
    assert relevance(words_of(sentence), CLASSES, CLASS_NAMES).tolist() == expected


def test_with_word_vectors_a_similar_word_marks_a_class(tmp_path):
    (tmp_path / "glove.txt").write_text("3 2\nkitten 0.8 0.6\n. . . 1 1\ncat 1 0\ndog -0.5 1\n")
    vectors = read_word_vectors(tmp_path / "glove.txt", {"kitten", "cat", "dog", "."})
    scores = relevance(["kitten"], CLASSES, CLASS_NAMES, vectors)
    assert scores.tolist() == pytest.approx([0.8, 0, 0, 0, 0, 0])


def test_explanations_on_features_need_class_names(inputs, tmp_path):
    sentences = {f"{image}000": "a thing" for image in range(1, 61)}
    options = {
        "objects": (),
        "features": [inputs / "features.tsv"],
        "explanations": [write_json(tmp_path / "explanations.json", sentences)],
    }
    with pytest.raises(InputError, match="--class-names"):
        prepare(tmp_path / "data", recipe(inputs, **options))

    (tmp_path / "names.txt").write_text("thing\r\n" + "other\r\n" * 18)
    data = prepare(tmp_path / "data", recipe(inputs, class_names=tmp_path / "names.txt", **options))

    cues = data.labels("train").cues("explanations")
    row = min(cues)
    image = data.questions("train")["image"][row]
    classes = data.regions.classes[data.regions.span(data.regions.rows[image])]
    is_thing = classes == 0
    assert cues[row].tolist() == is_thing.tolist()


def test_derived_cues_mark_the_objects_that_a_question_or_its_answer_names(tmp_path):
    names = ["bench", "dog", "cat"]  # The largest comes first, as regions are stored.
    answers = {"Is the dog asleep?": "yes", "What is on the bench?": "cat", "Is it raining?": "no"}
    expected_cues = {
        "Is the dog asleep?": [0, 1, 0],
        "What is on the bench?": [1, 0, 1],
        "Is it raining?": [],
    }
    questions = [
        {"image": image, "question": text, "answer": answer}
        for image in range(10)
        for text, answer in answers.items()
    ]
    instances = {
        "images": [{"id": image, "width": 9, "height": 9} for image in range(10)],
        "categories": [{"id": class_id, "name": name} for class_id, name in enumerate(names)],
        "annotations": [
            {"image_id": image, "category_id": class_id, "bbox": [0, 0, 5 - class_id, 5]}
            for image in range(10)
            for class_id in range(3)
        ],
    }

    path = goodhart.prepare(
        tmp_path / "data",
        questions=write_json(tmp_path / "questions.json", questions),
        objects=write_json(tmp_path / "instances.json", instances),
        shift=0,
        derive_cues=True,
    )

    data = DataSet(path)
    cues = cues_by_id(data, "derived")
    for split in data.manifest.sizes:
        for question in data.questions(split).itertuples():
            assert list(cues.get(question.id, [])) == expected_cues[question.text]
