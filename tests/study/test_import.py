"""Runs that were trained elsewhere."""

import json
import re
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

import goodhart
from study.store.records import Records
from tests import commands
from tests.samples import write_json
from tests.studies import HOSTILE, assert_mirrored

RULES = ["in_domain", "last_epoch", "balanced", "oracle"]
SCORES = """method,trial,epoch,lr,val_all,id_test_all,ood_test_all
base,a,0,0.1,60,59,30
base,a,500,0.1,62,61,28
mine,a,0,0.1,61,60,33
mine,b,0,0.3,55,54,45
"""


def report(folder):
    return commands.goodhart("report", folder, "--format", "json").json


def import_text(folder, text, *options, code=0, name="runs.csv"):
    (folder / name).write_text(text)
    return commands.goodhart("import", folder / "out", "--runs", folder / name, *options, code=code)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def written_out(finished, tmp_path_factory):
    """A real study's predictions as a user's files, and the table of them."""
    folder, records, rows = tmp_path_factory.mktemp("written"), Records(finished), []
    for number, row in enumerate(records.table.itertuples()):
        for split in ("val", "id_test", "ood_test"):
            answers = records.answers[records.predictions(row.trial, row.epoch, split)]
            pairs = zip(records.folder.questions(split)["id"], answers, strict=True)
            write_json(
                folder / f"{number}-{split}.json",
                [{"question_id": int(key), "answer": a} for key, a in pairs],
            )
        rows.append([row.method, row.trial, row.epoch, row.seed, row.strength, f"{number}-*.json"])
    return folder, pd.DataFrame(
        rows, columns=["method", "trial", "epoch", "seed", "strength", "predictions"]
    )


@pytest.fixture(scope="module")
def imported(finished, written_out):
    """In two parts, the second without saying the data set again."""
    folder, table = written_out
    table[:9].to_csv(folder / "first.csv", index=False)
    table[9:].to_json(folder / "rest.jsonl", orient="records", lines=True)
    commands.goodhart(
        "import",
        folder / "out",
        "--runs",
        folder / "first.csv",
        "--data",
        finished.parents[1] / "data",
    )
    commands.goodhart("import", folder / "out", "--runs", folder / "rest.jsonl")
    return folder / "out"


def test_a_studys_own_predictions_give_its_picks_gaps_and_intervals(finished, imported):
    ours, theirs = goodhart.load(finished), goodhart.load(imported)
    columns = [
        "method",
        "seed",
        "rule",
        "trial",
        "epoch",
        "val_all",
        "val_balanced",
        "id_test_all",
        "ood_test_other",
    ]
    picks = [
        study.picks.query("rule in @RULES")[columns].reset_index(drop=True)
        for study in (ours, theirs)
    ]
    pd.testing.assert_frame_equal(*picks)
    pd.testing.assert_frame_equal(ours.gaps, theirs.gaps)
    pd.testing.assert_frame_equal(ours.table("gap_parts"), theirs.table("gap_parts"))
    assert theirs.predictions(HOSTILE[0], rule="oracle").equals(
        ours.predictions(HOSTILE[0], rule="oracle")
    )
    assert any("cannot vouch" in note for note in report(imported)["notes"])
    with pytest.raises(goodhart.InputError, match="no weights"):
        theirs.model("butd")


@pytest.mark.parametrize("route", [pytest.param("predictions", marks=pytest.mark.slow), "scores"])
def test_it_is_synced_verified_and_exported_like_any_study(
    route, imported, finished, with_mlflow, tmp_path
):
    out, data = (
        tmp_path / "out",
        ["--data", finished.parents[1] / "data"] * (route == "predictions"),
    )
    shutil.copytree(imported, out) if data else import_text(tmp_path, SCORES)
    before = report(out)
    shutil.rmtree(out / "sighted")
    commands.goodhart("sync", out, *data)
    assert report(out) == before
    assert_mirrored(out)
    commands.goodhart("verify", out, *data)
    commands.goodhart("export", out, tmp_path / "supplement.zip")
    zipfile.ZipFile(tmp_path / "supplement.zip").extractall(tmp_path / "unpacked")
    unpacked = next((tmp_path / "unpacked").rglob("study.json")).parent
    commands.goodhart("verify", unpacked)
    assert report(unpacked)["gaps"] == before["gaps"]
    (out / "imported/1/answers.json").write_text('["other"]')
    assert "has changed since it was imported" in str(
        commands.goodhart("verify", out, *data, code=1)
    )


