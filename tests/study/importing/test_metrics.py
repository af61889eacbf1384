"""A score may be in any unit, and better in either direction."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import goodhart
from study.importing.names import meaning_of
from tests import commands
from tests.studies import mlflow_runs
from tests.study.importing.kit import imported, refusal, run_import, two_picks, write

pytestmark = pytest.mark.usefixtures("here")


def write_scores(val, test, rows=("a,0.2,0.5", "b,0.3,0.1", "c,0.6,0.4")):
    write("runs.csv", "\n".join([f"trial,{val},{test}", *rows]))
    return f"--runs runs.csv --column val={val} --column ood_test={test}"


@pytest.mark.parametrize(
    ("name", "lower_is_better", "unit"),
    [
        ("val_loss", True, "own"),
        ("valloss", True, "own"),
        ("eval/top1Err", True, "share"),
        ("Dev WER", True, "percentage"),
        ("FPR95", True, "percentage"),
        ("test_ppl", True, "own"),
        ("mean_squared_error", True, "own"),
        ("neg_mean_squared_error", False, "own"),
        ("negative_log_likelihood", True, "own"),
        ("cross_entropy", True, "own"),
        ("acc/dataloader_idx_0", False, "share"),
        ("val_tpr_at_1_fpr", False, "percentage"),
        ("test_acc_at_best_loss", False, "share"),
        ("valid_logloss", True, "own"),
        ("val_top1", False, "share"),
        ("macro_f1", False, "percentage"),
        ("val_r2", False, "own"),
    ],
)
def test_a_name_tells_its_metric(name, lower_is_better, unit):
    assert meaning_of(name)[1:] == (lower_is_better, unit)


@pytest.mark.parametrize("name", ["terrain", "glossary", "tower", "HeldOut", "loss_acc"])
def test_other_names_tell_nothing(name):
    assert meaning_of(name) is None


@pytest.mark.parametrize(
    ("val", "test", "picks", "gap"),
    [
        ("val_acc", "test_acc", [("c", 1, 40), ("a", 1, 50)], 10),
        ("val_err", "test_err", [("a", 1, 50), ("b", 1, 10)], 40),
        ("val_loss", "test_loss", [("a", 1, 0.5), ("b", 1, 0.1)], 0.4),
        ("val_acc", "test_loss", [("c", 1, 0.4), ("b", 1, 0.1)], 0.3),
        ("val_loss", "test_acc", [("a", 1, 50), ("a", 1, 50)], 0),
        ("val_reward", "test_reward", [("c", 1, 0.4), ("a", 1, 0.5)], 0.1),
    ],
)
def test_the_picks_follow_each_splits_direction_and_unit(val, test, picks, gap):
    study = imported(write_scores(val, test))
    assert two_picks(study) == picks
    assert study.gaps["gap"].item() == pytest.approx(gap)


def test_the_summary_says_which_way_is_better():
    printed = run_import(write_scores("val_loss", "test_acc"))
    assert "val loss in its own unit; lower is better, by its name" in printed
    assert "ood_test accuracy in percent (0.5 was read as 50); higher is better" in printed


def test_scores_that_cannot_be_accuracies_are_asked_about():
    options = write_scores("home", "away", ["a,-3,250", "b,-1,140"])
    message = refusal(options)
    assert "--higher-is-better val or --lower-is-better val" in message
    assert "--higher-is-better ood_test or --lower-is-better ood_test" in message

    study = imported(f"{options} --higher-is-better val --lower-is-better ood_test")
    assert two_picks(study) == [("b", 1, 140), ("b", 1, 140)]


def test_a_name_that_points_both_ways_is_asked_about():
    assert "--lower-is-better ood_test" in refusal(write_scores("val_acc", "loss_acc"))


def test_the_option_counts_over_the_name():
    study = imported(write_scores("val_loss", "test_acc") + " --higher-is-better val")
    assert study.pick()["trial"] == "c"


def test_a_second_import_keeps_the_direction_and_refuses_another_metric():
    run_import(write_scores("val_err", "test_err"))
    run_import(write_scores("home", "away", ["d,0.1,0.3"]))
    assert two_picks(goodhart.load("out")) == [("d", 1, 30), ("b", 1, 10)]
    message = run_import(write_scores("val_acc", "test_acc", ["e,0.9,0.3"]), code=2)
    assert "val is its error, where lower is better" in message


def test_small_losses_are_written_with_enough_digits():
    printed = run_import(write_scores("val_loss", "test_loss", ["a,0.02,0.0514", "b,0.03,0.0492"]))
    assert "would have taken 0.0022 from the OOD score" in printed


def test_a_word_error_rate_that_passes_1_is_not_taken_for_a_percentage():
    study = imported(write_scores("val_wer", "test_wer", ["a,1.2,1.4", "b,0.2,0.4", "c,0.3,0.35"]))
    assert two_picks(study) == [("b", 1, 0.4), ("c", 1, 0.35)]
    assert "margin, which is the least change worth having, is 0." in " ".join(
        goodhart.report("out", full=True).split()
    )


def test_status_and_verify_show_the_lowest_loss_with_its_digits():
    run_import(write_scores("val_loss", "test_loss", ["a,0.0241,0.5", "b,0.0343,0.4"]))
    for command in ("status", "verify"):
        assert "0.0241" in commands.goodhart(command, "out").out


def test_mlflow_selects_the_lowest_val_loss(with_mlflow):
    write("runs.csv", "trial,epoch,val_loss,test_acc\na,1,0.9,50\na,2,0.4,60\na,3,0.7,70\n")
    run_import("--runs runs.csv")
    goodhart.sync("out", quiet=True)
    (run,) = [run for run in mlflow_runs(goodhart.load("out").path)[1] if "trial" in run.data.tags]
    assert run.data.metrics["selected/epoch"] == 2


def accuracies():
    """Return a study in which a stronger rung does better out of distribution."""
    rng = np.random.default_rng(0)
    rungs = [("baseline", 0), *(("mine", strength) for strength in (0, 1, 2, 4))]
    rows = [
        {
            "method": method,
            "seed": seed,
            "trial": f"{method}-{seed}-{strength}",
            "epoch": epoch,
            "strength": strength,
            "val": 80 + min(strength, 2) + rng.normal(0, 0.3),
            "id_test": 80 + rng.normal(0, 0.3),
            "ood_test": 50 + 5 * strength + rng.normal(),
        }
        for method, strength in rungs
        for seed in range(3)
        for epoch in (1, 2, 3)
    ]
    return pd.DataFrame(rows)


def test_error_rates_give_the_report_of_the_accuracies_that_they_mirror():
    splits = ["val", "id_test", "ood_test"]
    right = accuracies()
    wrong = right.assign(**{split: 100 - right[split] for split in splits})
    options = {"column": {split: split for split in splits}, "test_size": 5000, "quiet": True}

    higher = goodhart.audit(right, **options)
    lower = goodhart.audit(wrong, lower_is_better=splits, **options)

    assert higher.verdicts["verdict"].tolist() == ["gain"]
    names = ["method", "seed", "rule", "trial", "epoch"]
    pd.testing.assert_frame_equal(higher.picks[names], lower.picks[names])
    pd.testing.assert_frame_equal(higher.gaps, lower.gaps)
    for verdicts in ("verdicts", "test_set_verdicts", "checks"):
        ours, theirs = (
            getattr(study, verdicts).drop(columns="sentence") for study in (higher, lower)
        )
        pd.testing.assert_frame_equal(
            ours.drop(columns="figures", errors="ignore"),
            theirs.drop(columns="figures", errors="ignore"),
        )
    for table in ("gap_sources", "gains"):
        pd.testing.assert_frame_equal(higher.table(table), lower.table(table))
    for table, column in (("fronts", "hypervolume"), ("budget", "gap")):
        assert lower.table(table)[column].tolist() == pytest.approx(higher.table(table)[column])
    best = [study.table("fronts")["best_within_1"] for study in (higher, lower)]
    assert (best[0] + best[1]).tolist() == pytest.approx([100, 100])


def test_a_front_of_losses_has_its_better_ends_up_and_to_the_right():
    study = imported(write_scores("val_loss", "test_loss"))
    spec = study.figure("fronts").to_dict()
    domains = re.findall(r'"domain": \[([\d.e-]+), ([\d.e-]+)\], "nice"', json.dumps(spec))
    assert domains
    assert all(float(start) > float(end) for start, end in domains)
    points = study.figure("fronts").data.query("mark == 'checkpoint' and on_front")
    assert points["trial"].tolist() == ["a", "b"]


# A verdict from scores alone.


def verdict_with(test_size, **columns):
    runs = pd.DataFrame({"method": ["erm"] * 3 + ["mine"] * 3, "seed": [0, 1, 2] * 2})
    runs = runs.assign(val_acc=[90, 91, 92] * 2, **columns)
    return goodhart.audit(runs, test_size=test_size, quiet=True).verdicts.iloc[0]


@pytest.mark.parametrize(
    ("size", "word"), [(None, "undecided"), (200, "undecided"), (5000, "gain")]
)
def test_the_test_sets_size_lets_a_verdict_be_reached(size, word):
    verdict = verdict_with(size, test_acc=[50, 50.2, 50.1, 56, 56.1, 56.3])
    assert verdict["verdict"] == word


def test_the_interval_is_that_of_the_bound():
    verdict = verdict_with(10_000, test_acc=[20, 21, 22, 30, 31, 32])
    # (0.21 + 0.31 - 0.1²) / 10,000 is a variance of 0.51 square points, and the seeds add none.
    assert verdict["high"] - verdict["gain"] == pytest.approx(1.96 * 0.51**0.5, rel=1e-3)


@pytest.mark.parametrize("name", ["test_f1", "test_loss"])
def test_the_size_is_refused_for_a_score_that_is_no_share_of_examples(name):
    with pytest.raises(goodhart.InputError, match=f"{name} is none"):
        verdict_with(1000, **{name: [1, 2, 3, 4, 5, 6]})


# A column for each group.

GROUPS = "trial,val_acc,acc_g:0,acc_g:1,acc_g:std\na,0.9,0.9,0.3,0.1\nb,0.8,0.5,0.6,0.1\n"
WITH_GROUPS = "--runs runs.csv --column val=val_acc --column ood_test=acc_g:*"


@pytest.mark.parametrize(
    ("metric", "picks"),
    [
        ("worst_group", [("a", 1, 30), ("b", 1, 50)]),
        ("ood_test=group_mean", [("a", 1, 60), ("a", 1, 60)]),
    ],
)
def test_a_metric_combines_the_columns_of_a_pattern(metric, picks):
    write("runs.csv", GROUPS)
    assert two_picks(imported(f"{WITH_GROUPS} --metric {metric}")) == picks


def test_the_worst_group_of_errors_is_the_highest():
    write("runs.csv", GROUPS.replace("acc_g", "err_g"))
    study = imported(WITH_GROUPS.replace("acc_g", "err_g") + " --metric worst_group")
    assert two_picks(study) == [("a", 1, 90), ("b", 1, 60)]


def test_a_pattern_needs_a_metric_and_a_metric_needs_groups():
    write("runs.csv", GROUPS)
    assert "--metric ood_test=worst_group" in refusal(WITH_GROUPS)
    assert "combines groups" in refusal(
        write_scores("val_acc", "test_acc") + " --metric worst_group"
    )


def test_a_verdict_takes_the_group_that_is_worst_on_the_seeds_average():
    runs = pd.DataFrame(
        {
            "method": ["erm"] * 2 + ["mine"] * 2,
            "seed": [0, 1] * 2,
            "val_acc": [90, 91, 92, 93],
            "acc_a": [40, 60, 70, 72],
            "acc_b": [62, 42, 80, 80],
        }
    )
    column = {"val": "val_acc", "ood_test": "acc_*"}
    study = goodhart.audit(runs, column=column, metric="worst_group", quiet=True)
    assert study.verdicts["gain"].item() == 71 - 50  # Each seed's own worst would give 71 - 41.


def test_a_further_test_set_in_capitals_is_told_how_to_be_named():
    write("runs.csv", "trial,val,test,ObjectNet\na,60,50,40\nb,55,52,45")
    options = "--runs runs.csv --column val=val --column ood_test=test --column"

    assert "small letters" in refusal(f"{options} ObjectNet=ObjectNet")
    assert "Did you mean 'id_test'?" in refusal(f"{options} ID_test=ObjectNet")
    assert imported(f"{options} objectnet=ObjectNet").trials["objectnet_all"].tolist() == [40, 45]


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_a_log_with_hundreds_of_numbers_is_read_without_a_word_from_pandas():
    logged = {f"norm_{layer}": [layer + 0.5, layer + 0.25] for layer in range(200)}
    frame = pd.DataFrame({"epoch": [1, 2], "val_acc": [60, 70], "test_acc": [50, 40], **logged})
    frame.to_csv("runs.csv", index=False)

    assert imported("--runs runs.csv").gaps["gap"].tolist() == [10]
    assert "10.0" in goodhart.report("out", full=True)
