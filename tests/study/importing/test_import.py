"""Runs that were trained elsewhere become a study like any other."""

import json
import re
import shlex
import shutil
import zipfile

import pandas as pd
import pytest

import goodhart
from goodhart.vqa.predictions import in_results_format, stored_answers
from study.record.attachments import VOCABULARY
from study.record.stored import StoredStudy
from tests import commands
from tests.samples import write_json
from tests.studies import HOSTILE, assert_mirrored, files_in, mlflow_runs

SCORES = """\
method,trial,epoch,lr,val_all,id_test_all,ood_test_all
base,a,0,0.1,60,59,30
base,a,500,0.1,62,61,28
mine,a,0,0.1,61,60,33
mine,b,0,0.3,55,54,45
"""
MORE_SCORES = SCORES.replace("base,", "x,").replace("mine,", "y,")


def report_on(folder):
    return commands.goodhart("report", folder, "--format", "json").json


def notes_on(folder):
    return " ".join(report_on(folder)["notes"])


def import_text(folder, text, *options, code=0):
    """Import a table into the study `out` in this folder."""
    table = folder / "runs.csv"
    table.write_text(text)
    return commands.goodhart("import", folder / "out", "--runs", table, *options, code=code)


# Predictions.


@pytest.fixture(scope="module")
def its_data(finished):
    return finished.parents[1] / "data"


@pytest.fixture(scope="module")
def users_files(finished, tmp_path_factory):
    """Write a real study's predictions as a user's files, such as 0-val.json, with a table."""
    folder = tmp_path_factory.mktemp("written")
    record = StoredStudy.open(finished).record(with_linked=False)
    table = record.candidates[["method", "trial", "epoch", "seed", "strength"]]
    for row in table.itertuples():
        for split in ("val", "id_test", "ood_test"):
            answers = in_results_format(stored_answers(record, row.trial, row.epoch, split))
            answers.to_json(folder / f"{row.Index}-{split}.json", orient="records")

    table = table.assign(predictions=[f"{number}-*.json" for number in table.index])
    table[:9].to_csv(folder / "first.csv", index=False)
    table[9:].to_json(folder / "rest.jsonl", orient="records", lines=True)
    return folder


@pytest.fixture(scope="module")
def imported(users_files, its_data):
    """Import those files in two parts. The second does not name the data set again."""
    out = users_files / "out"
    commands.goodhart("import", out, "--runs", users_files / "first.csv", "--data", its_data)
    commands.goodhart("import", out, "--runs", users_files / "rest.jsonl")
    return out


@pytest.fixture(scope="module")
def original(finished):
    return goodhart.load(finished)


@pytest.fixture(scope="module")
def loaded(imported):
    return goodhart.load(imported)


def test_a_studys_own_predictions_give_its_picks(original, loaded):
    def picks_of(study):
        rules = ["in_domain", "last_epoch", "balanced", "oracle"]
        picks = study.picks[study.picks["rule"].isin(rules)]
        names = ["method", "seed", "rule", "trial", "epoch"]
        scores = ["val_all", "val_balanced", "id_test_all", "ood_test_other"]
        return picks[names + scores].reset_index(drop=True)

    pd.testing.assert_frame_equal(picks_of(original), picks_of(loaded))


def test_a_studys_own_predictions_give_its_gaps_and_intervals(original, loaded):
    pd.testing.assert_frame_equal(original.gaps, loaded.gaps)
    pd.testing.assert_frame_equal(original.table("gap_parts"), loaded.table("gap_parts"))


def test_imported_predictions_come_back_as_they_were(original, loaded):
    expected = original.predictions(HOSTILE[0], rule="oracle")
    pd.testing.assert_frame_equal(loaded.predictions(HOSTILE[0], rule="oracle"), expected)


def test_the_report_does_not_vouch_for_the_blindness_of_imported_runs(imported):
    assert "cannot vouch" in notes_on(imported)


def test_imported_runs_have_no_model(loaded):
    with pytest.raises(goodhart.InputError, match="no weights"):
        loaded.model("butd")


def assert_it_is_exported_intact(folder, scratch):
    commands.goodhart("export", folder, scratch / "supplement.zip")
    with zipfile.ZipFile(scratch / "supplement.zip") as archive:
        archive.extractall(scratch / "unpacked")
    commands.goodhart("verify", scratch / "unpacked")
    assert report_on(scratch / "unpacked")["gaps"] == report_on(folder)["gaps"]


