"""`prepare` on the questions, answers and cues that public data sets ship."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from study.commands.preparing import prepare
from study.errors import InputError, InputWarning
from tests.commands import goodhart
from tests.samples import write_json
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import DataSet
from vqa_data.readers.questions import QuestionReader
from vqa_data.sealed import SealedAnswers

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


def rows(count=20, first=0, **columns):
    usual = [
        {
            "question_id": n,
            "image": n // 2,
            "question": ("Is it red?", "How many?")[n % 2],
            "answer": ("no", "2")[n % 2],
        }
        for n in range(first, first + count)
    ]
    return [row | columns for row in usual]


def prepared(folder, train, test, **options):
    files = write_json(folder / "train.json", train), write_json(folder / "test.json", test)
    return DataSet(prepare(folder / "data", questions=files[0], test_questions=files[1], **options))


def key_of(data):
    return AnswerKey.of_split(data, "ood_test", SealedAnswers(data).labels["ood_test"])


def read(path):
    return QuestionReader().questions([path], [], "row-")


@pytest.mark.parametrize(
    "cell",
    [
        "['red', 'red', \"it's\"]",
        '["red", "red", "it\'s"]',
        "['red' 'red'\n \"it's\"]",
        "('red', 'red', \"it's\")",
        "[np.str_('red'), np.str_('red'), np.str_(\"it's\")]",
        "[{'answer': 'red', 'answer_id': 1}\n {'answer': 'red'} {'answer': \"it's\"}]",
    ],
)
def test_a_list_in_a_cell_is_a_list(cell, tmp_path):
    pd.DataFrame(rows(1, answer=cell)).to_csv(tmp_path / "t.csv")
    (question,) = read(tmp_path / "t.csv")
    assert (question.answers, question.answer) == (("red", "red", "it's"), "red")


def test_brackets_alone_make_no_list_and_a_broken_list_is_named(tmp_path):
    assert read(write_json(tmp_path / "t.json", rows(1, answer="[unclear]")))[0].answers == (
        "[unclear]",
    )
    with pytest.raises(InputError, match=r"record 1: .*begins like a list"):
        read(write_json(tmp_path / "t.json", rows(1, answer="['red', 'bl")))


@pytest.mark.parametrize(
    "written", ["1,234,500", "1\xa0234\xa0500", "1.234500E+06", "1234500.0", "\uff11234500"]
)
def test_an_id_survives_a_spreadsheet(written, tmp_path):
    (question,) = read(write_json(tmp_path / "t.json", rows(1, question_id=written, image=written)))
    assert (question.id, question.image) == ("1234500", "1234500")


def test_keys_are_ids_and_a_repeating_id_column_is_not(tmp_path):
    keyed = {
        "007": {
            "question": "Is it?",
            "imageId": "n5",
            "answer": "no",
            "annotations": {"answer": {}},
        }
    }
    assert [(q.id, q.image) for q in read(write_json(tmp_path / "g.json", keyed))] == [
        ("007", "n5")
    ]
    repeating = [{"id": 5, "image": 5, "question": "Is it?", "answer": "no"}] * 2
    assert [q.id for q in read(write_json(tmp_path / "r.json", repeating))] == [
        "row-1-1",
        "row-1-2",
    ]


def test_soft_scores_are_the_credits(tmp_path):
    labels = [{"5": 0.9, "2": 1}, {}]
    test = [
        {"question_id": n, "img_id": 1, "sent": "How many?", "label": label}
        for n, label in enumerate(labels, 90)
    ]
    data = prepared(tmp_path, rows(), test)
    sealed = SealedAnswers(data).labels["ood_test"]
    assert sealed.answers[0] == "2"
    assert sealed.credits.toarray()[:, data.vocabulary.answers.index("2")].tolist() == [1, 0]
    assert key_of(data).credit([0, 0, 0, 1], ["two", "5", "7", "2"])[0].tolist() == [1, 0.9, 0, 0]
    with pytest.raises(InputError, match="score 7 is not a number from 0 to 1"):
        read(write_json(tmp_path / "t.json", rows(1, answer={"yes": 7})))


@pytest.mark.parametrize(
    ("data_format", "credit", "words"), [(1, 2 / 3, ["几只猫\uff1f"]), (2, 1, ["几", "只", "猫"])]
)
def test_a_data_set_keeps_its_rules(data_format, credit, words, tmp_path):
    changes = {"answer": ["2"] * 3, "question": "几只猫\uff1f"}
    data = prepared(tmp_path, rows(**changes), rows(2, 50, **changes), data_format=data_format)
    assert data.labels("train").credits.max() == pytest.approx(credit)
    assert key_of(data).credit([0], ["2"])[0] == pytest.approx([credit])
    assert data.words("几只猫\uff1f", "butd") == words
    assert data.vocabulary.words == sorted(words)


def test_a_confounder_with_one_value_is_no_shift(tmp_path):
    answers = [
        row | {"answer": f"{row['answer']} {row['question_id'] % 3}"}
        for row in rows(60, question_type="open")
    ]
    command = "prepare", tmp_path / "data", "--questions", write_json(tmp_path / "q.json", answers)
    refusal = goodhart(*command, code=2).err
    assert "has 1 value" in refusal and "--column question_type= (which derives 2 types" in refusal
    goodhart(*command, "--column", "question_type=")
    assert DataSet(tmp_path / "data").vocabulary.question_types == ["how many", "is it"]


def test_ids_may_start_again_but_then_name_no_cue(tmp_path):
    test = rows(4, image=7)
    assert prepared(tmp_path, rows(), test).questions("ood_test")["id"].tolist() == [
        "0",
        "1",
        "2",
        "3",
    ]
    (tmp_path / "cued/features").mkdir(parents=True)
    for image in range(10):
        np.save(tmp_path / f"cued/features/{image}.npy", np.ones((1, 2)))
    cues = {"a": write_json(tmp_path / "c.json", {"0": [1]})}
    with pytest.raises(InputError, match="id 0 is a different question in two splits"):
        prepared(tmp_path / "cued", rows(), test, features=tmp_path / "cued/features", cues=cues)


def test_one_zip_may_hold_questions_and_annotations(inputs, tmp_path):
    with zipfile.ZipFile(tmp_path / "Val.zip", "w") as archive:
        archive.write(inputs / "questions.json", "Val/Val-Ques.json")
        archive.write(inputs / "annotations.json", "Val/Val-Ans.json")
        archive.writestr("__MACOSX/Val/._Val-Ans.json", b"\0")
    both, reader = [tmp_path / "Val.zip"], QuestionReader()
    assert reader.questions(both, both, "") == reader.questions(
        [inputs / "questions.json"], [inputs / "annotations.json"], ""
    )


def test_cues_and_explanations_in_several_files_are_merged(inputs, tmp_path):
    def cued(name):
        data = DataSet(tmp_path / "data")
        labels = {
            "train": data.labels("train"),
            "val": data.labels("val"),
            **SealedAnswers(data).labels,
        }
        return {
            data.questions(split)["id"][row] for split in labels for row in labels[split].cues(name)
        }

    (tmp_path / "b.pkl").write_bytes(pickle.dumps({2001: np.array([0.5])}))
    every_class = " ".join(
        each["name"] for each in json.loads((inputs / "instances.json").read_text())["categories"]
    )
    command = [f"--{kind}={inputs / kind}.json" for kind in ("questions", "annotations")]
    command += [
        f"--objects={inputs / 'instances.json'}",
        f"--cues=h={write_json(tmp_path / 'a.json', {'2000': [1]})}",
    ]
    sentences = [
        f"--explanations={write_json(tmp_path / f'{key}.json', {key: [every_class]})}"
        for key in (3000, 4000)
    ]
    done = goodhart(
        "prepare", tmp_path / "data", *command, f"--cues=h={tmp_path / 'b.pkl'}", *sentences
    )
    assert (cued("h"), cued("explanations")) == ({"2000", "2001"}, {"3000", "4000"})
    assert "Cues go by position" in done.err
    other = f"--cues=h={write_json(tmp_path / 'c.json', {'2000': [0]})}"
    assert "another cue" in goodhart("prepare", tmp_path / "other", *command, other, code=2).err


def test_answers_in_parts_are_recorded_for_later_scoring(tmp_path):
    test = rows(1, 50, answer="table; chair")
    with pytest.warns(InputWarning, match="1 answer cells were split into 2 parts"):
        data = prepared(tmp_path, rows(), test, split_answers=";")
    assert key_of(data).credit([0, 0], ["chair;table", "chair"])[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"confounder": "keywords"}, "Did you mean 'keyword'"),
        ({"holdout": 0}, "--holdout is a whole number"),
        ({"seed": 1.5}, "--seed"),
        ({"shift": "1"}, "from 0 to 1"),
        ({"cues": ["a=b.json"]}, "takes a mapping"),
        ({"column": {"imgae": "x"}}, "Did you mean 'image'"),
        ({"features": 3}, "Expected the path"),
    ],
)
def test_python_arguments_are_checked(options, message, inputs, tmp_path):
    with pytest.raises(InputError, match=message):
        prepare(tmp_path / "data", questions=inputs / "questions.json", **options)