def test_answers_outside_the_candidates_earn_credit_on_the_questions_that_all_answer(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = {
        "train": ["yes", "no"] * 10,
        "val": ["yes", "no"],
        "test": ["zebra", "two", "no", "yes"],
    }
    for name, answers in rows.items():
        lines = (
            f"{name}{place},What is it?,{answer},{name}{place}\n"
            for place, answer in enumerate(answers)
        )
        (tmp_path / f"{name}.csv").write_text(
            "question_id,question,answer,image\n" + "".join(lines)
        )
    goodhart.prepare(
        "data", questions="train.csv", val_questions="val.csv", test_questions="test.csv"
    )
    write_json(tmp_path / "val.json", {"val0": "yes", "val1": "yes"})
    write_json(tmp_path / "test.json", {"test0": "A zebra.", "test1": "2", "test2": "yes"})
    runs = pd.DataFrame(
        [
            {
                "method": "m",
                "trial": 1,
                "predictions_val": "val.json",
                "predictions_ood_test": "test.json",
            }
        ]
    )
    with pytest.warns(goodhart.InputWarning, match="answer 3 of the 4 questions of ood_test"):
        study = goodhart.import_runs("out", runs=runs, data="data")
    assert study.pick()[["val_all", "id_test_all", "ood_test_all"]].tolist() == pytest.approx(
        [50, 50, 200 / 3]
    )
    assert study.predictions()["question_id"].tolist() == ["test0", "test1", "test2"]
    assert all(
        any(text in note for note in report("out")["notes"]) for text in ("3 of the 4", "flatters")
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda answers: None, "there is no file"),
        (lambda answers: [*answers, {"question_id": 987654, "answer": "no"}], "question 987654"),
        (lambda answers: answers[1:], "cannot be compared"),
        (
            lambda answers: [{"question_id": answers[0]["question_id"]}],
            "has no column 'prediction'",
        ),
    ],
)
def test_bad_predictions_are_refused_by_row_and_nothing_is_left(
    spoil, message, written_out, finished, tmp_path
):
    source, data = written_out[0], ("--data", finished.parents[1] / "data")
    if answers := spoil(json.loads((source / "1-ood_test.json").read_text())):
        write_json(tmp_path / "bad.json", answers)
    head, good, bad = (
        "method,trial,predictions_val,predictions_ood_test\n",
        f"m,a,{source}/0-val.json,{source}/0-ood_test.json\n",
        f"m,b,{source}/1-val.json,bad.json\n",
    )
    refusal = import_text(tmp_path, head + good + bad, *data, code=2).err
    assert "runs.csv, line 3" in refusal and message in refusal and not (tmp_path / "out").exists()
    import_text(tmp_path, head + good, *data)
    before = contents(tmp_path / "out")
    assert message in import_text(tmp_path, head + bad, code=2).err
    assert contents(tmp_path / "out") == before


def test_scores_alone_give_picks_gaps_fronts_and_budgets(tmp_path):
    import_text(tmp_path, SCORES, "--baseline", "base")
    study = goodhart.load(tmp_path / "out")
    assert study.gaps[["method", "gap", "price"]].to_numpy().tolist() == [
        ["base", 2, 2],
        ["mine", 12, 6],
    ]
    assert study.pick("mine", rule="oracle")[["trial", "params"]].tolist() == ["b", {"lr": 0.3}]
    assert study.pick("base", rule="last_epoch")[["trial", "epoch"]].tolist() == ["base-s0-a", 500]
    assert study.table("budget").query("Method == 'mine'")["Gap"].tolist() == [0, 12]
    assert study.table("fronts")["Hypervolume"].tolist() == pytest.approx([18.26, 26.28])
    for output in ("text", "html", "latex", "markdown", "csv"):
        assert "mine" in commands.goodhart("report", tmp_path / "out", "--format", output).out
    assert (
        "trained elsewhere"
        in commands.goodhart("run", "demo", "--out", tmp_path / "out", code=2).err
    )
    assert (
        "scores alone"
        in commands.goodhart("predict", tmp_path / "out", "--method", "mine", code=2).err
    )