@pytest.mark.slow
def test_imported_predictions_are_scored_again_mirrored_verified_and_exported(
    imported, its_data, with_mlflow, tmp_path
):
    out = shutil.copytree(imported, tmp_path / "out")
    before = report_on(out)
    shutil.rmtree(out / "sighted")

    commands.goodhart("sync", out, "--data", its_data)

    assert report_on(out) == before
    assert_mirrored(out)
    commands.goodhart("verify", out, "--data", its_data)
    assert_it_is_exported_intact(out, tmp_path)


def test_verify_notices_that_the_imported_answers_have_changed(imported, its_data, tmp_path):
    out = shutil.copytree(imported, tmp_path / "out")
    vocabulary = StoredStudy.open(out).root.attached[VOCABULARY].name
    (out / vocabulary).write_text('["other"]')

    output = commands.goodhart("verify", out, "--data", its_data, code=1)

    assert vocabulary in output.out + output.err


def test_answers_outside_the_candidates_earn_credit_on_the_questions_that_all_answer(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    right_answers = {
        "train": ["yes", "no"] * 10,
        "val": ["yes", "no"],
        "test": ["zebra", "two", "no", "yes"],
    }
    for split, answers in right_answers.items():
        ids = [f"{split}{place}" for place in range(len(answers))]
        columns = {"question_id": ids, "question": "What is it?", "answer": answers, "image": ids}
        pd.DataFrame(columns).to_csv(f"{split}.csv", index=False)
    goodhart.prepare(
        "data", questions="train.csv", val_questions="val.csv", test_questions="test.csv"
    )
    write_json(tmp_path / "val.json", {"val0": "yes", "val1": "yes"})
    write_json(tmp_path / "test.json", {"test0": "A zebra.", "test1": "2", "test2": "yes"})
    run = {
        "method": "m",
        "trial": 1,
        "predictions_val": "val.json",
        "predictions_ood_test": "test.json",
    }

    with pytest.warns(goodhart.InputWarning, match="answer 3 of the 4 questions of ood_test"):
        study = goodhart.import_runs("out", runs=pd.DataFrame([run]), data="data")

    scores = study.pick()[["val_all", "id_test_all", "ood_test_all"]]
    assert scores.tolist() == pytest.approx([50, 50, 200 / 3])
    assert study.predictions()["question_id"].tolist() == ["test0", "test1", "test2"]
    notes = notes_on("out")
    assert "3 of the 4" in notes
    assert "flatters" in notes


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (None, "there is no file"),
        (lambda answers: [*answers, {"question_id": 987654, "answer": "no"}], "question 987654"),
        (lambda answers: answers[1:], "cannot be compared"),
        (lambda answers: [{"question_id": answers[0]["question_id"]}], "no column 'prediction'"),
    ],
)
def test_bad_predictions_are_refused_by_row_and_nothing_is_left(
    spoil, message, users_files, its_data, tmp_path
):
    if spoil:
        answers = json.loads((users_files / "1-ood_test.json").read_text())
        write_json(tmp_path / "bad.json", spoil(answers))
    header = "method,trial,predictions_val,predictions_ood_test\n"
    good_row = f"m,a,{users_files}/0-val.json,{users_files}/0-ood_test.json\n"
    bad_row = f"m,b,{users_files}/1-val.json,bad.json\n"

    refusal = import_text(tmp_path, header + good_row + bad_row, "--data", its_data, code=2)
    assert "runs.csv, line 3" in refusal.err
    assert message in refusal.err
    assert not (tmp_path / "out").exists()

    import_text(tmp_path, header + good_row, "--data", its_data)
    before = files_in(tmp_path / "out")
    refusal = import_text(tmp_path, header + bad_row, code=2)
    assert message in refusal.err
    assert files_in(tmp_path / "out") == before


