"""`goodhart compare` claims no difference that chance explains."""

import numpy as np
import pandas as pd
import pytest

from tests.commands import goodhart


def random_answers(models, questions):
    return np.random.default_rng(0).choice(["red", "blue"], (models, questions))


def compare(folder, truth, *models, code=0, **columns):
    """Compare the models' answers. The annotations have no ids, so predictions go by position."""
    annotations = folder / "answers.csv"
    pd.DataFrame({"answer": truth, **columns}).to_csv(annotations, index=False)
    options = ["--annotations", annotations, "--column", "position=row", "--format", "json"]
    for number, answers in enumerate(models):
        path = folder / f"{number}.csv"
        pd.DataFrame({"row": range(len(answers)), "prediction": answers}).to_csv(path, index=False)
        options += ["--predictions", path]
    return goodhart("compare", *options, code=code)


def first_row(output):
    return output.json["tables"]["differences"]["rows"][0]


def test_without_ids_each_question_is_sampled_by_itself(tmp_path):
    truth, first, second = random_answers(3, questions=400)
    differences = 100.0 * (second == truth) - 100.0 * (first == truth)
    standard_error = differences.std() / np.sqrt(400)

    row = first_row(compare(tmp_path, truth, first, second))

    width = row["difference"]["high"] - row["difference"]["low"]
    assert width == pytest.approx(2 * 1.96 * standard_error, rel=0.1)
    assert row["p_sampling"]["value"] > 0.05


def test_a_perfect_model_differs_from_one_that_guesses(tmp_path):
    truth, guesses = random_answers(2, questions=400)
    row = first_row(compare(tmp_path, truth, guesses, truth))
    assert row["p_sampling"]["value"] < 0.05


@pytest.mark.parametrize("images", [1, 3])
def test_questions_about_a_few_images_give_no_p_value(images, tmp_path):
    truth, guesses = random_answers(2, questions=300)
    row = first_row(compare(tmp_path, truth, guesses, truth, image=np.arange(300) % images))
    assert row["difference"]["low"] is None
    assert "30 images" in row["p_sampling"]["reason"]


def test_a_question_without_an_id_is_named_by_its_number(tmp_path):
    truth = ["red", "red", "red"]
    refusal = compare(tmp_path, truth, truth, truth[:2], code=2)
    assert "only one has number 3" in refusal.err
