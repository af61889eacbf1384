"""`prepare` reads questions and answers in the forms that public data sets ship."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from goodhart import prepare
from study.errors import InputError, InputWarning
from tests.commands import goodhart
from tests.samples import write_json
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import DataSet
from vqa_data.readers.questions import QuestionReader
from vqa_data.sealed import SealedAnswers

pytestmark = pytest.mark.filterwarnings("ignore::study.errors.InputWarning")


def rows(count=20, first=0, **columns):
    """Make up records with two questions an image. `columns` sets a cell in every record."""
    records = []
    for number in range(first, first + count):
        question, answer = ("How many?", "2") if number % 2 else ("Is it red?", "no")
        record = {
            "question_id": number,
            "image": number // 2,
            "question": question,
            "answer": answer,
        }
        records.append(record | columns)
    return records


def prepared(folder, train, test, **options):
    path = prepare(
        folder / "data",
        questions=write_json(folder / "train.json", train),
        test_questions=write_json(folder / "test.json", test),
        **options,
    )
    return DataSet(path)


def official_credits(data, question_rows, answers):
    """Return what each answer earns on the question in its row of `ood_test`."""
    key = AnswerKey.of_split(data, "ood_test", SealedAnswers(data).labels["ood_test"])
    official, _ = key.credit(np.array(question_rows), pd.Categorical(answers))
    return official.tolist()


def read(path):
    return QuestionReader().questions([path], [], "row-")


def read_as_json(folder, records):
    return read(write_json(folder / "table.json", records))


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
    assert question.answers == ("red", "red", "it's")
    assert question.answer == "red"


def test_brackets_alone_make_no_list(tmp_path):
    (question,) = read_as_json(tmp_path, rows(1, answer="[unclear]"))
    assert question.answers == ("[unclear]",)


def test_a_broken_list_is_named(tmp_path):
    with pytest.raises(InputError, match=r"record 1: .*begins like a list"):
        read_as_json(tmp_path, rows(1, answer="['red', 'bl"))


@pytest.mark.parametrize(
    "written", ["1,234,500", "1\xa0234\xa0500", "1.234500E+06", "1234500.0", "\uff11234500"]
)
def test_an_id_survives_a_spreadsheet(written, tmp_path):
    (question,) = read_as_json(tmp_path, rows(1, question_id=written, image=written))
    assert question.id == "1234500"
    assert question.image == "1234500"


def test_the_keys_of_an_object_are_ids(tmp_path):
    record = {"question": "Is it?", "imageId": "n5", "answer": "no", "annotations": {"answer": {}}}
    (question,) = read_as_json(tmp_path, {"007": record})
    assert question.id == "007"
    assert question.image == "n5"


def test_a_column_called_id_that_repeats_holds_no_question_ids(tmp_path):
    record = {"id": 5, "image": 5, "question": "Is it?", "answer": "no"}
    questions = read_as_json(tmp_path, [record, record])
    assert [question.id for question in questions] == ["row-1-1", "row-1-2"]


def test_soft_scores_are_the_credits(tmp_path):
    test = [
        {"question_id": 90, "img_id": 1, "sent": "How many?", "label": {"5": 0.9, "2": 1}},
        {"question_id": 91, "img_id": 1, "sent": "How many?", "label": {}},
    ]
    data = prepared(tmp_path, rows(), test)
    labels = SealedAnswers(data).labels["ood_test"]
    candidate = data.vocabulary.answers.index("2")
    assert labels.answers[0] == "2"
    assert labels.credits.toarray()[:, candidate].tolist() == [1, 0]
    assert official_credits(data, [0, 0, 0, 1], ["two", "5", "7", "2"]) == [1, 0.9, 0, 0]


def test_a_count_of_votes_is_no_score(tmp_path):
    with pytest.raises(InputError, match="score 7 is not a number from 0 to 1"):
        read_as_json(tmp_path, rows(1, answer={"yes": 7}))


def test_three_annotators_who_agree_give_full_credit(tmp_path):
    votes = ["2", "2", "2"]
    data = prepared(tmp_path, rows(answer=votes), rows(2, first=50, answer=votes))
    assert data.labels("train").credits.max() == 1
    assert official_credits(data, [0], ["2"]) == [1]


def test_text_without_spaces_is_split_by_character(tmp_path):
    question = "几只猫\uff1f"
    data = prepared(tmp_path, rows(question=question), rows(2, first=50, question=question))
    assert data.words(question, "butd") == ["几", "只", "猫"]
    assert data.vocabulary.words == ["几", "只", "猫"]


def test_a_confounder_with_one_value_is_no_shift(tmp_path):
    records = rows(60, question_type="open")
    for record in records:
        record["answer"] += f" {record['question_id'] % 3}"
    table = write_json(tmp_path / "questions.json", records)
    command = ["prepare", tmp_path / "data", "--questions", table]

    refusal = goodhart(*command, code=2).err
    assert "has 1 value" in refusal
    assert "--column question_type= (which derives 2 types" in refusal

    goodhart(*command, "--column", "question_type=")
    assert DataSet(tmp_path / "data").vocabulary.question_types == ["how many", "is it"]


def test_ids_may_start_again_in_the_test_set(tmp_path):
    data = prepared(tmp_path, rows(), rows(4, image=7))
    assert data.questions("ood_test")["id"].tolist() == ["0", "1", "2", "3"]


def test_an_id_that_is_used_in_two_splits_cannot_name_a_cue(tmp_path):
    features = tmp_path / "features"
    features.mkdir()
    for image in range(10):
        np.save(features / f"{image}.npy", np.ones((1, 2)))
    cues = {"hints": write_json(tmp_path / "cues.json", {"0": [1]})}
    with pytest.raises(InputError, match="id 0 is a different question in two splits"):
        prepared(tmp_path, rows(), rows(4, image=7), features=features, cues=cues)


def test_one_zip_may_hold_questions_and_annotations(inputs, tmp_path):
    questions = inputs / "questions.json"
    annotations = inputs / "annotations.json"
    both = tmp_path / "Val.zip"
    with zipfile.ZipFile(both, "w") as archive:
        archive.write(questions, "Val/Val-Ques.json")
        archive.write(annotations, "Val/Val-Ans.json")
        archive.writestr("__MACOSX/Val/._Val-Ans.json", b"\0")
    reader = QuestionReader()
    assert reader.questions([both], [both], "") == reader.questions([questions], [annotations], "")


def test_answers_in_parts_are_recorded_for_later_scoring(tmp_path):
    test = rows(1, first=50, answer="table; chair")
    with pytest.warns(InputWarning, match="1 answer cells were split into 2 parts"):
        data = prepared(tmp_path, rows(), test, split_answers=";")
    assert official_credits(data, [0, 0], ["chair;table", "chair"]) == [1, 0]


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
