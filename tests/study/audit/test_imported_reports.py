"""Reports on constructed runs, whose right figures are known."""

import re

import numpy as np
import pandas as pd
import pytest

from study.store.records import Records
from tests import samples
from tests.commands import goodhart

SEEDS = 0, 1, 2
ROWS = [
    (method, f"run{trial}", 100 * step, seed, 60 + step - 5 * trial, 30 + more + 8 * trial + seed * more / 10)
    for method, more in (("plain", 0), ("mine", 5))
    for trial in (0, 1)
    for step in (1, 2)
    for seed in SEEDS
]


def imported(folder, rows, columns, *options):
    pd.DataFrame(rows, columns=["method", "trial", "epoch", "seed", *columns]).to_csv(folder / "runs.csv", index=False)
    goodhart("import", folder / "study", "--runs", folder / "runs.csv", "--baseline", "plain", *options)
    return folder / "study"


def report(folder, *options):
    return goodhart("report", folder, "--format", "json", *options).json


def test_scores_alone_give_gaps_fronts_and_budgets_and_say_what_the_rest_needs(tmp_path):
    study = imported(tmp_path, ROWS, ["val_all", "ood_test_all"])
    found, text = report(study), goodhart("report", study).out
    tables, (verdict,) = found["tables"], found["verdicts"]
    assert [gap["gap"] for gap in found["gaps"]] == pytest.approx([8] * 6)
    assert [row["Gap"]["value"] for row in tables["budget"]["rows"]] == pytest.approx([0, 8] * 2)
    assert all(row["Hypervolume"]["value"] for row in tables["fronts"]["rows"])
    assert "question by question" in tables["gap_parts"]["rows"][0]["Luck"]["reason"]
    assert (verdict["verdict"], verdict["gain"]) == ("undecided", pytest.approx(5.5))
    assert all(words in " ".join(found["notes"]) for words in ("cannot vouch", "flatters the winner", "scores alone"))
    assert not re.search(r"(?i)butd|optuna|\bnan\b|units", text)


@pytest.fixture(scope="module")
def answered(tmp_path_factory):
    """`plain` is right on 30% of the questions and `better` on 95%. `narrow` gains on all but other questions."""
    folder, rng = tmp_path_factory.mktemp("answered"), np.random.default_rng(0)
    ids = samples.tiny_data(folder, 200).questions("ood_test")["id"].astype(int).tolist()
    subsets = {
        "slices": {"tail": [samples.write_json(folder / "tail.json", ids[::2])]},
        "pairs": {"twins": [samples.write_json(folder / "twins.json", [ids[:2], ids[2:4]])]},
    }
    data = samples.prepare(folder / "with-subsets", samples.recipe(folder / "inputs", **subsets))
    truth = pd.read_json(folder / "inputs/annotations.json")["annotations"].apply(pd.Series).set_index("question_id")
    truth = truth.loc[[int(key) for split in ("val", "id_test", "ood_test") for key in data.questions(split)["id"]]]
    right = truth["answers"].map(lambda given: pd.DataFrame(given)["answer"].mode()[0])
    accuracies, rows = {"plain": 0.3, "better": 0.95, "narrow": np.where(truth["answer_type"] == "other", 0.3, 1)}, []
    for method, accuracy in accuracies.items():
        for seed in SEEDS:
            answers = right.where(rng.random(len(right)) < accuracy, "no idea")
            name = f"{method}{seed}.json"
            samples.write_json(folder / name, [{"question_id": key, "answer": own} for key, own in answers.items()])
            rows.append((method, "run", 1, seed, name))
    return imported(folder, rows, ["predictions"], "--data", data.path)


def test_a_real_gain_passes_and_one_that_misses_other_questions_is_suspect(answered):
    found = report(answered, "--check", "in_domain")
    better, narrow = found["verdicts"]
    assert (better["verdict"], narrow["verdict"]) == ("gain", "suspect gain")
    assert better["low"] > 45 and "Other questions lag behind" in narrow["sentence"]
    assert {check["verdict"] for check in found["checks"] if check["check"] == "shuffled_images"} == {"not made"}
    assert [row["Questions"] for row in found["tables"]["split_check"]["rows"]] == ["all", "yes_no", "number", "other"]


def test_a_slice_is_audited_like_a_test_set_and_pairs_are_shown(answered):
    records, found = Records(answered), report(answered, "--test", "tail")
    trials = records.table.groupby("method")["trial"]
    credits = {method: np.array([records.credits(own, 1, "ood_test") for own in names]) for method, names in trials}
    assert found["verdicts"][0]["gain"] == pytest.approx(
        (credits["better"] - credits["plain"])[:, ::2].mean(), abs=1e-3
    )
    assert "On ood_test" in found["tables"]["transfer"]["rows"][0]
    shown = {row["Method"]: row["Both right"]["value"] for row in found["tables"]["pairs"]["rows"]}
    both = {method: 100 * (own[:, :4] > 0).reshape(-1, 2).all(axis=1).mean() for method, own in credits.items()}
    assert shown == pytest.approx(both)
