"""Any task's results for each example: outcomes as they are, or predictions with labels."""

import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import goodhart
from study.record.blobs import decode_arrays
from tests import commands
from tests.studies import files_in
from tests.study.importing.kit import imported, refusal, run_import, two_picks, write, write_lines

pytestmark = pytest.mark.usefixtures("here")

LABELS = """\
split,id,label,group
val,0,cat,day
val,1,dog,night
test,0,cat,day
test,1,dog,day
test,2,dog,day
test,3,cat,night
"""
# On the test set, a is right by day alone, and b on one of those three and by night.
PREDICTED = {"a": ("cat dog", "cat dog dog dog"), "b": ("cat cat", "cat cat cat cat")}
WITH_LABELS = "--runs runs.csv --labels labels.csv"


def write_predictions(predicted=PREDICTED):
    rows = ["trial,predictions_val,predictions_ood_test"]
    for trial, by_split in predicted.items():
        for split, labels in zip(["val", "test"], by_split, strict=True):
            records = [{"id": id, "prediction": label} for id, label in enumerate(labels.split())]
            write_lines(f"{trial}-{split}.jsonl", records[::-1])
        rows.append(f"{trial},{trial}-val.jsonl,{trial}-test.jsonl")
    write("runs.csv", "\n".join(rows))
    write("labels.csv", LABELS)


@pytest.mark.parametrize(
    ("metric", "scores"),
    [("mean", [75, 50]), ("group_mean", [50, 200 / 3]), ("worst_group", [0, 100 / 3])],
)
def test_predictions_are_scored_by_the_metric(metric, scores):
    write_predictions()
    study = imported(f"{WITH_LABELS} --metric {metric}")
    assert study.trials["ood_test_all"].tolist() == pytest.approx(scores)
    assert study.trials["ood_test_night"].tolist() == [0, 100]
    assert goodhart.verify("out").is_intact


def test_a_metric_may_be_for_one_split():
    write_predictions({"a": ("cat cat", "cat dog dog dog")})
    pick = imported(f"{WITH_LABELS} --metric ood_test=worst_group").pick()
    assert pick[["val_all", "ood_test_all"]].tolist() == [50, 0]


def test_predictions_come_back_as_they_were():
    write_predictions()
    predictions = imported(WITH_LABELS).predictions()
    assert predictions.to_dict("list") == {
        "id": ["0", "1", "2", "3"],
        "prediction": ["cat", "dog", "dog", "dog"],
    }


def test_a_label_equals_a_prediction_however_its_file_typed_it():
    write("labels.csv", "split,id,label\nval,1,2\nval,2,TRUE\nood_test,3,-1\nood_test,4,2\n")
    predictions = [2.0, True, -1.0, ["2"]]
    write_lines("all.jsonl", [{"id": id, "pred": each} for id, each in enumerate(predictions, 1)])
    write("runs.csv", "trial,predictions\na,all.jsonl\n")
    assert imported(WITH_LABELS).pick()[["val_all", "ood_test_all"]].tolist() == [100, 100]


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ({"a": ("cat dog", "cat dog dog dog dog")}, "has no example 4 in ood_test"),
        (PREDICTED | {"c": ("cat dog", "cat dog")}, "only one side has example 2"),
        ({"a": ("0.3 0.9", "0.1 0.2 0.3 0.4")}, "not its logit"),
        (PREDICTED | {"c": ("0.3 0.9", "0.1 0.2 0.3 0.4")}, "line 4: No prediction is one"),
    ],
)
def test_predictions_that_do_not_fit_the_labels_are_refused(predicted, message):
    write_predictions(predicted)
    assert message in refusal(WITH_LABELS)


def test_predictions_without_labels_are_refused():
    write_predictions()
    assert "--labels" in refusal("--runs runs.csv")


def test_a_second_import_must_have_the_same_labels():
    write_predictions({"a": PREDICTED["a"]})
    run_import(WITH_LABELS)
    write_predictions({"b": ("fox cat", "cat cat cat cat")})
    before = files_in(Path("out"))

    for old, new in (("test,3,cat", "test,3,dog"), ("val,1,dog", "val,1,cat")):
        write("other.csv", LABELS.replace(old, new))
        assert "other examples" in run_import("--runs runs.csv --labels other.csv", code=2)
    assert files_in(Path("out")) == before

    assert imported(WITH_LABELS).trials["ood_test_all"].tolist() == [75, 50]
    assert goodhart.verify("out").is_intact


def test_other_test_labels_change_nothing_that_is_blind():
    write_predictions()
    first = imported(WITH_LABELS).trials
    blind = goodhart.load("out", blind=True).picks
    shutil.rmtree("out")
    write("labels.csv", re.sub(r"(test,\d),\w+", r"\1,secret", LABELS))

    assert not imported(WITH_LABELS).trials.equals(first)
    pd.testing.assert_frame_equal(goodhart.load("out", blind=True).picks, blind)
    shutil.rmtree("out/sighted")
    assert not any(b"secret" in content for content in files_in(Path("out")).values())


# Outcomes.


def write_outcomes(name, by_trial):
    rows = ["trial,predictions"]
    for trial, by_split in by_trial.items():
        records = [
            {"split": split, "doc_id": place, name: value, "logprob": float("-inf")}
            for split, values in zip(["validation", "test"], by_split, strict=True)
            for place, value in enumerate(values)
        ]
        write_lines(f"{trial}.jsonl", records)
        rows.append(f"{trial},{trial}.jsonl")
    write("runs.csv", "\n".join(rows))
    return f"--runs runs.csv --column outcome={name}"


