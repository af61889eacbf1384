"""`goodhart compare` claims no difference that chance explains."""

import numpy as np
import pandas as pd
import pytest

from tests.commands import goodhart


def compare(folder, truth, *models, code=0, **columns):
    """The annotations have no ids, so the predictions go by position."""
    pd.DataFrame({"answer": truth, **columns}).to_csv(folder / "answers.csv", index=False)
    files = []
    for number, answers in enumerate(models):
        files += ["--predictions", folder / f"{number}.csv"]
        pd.DataFrame({"row": range(len(answers)), "prediction": answers}).to_csv(
            files[-1], index=False
        )
    options = (
        "--annotations",
        folder / "answers.csv",
        "--column",
        "position=row",
        "--format",
        "json",
    )
    return goodhart("compare", *options, *files, code=code)


def difference(output):
    return output.json["tables"]["differences"]["rows"][0]


def test_without_ids_each_question_is_sampled_by_itself(tmp_path):
    truth, first, second = np.random.default_rng(0).choice(["red", "blue"], (3, 400))
    found = difference(compare(tmp_path, truth, first, second))
    differences = 100.0 * (second == truth) - 100 * (first == truth)
    assert found["Difference"]["high"] - found["Difference"]["low"] == pytest.approx(
        2 * 1.96 * differences.std() / 20, rel=0.1
    )
    assert found["p"]["value"] > 0.05
    assert difference(compare(tmp_path, truth, first, truth))["p"]["value"] < 0.05


@pytest.mark.parametrize("images", [1, 3])
def test_questions_about_a_few_images_give_no_p_value(images, tmp_path):
    truth, first = np.random.default_rng(0).choice(["red", "blue"], (2, 300))
    found = difference(compare(tmp_path, truth, first, truth, image=np.arange(300) % images))
    assert found["Difference"]["low"] is None and "30 images" in found["p"]["reason"]


def test_a_question_without_an_id_is_named_by_its_number(tmp_path):
    assert (
        "only one has number 3"
        in compare(tmp_path, ["red"] * 3, ["red"] * 3, ["red"] * 2, code=2).err
    )
