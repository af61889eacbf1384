"""The accuracy is the official one, and questions are typed and split into words as in VQA."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.commands import goodhart
from tests.samples import write_json
from vqa_data import text
from vqa_data.accuracy import CandidateAnswers, accuracy, credits_of, normalise
from vqa_data.answer_key import AnswerKey
from vqa_data.scoring import score_files


@pytest.mark.parametrize(
    ("raw", "normal"),
    [
        ("1,000", "1000"),
        ("3.5", "3.5"),
        ("a.m.", "am"),
        ("t-shirt", "t shirt"),
        ("Two dogs.", "2 dogs"),
        ("red, white-blue", "red white blue"),
        ("dont", "don't"),
        ("somebody'd", "somebodyd"),
        ("\tThe None\n", "0"),
    ],
)
def test_answers_are_normalised_as_by_the_official_evaluator(raw, normal):
    assert normalise(raw) == normal


@pytest.mark.parametrize(
    ("votes", "credit"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (9, 1)]
)
def test_credit_rises_with_the_votes_of_ten_annotators(votes, credit):
    humans = ["2"] * votes + ["x"] + ["y"] * (9 - votes)
    assert accuracy("Two", humans) == pytest.approx(credit)


@pytest.mark.parametrize(
    ("matches", "humans"), [(1, 2), (2, 2), (0, 3), (1, 3), (2, 3), (3, 3), (2, 4), (4, 4)]
)
def test_a_few_annotators_give_their_share(matches, humans):
    answers = ["red"] * matches + ["blue"] * (humans - matches)
    assert accuracy("red", answers) == pytest.approx(matches / humans)


def test_unanimous_answers_are_compared_verbatim_but_a_single_one_is_normalised():
    assert accuracy("Yes", ["yes"] * 10) == 0
    assert accuracy(" yes\n", ["yes"] * 10) == 1
    assert accuracy("Yes.", ["yes"]) == 1


@given(
    st.lists(
        st.sampled_from(["t-shirt", "t shirt", "2", "Two", "yes", "Yes "]), min_size=1, max_size=10
    )
)
def test_stored_credits_are_the_official_accuracy(humans):
    spellings = ["t-shirt", "2", "yes", "no"]
    credits = CandidateAnswers(spellings).earning(credits_of(humans))
    for index, spelling in enumerate(spellings):
        assert credits.get(index, 0) == accuracy(spelling, humans)


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("How many people are in the car?", "how many people are in"),
        ("Is the man's hat red?", "is the"),
        ("What's that?", "none of the above"),
        ("Island or not?", "none of the above"),
    ],
)
def test_question_types_match_whole_words(question, kind):
    assert text.question_type(question) == kind


def test_the_butd_tokeniser_splits_off_only_the_possessive():
    words = text.butd_words("Isn't the man's T-shirt $5, or not?")
    assert words == ["isn't", "the", "man", "'s", "t-shirt", "$5", "or", "not"]


def test_the_updn_tokeniser_splits_at_hyphens_and_spells_out_signs():
    words = text.updn_words('Isn\'t the T-shirt "$5."?')
    assert words == ["is", "not", "the", "t", "shirt", "dollar", "5"]


def test_every_question_scores_as_with_the_official_evaluator(real):
    annotations = real / "vqa-v2-sample/annotations.zip"
    predictions = real / "scoring/predictions.json"
    expected = json.loads((real / "scoring/expected.json").read_text())

    key = AnswerKey.of_files([annotations], {})
    scored = score_files([predictions], {"all": key})["all"]
    percent_by_id = {
        key.ids[row]: round(100 * credit, 2)
        for row, credit in zip(scored.rows, scored.credits, strict=True)
    }
    assert percent_by_id == expected["perQuestion"]

    printed = goodhart(
        "score", "--annotations", annotations, "--predictions", predictions, "--format", "json"
    ).json
    assert printed["all"] == expected["overall"]
    assert printed["questions"] == len(expected["perQuestion"])
    for answer_type, score in expected["perAnswerType"].items():
        assert printed[text.answer_type_name(answer_type)] == score


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([{"question_id": 77, "answer": "x"}], "question 77"),
        ([{"question_id": 1000, "answer": answer} for answer in "xy"], "appears twice"),
        ([{"question_id": 1000}], "--column prediction=NAME"),
        ([{"question_id": 1000}, {"question_id": 1001, "answer": "x"}], "record 1"),
        ([], "holds no predictions"),
    ],
)
def test_bad_predictions_are_refused(predictions, message, inputs, tmp_path):
    path = write_json(tmp_path / "p.json", predictions)
    annotations = inputs / "annotations.json"
    refusal = goodhart("score", "--annotations", annotations, "--predictions", path, code=2)
    assert message in refusal.err
