"""Reports on constructed runs, whose right figures are known."""

import json
import re
from statistics import mode

import numpy as np
import pandas as pd
import pytest

from goodhart import import_runs
from study.audit.claims import claims_of, verdict_on
from study.audit.study import Study
from study.report.sections import leaderboard
from study.store.records import Records
from tests import samples
from tests.commands import goodhart

SEEDS = 0, 1, 2
ROWS = [
    (
        method,
        f"run{trial}",
        100 * step,
        seed,
        60 + seed + step - 5 * trial,
        30 + more + 8 * trial + seed * more / 10,
    )
    for method, more in (("plain", 0), ("mine", 5))
    for trial in (0, 1)
    for step in (1, 2)
    for seed in SEEDS
]


def imported(folder, rows, columns, *options):
    pd.DataFrame(rows, columns=["method", "trial", "epoch", "seed", *columns]).to_csv(
        folder / "runs.csv", index=False
    )
    goodhart(
        "import", folder / "study", "--runs", folder / "runs.csv", "--baseline", "plain", *options
    )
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
    assert all(
        words in " ".join(found["notes"])
        for words in ("cannot vouch", "flatters the winner", "scores alone")
    )
    assert not re.search(r"(?i)butd|optuna|\bnan\b|units", text)


TIED = [
    ("plain", "run10", 1, 0, 60, 34.6),
    ("plain", "run2", 1, 0, 60, 30.0),
    ("plain", "run3", 1, 0, 55, 35.4),
]


@pytest.mark.parametrize("rows", [TIED, TIED[::-1]], ids=["as given", "reordered"])
def test_a_tie_on_val_goes_by_name_and_is_stated(rows, tmp_path):
    found = report(imported(tmp_path, rows, ["val_all", "ood_test_all"]))
    assert [gap["gap"] for gap in found["gaps"]] == pytest.approx([5.4])
    assert "tie on val: 2 of plain in seed 0, with ood_test_all from 30.0 to 34.6" in " ".join(
        found["notes"]
    )


def test_a_tie_goes_by_the_given_name_also_where_another_method_has_it(tmp_path):
    rows = [
        *TIED,
        ("mine", "run2", 1, 0, 60, 40),
    ]  # So run2 is stored as plain-s0-run2, and run1 as it is.
    rows[0] = ("plain", "run1", 1, 0, 60, 34.6)
    assert report(imported(tmp_path, rows, ["val_all", "ood_test_all"]))["gaps"][0][
        "gap"
    ] == pytest.approx(0.8)


def test_seeds_with_the_same_scores_throughout_count_once(tmp_path):
    rows = [
        (method, "run", 1, seed, 60, score)
        for method, score in (("plain", 30), ("mine", 40))
        for seed in SEEDS
    ]
    (verdict,) = report(imported(tmp_path, rows, ["val_all", "ood_test_all"]))["verdicts"]
    assert (verdict["seeds"], verdict["interval"]) == (1, None)


@pytest.mark.parametrize(("val", "is_noted"), [((50, 60), True), ((60, 50), False)])
def test_a_baseline_that_was_still_improving_is_noted(val, is_noted, tmp_path):
    rows = [("plain", "run", epoch, 0, score, 30) for epoch, score in enumerate(val)]
    assert (
        "still rising"
        in " ".join(report(imported(tmp_path, rows, ["val_all", "ood_test_all"]))["notes"])
    ) == is_noted