def test_an_export_from_a_tracker_with_shares_and_hostile_names(tmp_path):
    text = (
        "Run ID;Status;params.loss;metrics.acc;metrics.shifted_acc;val_loss\n"
        "../../x;FINISHED;=1+1;0,62;0,28;1,5\nb/c;FINISHED;=1+1;0,6;0,305;\n"
    )
    columns = "method=params.loss", "val=metrics.acc", "ood_test_all=metrics.shifted_acc"
    assert (
        "taken as shares"
        in import_text(tmp_path, text, *(f"--column={each}" for each in columns)).err
    )
    study = goodhart.load(tmp_path / "out")
    assert study.trials[["val_all", "id_test_all", "ood_test_all"]].to_numpy().tolist() == [
        [62, 62, 28],
        [60, 60, 30.5],
    ]
    assert study.trials["params"][0] == {"Status": "FINISHED", "val_loss": 1.5}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "runs.csv"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("mine,c,0,0.1,n/a,50,50", "line 6: its val_all is 'n/a', which is not a number"),
        ("mine,c,0,0.1,50,50,", "line 6: its ood_test_all is '', which is not a number"),
        ("mine,c,0,0.1,50,50,inf", "line 6: its ood_test_all is 'inf'"),
        ("mine,c,1.5,0.1,50,50,50", "line 6: its epoch is '1.5', which is not a whole number"),
        (
            "mine,c,2.000,0.1,50,50,50",
            "line 6: its epoch is '2.000', which is not a whole number in plain digits",
        ),
        (",c,1,0.1,50,50,50", "line 6: its method should be a name"),
        ("mine,b,0,0.3,55,54,45", "line 6: epoch 0 of b (mine, seed 0) is repeated from"),
    ],
)
def test_a_bad_row_is_refused(row, message, tmp_path):
    assert message in import_text(tmp_path, SCORES + row, code=2).err
    assert not (tmp_path / "out").exists()


def test_what_cannot_be_added_leaves_the_study_alone(tmp_path):
    import_text(tmp_path, SCORES)
    before, more = contents(tmp_path / "out"), SCORES.replace("base,", "x,").replace("mine,", "y,")
    assert "is in the study already" in import_text(tmp_path, SCORES, code=2).err
    assert "Did you mean 'base'" in import_text(tmp_path, more, "--baseline", "bass", code=2).err
    assert (
        "with an id_test" in import_text(tmp_path, more.replace("id_test_all", "other"), code=2).err
    )
    assert contents(tmp_path / "out") == before


@pytest.mark.slow
def test_the_documented_commands_lead_to_a_gap_and_a_front(data, tmp_path, monkeypatch):
    import shlex

    shutil.copytree(data.path.parent / "inputs", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    page = (commands.ROOT / "docs/importing.md").read_text().replace("\\\n", "")
    script = re.search("```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "train.py").write_text(script)
    for program, *arguments in map(
        shlex.split, "".join(re.findall("```sh\n(.*?)```", page, re.DOTALL)).splitlines()
    ):
        commands.goodhart(*arguments) if program == "goodhart" else subprocess.check_call(
            [sys.executable, *arguments]
        )
    scores = pd.read_csv("scores.csv").query("method == 'debiased' and seed == 0")
    by_hand = 100 * (
        scores["ood_test_acc"].max() - scores.loc[scores["val_acc"].idxmax(), "ood_test_acc"]
    )
    gaps = [
        goodhart.load(f"studies/from-{route}").gaps.query("method == 'debiased'")
        for route in ("scores", "predictions")
    ]
    assert "goodhart" not in script and gaps[0]["gap"].iloc[0] == pytest.approx(by_hand)
    assert all(own["gap"].mean() > 0 for own in gaps)
    assert len(list(tmp_path.glob("figures/*/front_all.png"))) == 2