@pytest.mark.parametrize(
    ("name", "picks"),
    [("acc", [("a", 1, 25), ("b", 1, 75)]), ("loss", [("b", 1, 0.75), ("a", 1, 0.25)])],
)
def test_outcomes_are_taken_as_they_are(name, picks):
    by_trial = {"a": ([1, True], [0, 0.5]), "b": ([1, 0], [1, 0.5])}
    assert two_picks(imported(write_outcomes(name, by_trial))) == picks
    assert goodhart.verify("out").is_intact


def test_outcomes_in_two_units_are_refused():
    options = write_outcomes("acc", {"a": ([1, 0], [0, 1]), "b": ([100, 0], [0, 100])})
    assert "The units differ" in refusal(options)


def test_an_outcome_that_is_no_number_is_refused():
    options = write_outcomes("acc", {"a": ([1, 1], [0, float("nan")])})
    assert "a.jsonl, line 4" in refusal(options)


def test_test_outcomes_lie_in_the_sighted_folder_alone():
    run_import(write_outcomes("acc", {"a": ([1, 1], [0, 1])}))
    (stored,) = Path("out/record").rglob("*.safetensors")
    assert list(decode_arrays(stored.read_bytes())) == ["val"]


# A whole study.

VQA_WORDS = re.compile(r"question|answer|image|butd|vqa|yes/no|\bnan\b", re.IGNORECASE)


@pytest.fixture(scope="module")
def whole_study(tmp_path_factory):
    """Return a study in which `dro` lifts a group of 60 by 45 points, and what import printed."""
    folder = tmp_path_factory.mktemp("whole")
    rng = np.random.default_rng(0)
    groups = np.repeat(["rare", "common"], [60, 340])
    labels = pd.concat(
        pd.DataFrame({"split": split, "id": range(400), "label": 1, "group": groups})
        for split in ("val", "ood_test")
    )
    labels.to_csv(folder / "labels.csv", index=False)
    rows = []
    for method, on_rare in (("erm", 0.3), ("dro", 0.75)):
        for seed, epoch in np.ndindex(4, 2):
            chances = np.where(labels["group"] == "rare", on_rare, 0.9)
            name = f"{method}-{seed}-{epoch}.csv"
            predicted = labels[["split", "id"]].assign(prediction=1 * (rng.random(800) < chances))
            predicted.to_csv(folder / name, index=False)
            rows.append({"method": method, "seed": seed, "epoch": epoch, "predictions": name})
    pd.DataFrame(rows).to_csv(folder / "runs.csv", index=False)
    options = ["--runs", folder / "runs.csv", "--labels", folder / "labels.csv"]
    printed = commands.goodhart("import", folder / "out", *options, "--metric", "worst_group")
    return folder / "out", printed.out + printed.err


def test_the_verdict_and_its_interval_are_the_worst_groups(whole_study):
    verdict = goodhart.load(whole_study[0]).verdicts.iloc[0]
    assert verdict["verdict"] == "gain"
    assert verdict["low"] < 45 < verdict["high"]
    # With four seeds, luck on 60 examples alone gives a standard error of 4 points.
    assert verdict["high"] - verdict["low"] > 2 * 1.96 * 3.5


def test_no_output_has_a_vqa_word(whole_study):
    folder, printed = whole_study
    outputs = [printed]
    for command in ("report", "trials", "status", "verify"):
        outputs.append(commands.goodhart(command, folder).out)
    outputs.append(commands.goodhart("predict", folder, "--method", "dro").out)
    outputs.append(commands.goodhart("export", folder, "paper.zip").out)
    assert VQA_WORDS.findall("".join(outputs).replace(str(folder), "")) == []


@pytest.mark.parametrize("options", [[], ["--no-answers"]])
def test_an_export_is_intact_and_has_the_same_gaps(options, whole_study):
    commands.goodhart("export", whole_study[0], "paper.zip", *options)
    with zipfile.ZipFile("paper.zip") as archive:
        archive.extractall("unpacked")
    assert goodhart.verify("unpacked").is_intact
    unpacked = goodhart.load("unpacked")
    pd.testing.assert_frame_equal(unpacked.gaps, goodhart.load(whole_study[0]).gaps)
    assert unpacked.table("gap_parts")["luck"].isna().all() == bool(options)


@pytest.mark.parametrize("rows", ["a,80,40\n", "a,80,40\nb,70,55\n"])
@pytest.mark.parametrize("other_method", [False, True])
def test_no_table_of_the_barest_study_is_empty(rows, other_method):
    lines = [
        f"{method},{row}" for method in ["erm", "irm"][: 1 + other_method] for row in rows.split()
    ]
    write("runs.csv", "\n".join(["method,trial,val_acc,test_acc", *lines]))
    run_import("--runs runs.csv")
    tables = commands.goodhart("report", "out", "--format", "json").json["tables"]
    for key, table in tables.items():
        cells = [cell for row in table["rows"] for cell in row.values() if isinstance(cell, dict)]
        assert table["rows"], key
        assert not cells or any(cell["value"] is not None for cell in cells), key


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_people_are_told_of_an_empty_column_and_not_shown_it(format):
    write("runs.csv", "trial,val_acc,test_acc\na,80,40\nb,70,55\n")
    run_import("--runs runs.csv")
    table, _, remark = goodhart.report("out", format=format, table="given").partition("Not shown")
    assert " ".join(remark.split()).startswith(": Pretrained epochs; Minutes (not recorded).")
    assert "(1)" not in table + remark