class Runs:
    """Made-up predictions on a small data set, in which a model is right on a given share of the questions."""

    def __init__(self, folder):
        self.folder, self.rng, self.files = folder, np.random.default_rng(0), 0
        ids = samples.tiny_data(folder, 400).questions("ood_test")["id"].astype(int).tolist()
        subsets = {
            "slices": {"tail": [samples.write_json(folder / "tail.json", ids[::2])]},
            "pairs": {"twins": [samples.write_json(folder / "twins.json", [ids[:2], ids[2:4]])]},
        }
        self.data = samples.prepare(
            folder / "with-subsets", samples.recipe(folder / "inputs", **subsets)
        )
        annotations = json.loads((folder / "inputs/annotations.json").read_text())["annotations"]
        self.truth = {
            note["question_id"]: (
                note["answer_type"],
                mode(given["answer"] for given in note["answers"]),
            )
            for note in annotations
        }

    def file(self, ood, in_domain=0.8, on_other=None, splits=("val", "id_test", "ood_test")):
        answers = []
        for split in splits:
            for key in self.data.questions(split)["id"].astype(int).tolist():
                answer_type, answer = self.truth[key]
                shifted = on_other if answer_type == "other" and on_other else ood
                is_right = self.rng.random() < (shifted if split == "ood_test" else in_domain)
                answers.append({"question_id": key, "answer": answer if is_right else "no idea"})
        self.files += 1
        return str(samples.write_json(self.folder / f"{self.files}.json", answers))

    def seeds(self, method, *shares, trial="run", strength=None, **options):
        return [(method, trial, 1, seed, strength, self.file(*shares, **options)) for seed in SEEDS]

    def imported(self, folder, rows):
        return imported(folder, rows, ["strength", "predictions"], "--data", self.data.path)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return Runs(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def answered(runs):
    copied = runs.file(0.6, 0.9)
    rows = [
        *runs.seeds("plain", 0.1),
        *runs.seeds("better", 0.5, 0.9),
        *runs.seeds("narrow", 0.9, 0.9, on_other=0.1),
        *runs.seeds("costly", 0.5, 0.5),
        *[("copied", "run", 1, seed, None, copied) for seed in SEEDS],
        *runs.seeds("overtuned", 0.5, 0.9, trial="first"),
        *runs.seeds("overtuned", 0.5, 0.9, trial="second"),
        *runs.seeds("collapsed", 0.01, 0.05),
        *runs.seeds("off", 0.5, 1, trial="zero", strength=0),
        *runs.seeds("off", 0.9, 0.9, trial="far", strength=1),
    ]
    return runs.imported(runs.folder, rows)


@pytest.fixture(scope="module")
def its_report(answered):
    return report(answered)


@pytest.mark.parametrize(
    ("method", "word", "reason"),
    [
        ("better", "gain", "passes the 4 checks that apply"),
        ("narrow", "suspect gain", "Other questions lag behind"),
        ("costly", "trade-off", "in-domain score changes by -"),
        ("copied", "undecided", "It has one seed"),
        ("overtuned", "undecided", "2 settings in a seed, and plain only 1"),
        ("collapsed", "undecided", "did not train"),
        ("off", "no gain", "regularizer off in every seed"),
    ],
)
def test_each_kind_of_run_gets_its_verdict(method, word, reason, its_report):
    (verdict,) = [verdict for verdict in its_report["verdicts"] if verdict["method"] == method]
    assert verdict["verdict"] == word and reason in verdict["sentence"]


def test_an_even_gain_passes_although_a_constant_answer_beats_it_on_yes_no(its_report):
    checks = {
        check["check"]: check for check in its_report["checks"] if check["method"] == "better"
    }
    assert checks["trivial_baselines"]["figures"]["the best constant answer on yes_no"] < 0
    assert checks["trivial_baselines"]["verdict"] == "passed"
    assert checks["shuffled_images"]["verdict"] == "does not apply"
    assert its_report["test_set_verdicts"][0]["verdict"] == "suspect gain"
    assert [row["Questions"] for row in its_report["tables"]["split_check"]["rows"]] == [
        "all",
        "yes_no",
        "number",
        "other",
    ]


def test_a_model_that_did_not_train_is_marked_and_is_no_baseline(answered, its_report):
    marked = {
        row["Method"]
        for row in its_report["tables"]["headline"]["rows"]
        if "did not train" in row["Honest pick is"]
    }
    assert marked == {"collapsed"}
    found = report(answered, "--baseline", "collapsed", "--margin", 2)
    assert {(own["reference"], own["margin"], own["verdict"]) for own in found["verdicts"]} == {
        ("collapsed", 2, "undecided")
    }
    assert all(
        f"{name} was chosen for this report" in " ".join(found["notes"])
        for name in ("collapsed", "of 2")
    )
    assert "the margin was chosen for this report" in found["tables"]["gains"]["caption"]


def test_a_model_that_did_not_train_is_not_ranked(runs, tmp_path):
    study = Study.open(
        runs.imported(tmp_path, [*runs.seeds("plain", 0.1), *runs.seeds("inverted", 0.9, 0.05)])
    )
    ranking, _ = leaderboard.blocks(study, claims_of(study))
    assert [(row[0], row[-1]) for row in ranking.rows][-1] == ("inverted", "did not train")


@pytest.mark.parametrize(("on_other", "word"), [(0.9, "undecided"), (0.1, "no gain")])
def test_a_rung_that_val_nearly_chose_keeps_the_question_open_unless_a_check_warns(
    on_other, word, runs, tmp_path
):
    """Both rungs are right on all of val, and the tie goes to the one with the regularizer off."""
    rows = [*runs.seeds("plain", 0.1), *runs.seeds("mine", 0.1, 1, trial="a", strength=0)]
    rows += runs.seeds("mine", 0.9, 1, trial="b", strength=1, on_other=on_other)
    assert verdict_on(Study.open(runs.imported(tmp_path, rows)), "mine").verdict == word


def test_a_zero_rung_that_did_not_train_is_no_reference(runs, tmp_path):
    rows = [
        *runs.seeds("mine", 0.02, 0.02, trial="a", strength=0),
        *runs.seeds("mine", 0.5, trial="b", strength=1),
    ]
    table = pd.DataFrame(
        rows, columns=["method", "trial", "epoch", "seed", "strength", "predictions"]
    )
    (verdict,) = import_runs(
        tmp_path / "study", runs=table, data=runs.data.path, quiet=True
    ).verdicts.itertuples()
    assert verdict.verdict == "undecided" and "did not train" in verdict.sentence


def test_the_checks_of_strength_read_an_imported_grid(tmp_path):
    """Only seed 0 has the grid, where val likes the last trial. At its rate, the test score falls with strength."""
    grid = [
        (lr, strength, 50 + lr + strength, 60 - lr * strength)
        for lr in (-1, 1)
        for strength in (0, 1, 2)
    ]
    rows = [("mine", f"run{place}", 1, 0, *cell) for place, cell in enumerate(grid)]
    rows += [("mine", "again", 1, 1, 1, 2, 52, 57), ("plain", "run", 1, 0, 1, None, 50, 30)]
    found = report(imported(tmp_path, rows, ["lr", "strength", "val_all", "ood_test_all"]))
    checks = {check["check"]: check["figures"] for check in found["checks"]}
    assert checks["dose_response"]["spearman"] < -0.8 and checks["zero_rung"]["zero_rung"] == 30


def test_without_an_id_test_the_price_is_taken_on_val(runs, tmp_path):
    splits = "val", "ood_test"
    rows = [
        *runs.seeds("plain", 0.1, 0.95, splits=splits),
        *runs.seeds("costly", 0.5, 0.45, splits=splits),
    ]
    verdict = verdict_on(Study.open(runs.imported(tmp_path, rows)), "costly")
    assert (
        "no test set 'id_test'"
        in goodhart("report", tmp_path / "study", "--test", "id_test", code=2).err
    )
    assert verdict.verdict == "trade-off" and verdict.in_domain_change == pytest.approx(-50, abs=8)


def test_a_slice_is_audited_like_a_test_set_and_pairs_are_shown(answered):
    records, found = Records(answered), report(answered, "--test", "tail")
    trials = records.table.query("method in ['plain', 'better']").groupby("method")["trial"]
    credits = {
        method: np.array([records.credits(own, 1, "ood_test") for own in names])
        for method, names in trials
    }
    assert found["verdicts"][0]["gain"] == pytest.approx(
        (credits["better"] - credits["plain"])[:, ::2].mean(), abs=1e-3
    )
    assert "On ood_test" in found["tables"]["transfer"]["rows"][0]
    shown = {row["Method"]: row["Both right"]["value"] for row in found["tables"]["pairs"]["rows"]}
    both = {
        method: 100 * (own[:, :4] > 0).reshape(-1, 2).all(axis=1).mean()
        for method, own in credits.items()
    }
    assert {method: shown[method] for method in both} == pytest.approx(both)