# Scores alone.


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Return a study of SCORES, for tests that only read it."""
    folder = tmp_path_factory.mktemp("scores")
    import_text(folder, SCORES, "--baseline", "base")
    return folder / "out"


@pytest.fixture
def scored_copy(scored, tmp_path):
    return shutil.copytree(scored, tmp_path / "out")


def test_scores_alone_give_picks(scored):
    study = goodhart.load(scored)
    best_on_test = study.pick("mine", rule="oracle")
    last = study.pick("base", rule="last_epoch")
    assert best_on_test[["trial", "params"]].tolist() == ["b", {"lr": 0.3}]
    assert last[["trial", "epoch"]].tolist() == ["base-s0-a", 500]


def test_scores_alone_give_gaps_budgets_and_fronts(scored):
    study = goodhart.load(scored)
    assert study.gaps[["method", "gap", "price"]].to_dict("records") == [
        {"method": "base", "gap": 2, "price": 2},
        {"method": "mine", "gap": 12, "price": 6},
    ]
    assert study.table("budget").query("method == 'mine'")["gap"].tolist() == [0, 12]
    assert study.table("fronts")["hypervolume"].tolist() == pytest.approx([18.26, 26.28])


@pytest.mark.parametrize("format", ["text", "html", "latex", "markdown", "csv"])
def test_scores_alone_are_reported_in_every_format(format, scored):
    assert "mine" in commands.goodhart("report", scored, "--format", format).out


def test_nothing_is_trained_in_a_folder_of_imported_runs(scored_copy):
    refusal = commands.goodhart("run", "demo", "--out", scored_copy, code=2)
    assert "trained elsewhere" in refusal.err


def test_scores_alone_give_no_predictions(scored):
    refusal = commands.goodhart("predict", scored, "--method", "mine", code=2)
    assert "scores alone" in refusal.err


def test_imported_scores_are_mirrored_verified_and_exported(scored_copy, with_mlflow, tmp_path):
    before = report_on(scored_copy)

    commands.goodhart("sync", scored_copy)

    assert report_on(scored_copy) == before
    assert_mirrored(scored_copy)
    commands.goodhart("verify", scored_copy)
    assert_it_is_exported_intact(scored_copy, tmp_path)


def test_imported_test_scores_lie_only_in_the_sighted_folder(scored_copy):
    shutil.rmtree(scored_copy / "sighted")
    trials = goodhart.trials(scored_copy)
    assert trials["val_all"].tolist() == [60, 62, 61, 55]
    assert trials[["id_test_all", "ood_test_all"]].isna().all(axis=None)


def test_verify_notices_that_imported_scores_have_changed(scored_copy):
    (batch,) = StoredStudy.open(scored_copy).info.batches
    path = scored_copy / "sighted" / batch.sealed_scores.name
    table = pd.read_parquet(path)
    (table + 1).to_parquet(path)

    output = commands.goodhart("verify", scored_copy, code=1)

    assert path.name in output.out + output.err


def test_a_study_that_lost_its_imported_test_scores_says_so_and_takes_more(scored_copy, tmp_path):
    shutil.rmtree(scored_copy / "sighted")

    import_text(tmp_path, MORE_SCORES.replace("45", "44"))

    trials = goodhart.trials(scored_copy)
    assert trials["ood_test_all"].fillna(0).tolist() == [0, 0, 0, 0, 30, 28, 33, 44]
    assert goodhart.status(scored_copy)["damaged"]
    commands.goodhart("verify", scored_copy, code=1)


def test_an_export_from_a_tracker_is_read_with_its_shares_and_hostile_names(tmp_path):
    text = (
        "Run ID;Status;params.loss;metrics.acc;metrics.shifted_acc;val_loss\n"
        "../../x;FINISHED;=1+1;0,62;0,28;1,5\n"
        "b/c;FINISHED;=1+1;0,6;0,305;\n"
    )
    output = import_text(
        tmp_path,
        text,
        "--column=method=params.loss",
        "--column=val=metrics.acc",
        "--column=ood_test_all=metrics.shifted_acc",
    )

    assert "0.5 was read as 50" in output.out
    trials = goodhart.trials(tmp_path / "out")
    assert trials["val_all"].tolist() == [62, 60]
    assert trials["id_test_all"].tolist() == [62, 60]
    assert trials["ood_test_all"].tolist() == [28, 30.5]
    assert trials["params"][0] == {}
    assert trials["logged/val_loss"][0] == 1.5
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "runs.csv"]


HEADER = "method,trial,val_all,ood_test_all\n"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("m,a,60,30", "m,b,50,0.9", [30, 0.9]),
        ("m,a,0.6,0.3", "m,b,0.5,0.009", [30, 0.9]),
        ("m,a,0.6,0.3", "m,b,50%,0.9%", [30, 0.9]),
        ("m,a,60%,0.3%", "m,b,0.5%,0.9%", [0.3, 0.9]),
    ],
)
def test_a_second_import_has_the_unit_of_the_first(first, second, expected, tmp_path):
    import_text(tmp_path, HEADER + first)
    import_text(tmp_path, HEADER + second)
    assert goodhart.trials(tmp_path / "out")["ood_test_all"].tolist() == expected


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("m,a,0.6,0.3", "m,b,50,0.9", "this study's scores on that split are shares"),
        ("m,a,60,30", "n,b,0.5,0.9", "every score of n is at most 1"),
    ],
)
def test_a_second_import_in_another_unit_is_refused(first, second, message, tmp_path):
    import_text(tmp_path, HEADER + first)
    assert message in import_text(tmp_path, HEADER + second, code=2).err


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("1,000;60,5;30", 1), ("1,000;61,250;30", 1), ("1.000;60.5;30", 1), ("1000;60;30", 1000)],
)
def test_a_tables_other_cells_tell_its_decimal_mark(cells, expected, tmp_path):
    import_text(tmp_path, f"method;trial;strength;val_all;ood_test_all\nm;a;{cells}\n")
    assert goodhart.trials(tmp_path / "out")["strength"].tolist() == [expected]


@pytest.mark.parametrize("cells", ["1,000;60.5;30", "1,000;60;30", "1.000;60,5;30", "1;60;1,000"])
def test_a_number_that_may_be_in_the_thousands_is_refused(cells, tmp_path):
    text = f"method;trial;strength;val_all;ood_test_all\nm;a;{cells}\n"
    assert "may be in the thousands" in import_text(tmp_path, text, code=2).err


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"params": [{"strength": 3, "lr": 1}]}, {}, {"strength": 3, "lr": 1}),
        ({"params": ['{"strength": 3}'], "strength": [3]}, {}, {"strength": 3}),
        ({"strength": [3], "w": [2]}, {"strength": "w"}, {"strength": 2, "params.strength": 3}),
        ({"strength": ["high"]}, {"strength": ""}, {"params.strength": "high"}),
        ({"checksum": ["crc32:00000000"]}, {}, {"checksum": "crc32:00000000"}),
    ],
)
def test_no_parameter_is_dropped_or_changed(columns, options, expected, tmp_path):
    runs = pd.DataFrame({"method": "m", "trial": "a", "val_all": 60, "ood_test_all": 30} | columns)
    study = goodhart.import_runs(tmp_path / "out", runs=runs, column=options)
    assert study.pick()["params"] == expected
    assert goodhart.verify(tmp_path / "out").is_intact


def test_a_column_of_unknown_role_is_not_in_the_blind_view(tmp_path):
    import_text(tmp_path, "method,trial,val_all,ood_test_all,hard_set\nm,a,60,30,31.415\n")
    assert "31.415" in goodhart.trials(tmp_path / "out").to_json()
    assert "31.415" not in goodhart.load(tmp_path / "out", blind=True).trials.to_json()


def test_mlflow_takes_any_name_of_a_column(with_mlflow, tmp_path):
    names = ["Width (px)", "Width [px]", "../up", "a//b", "x" * 300, "lr"]
    values = dict(zip(names, ["1", "2", "3", "4", "y" * 7000, "0.1"], strict=True))
    row = {"method": "m", "trial": "a", "val_all": 60, "ood_test_all": 30} | values
    goodhart.import_runs(tmp_path / "out", runs=pd.DataFrame([row]))

    commands.goodhart("sync", tmp_path / "out")

    _, runs = mlflow_runs(tmp_path / "out")
    (params,) = [run.data.params for run in runs if "trial" in run.data.tags]
    assert sorted(value[:3] for value in params.values()) == ["0.1", "1", "2", "3", "4", "yyy"]
    assert params["lr"] == "0.1"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("mine,c,0,0.1,good,50,50", "its val_all is 'good', which is not a number"),
        ("mine,c,1.5,0.1,50,50,50", "its epoch is '1.5', which is not a whole number"),
        (
            "mine,c,2.000,0.1,50,50,50",
            "its epoch is '2.000', which is not a whole number in plain digits",
        ),
        (",c,1,0.1,50,50,50", "its method should have 1 to 100 characters"),
        ("mine,b,0,0.3,55,54,45", "epoch 0 of b (mine, seed 0) is repeated from"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(row, message, tmp_path):
    refusal = import_text(tmp_path, SCORES + row, code=2)
    assert f"line 6: {message}" in refusal.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SCORES, [], "is in the study already"),
        (MORE_SCORES, ["--baseline", "bass"], "Did you mean 'base'"),
        (MORE_SCORES.replace("id_test_all", "other"), [], "with an id_test"),
    ],
    ids=["the same rows", "an unknown baseline", "no id_test"],
)
def test_what_cannot_be_added_leaves_the_study_alone(text, options, message, scored_copy, tmp_path):
    before = files_in(scored_copy)
    refusal = import_text(tmp_path, text, *options, code=2)
    assert message in refusal.err
    assert files_in(scored_copy) == before


def test_the_first_screen_of_the_docs_shows_what_is_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (commands.ROOT / "docs/importing.md").read_text()
    table, command, shown = re.findall("```\\w+\n(.*?)```", page, re.DOTALL)[:3]
    (tmp_path / "runs.csv").write_text(table)

    printed = commands.goodhart(*shlex.split(command)[1:]).out

    assert set(shown.splitlines()) <= {line.rstrip() for line in printed.splitlines()}
