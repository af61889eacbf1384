"""A table is read as people have it, and one that would mislead is refused."""

import gc
import shlex

import openpyxl
import pandas as pd
import pytest

import goodhart
from study.record.stored import StoredStudy
from tests import commands
from tests.study.importing.kit import imported, refusal, run_import, two_picks, write, write_lines

pytestmark = pytest.mark.usefixtures("here")

RUNS = "method,trial,val_acc,test_acc\nm,a,80,40\nm,b,70,55\nm,c,75,45\n"
PICKS = [("a", 1, 40), ("b", 1, 55)]


def test_scores_whose_names_are_clear_need_no_option():
    write("runs.csv", RUNS)
    assert two_picks(imported("--runs runs.csv")) == PICKS


def test_otherwise_the_candidates_are_listed_with_a_command_that_works():
    write("runs.csv", "trial,val_loss,val_acc,test_loss,test_acc\na,2,80,3,40\nb,1,70,4,55\n")
    message = refusal("--runs runs.csv")
    assert "The candidates are val_acc, test_acc, val_loss, test_loss" in message

    commands.goodhart(*shlex.split(message.partition("For example: goodhart ")[2]))
    assert two_picks(goodhart.load("out")) == PICKS


def test_a_dry_run_shows_what_was_understood_and_writes_nothing(here):
    write(
        "runs.csv",
        "algorithm,run,params.seed,step,lr,train_loss,runtime,host,val_acc,test_acc\n"
        "erm,a,7,10,0.1,2.0,31,x,80,40\nerm,a,7,20,0.1,1.0,62,x,81,41\nerm,b,7,10,0.3,,5,y,,\n",
    )
    printed = run_import("--runs runs.csv --dry-run")
    for line in (
        "Read 2 checkpoints from runs.csv",
        "erm 7 1 10 to 20 2",
        "method algorithm seed params.seed trial run epoch step val val_acc ood_test test_acc",
        "parameters lr logged train_loss, runtime not kept host baseline erm",
        "1 row without scores (at runs.csv, line 4)",
    ):
        assert line in printed
    assert [path.name for path in here.iterdir()] == ["runs.csv"]


def test_every_problem_is_named_at_once():
    write("runs.csv", RUNS + "m,d,high,45\n,e,60,45\nm,f,60,450\nm,a,60,45\n")
    message = refusal("--runs runs.csv")
    for problem in ("4 problems", "line 5: its val_acc is 'high'", "line 6: its method", "450"):
        assert problem in message
    assert "line 8: epoch 1 of a (m, seed 0) is repeated from runs.csv, line 2" in message


def test_so_is_every_column_that_is_missing():
    write("runs.csv", RUNS)
    message = refusal("--runs runs.csv --column val=vall_acc --column seed=rng --where set=x")
    assert "3 problems" in message
    assert "Did you mean 'val_acc'?" in message


@pytest.mark.parametrize("blank", ["", "nan", "NaN", "n/a", "inf", "-"])
def test_a_row_without_a_score_is_left_out_and_counted(blank):
    write("runs.csv", RUNS + f"m,d,60,{blank}\n,,{blank},{blank}\n".replace(",,,", ",x,,"))
    printed = run_import("--runs runs.csv")
    assert "1 row without a score on ood_test (at runs.csv, line 5)" in printed
    assert "1 row without scores (at runs.csv, line 6)" in printed
    assert two_picks(goodhart.load("out")) == PICKS
    assert "left out 1 checkpoint" in goodhart.report("out", format="json")


@pytest.mark.parametrize(
    "row",
    [
        "m,Mean,75,46.67",
        "m,Std. dev.,5,7.6",
        "m,Max,80,55",
        "Average,all,75.0,46.7",
        "m,Best of 3,70,55",
        "m_mean,x,75,46.7",
        ",Mean,75,46.7",
        "Total,,225,140",
        "m,Mean (3 runs),75 ± 5,46.7 ± 7.6",
    ],
)
def test_a_summary_row_is_left_out(row):
    write("runs.csv", RUNS + row)
    assert "1 row with a summary of other rows" in run_import("--runs runs.csv")
    assert len(goodhart.trials("out")) == 3


def test_a_run_that_is_only_called_max_stays():
    write("runs.csv", RUNS + "m,max,62,30\n")
    assert "It counts as a run" in run_import("--runs runs.csv")
    assert len(goodhart.trials("out")) == 4


@pytest.mark.parametrize("column", ["dataset", "task", "test_env", "config.dataset"])
def test_several_data_sets_are_refused_until_one_is_chosen(column):
    write("runs.csv", f"{column},trial,val_acc,test_acc\n0,a,80,40\n0,b,70,55\n1,a,99,98\n")
    assert f"--where '{column}=0'" in refusal("--runs runs.csv")
    assert two_picks(imported(f"--runs runs.csv --where {column}=0.0")) == PICKS


def test_such_a_column_may_be_declared_a_parameter():
    write("runs.csv", "data,trial,val_acc,test_acc\nraw,a,80,40\nclean,b,70,55\n")
    study = imported("--runs runs.csv --column parameter=data")
    assert study.pick()["params"] == {"data": "raw"}


@pytest.mark.parametrize("column", ["params.seed", "params_seed", "config/seed", "random_state"])
def test_a_seed_is_found_under_other_names(column):
    write("runs.csv", f"trial,{column},val_acc,test_acc\na,1,80,40\nb,1,70,55\na,2,90,41\n")
    assert imported("--runs runs.csv").gaps["gap"].tolist() == [15, 0]


@pytest.mark.parametrize(
    "rows", ["a,1,0.1\nb,2,0.2\nc,3,0.3", "a,8412771,0.1\nb,99120034,0.1\nc,512993,0.1"]
)
def test_a_search_with_a_seed_for_every_run_is_refused(rows):
    scores = [",80,40", ",70,55", ",75,45"]
    lines = map(str.__add__, rows.splitlines(), scores)
    write("runs.csv", "\n".join(["trial,seed,lr,val_acc,test_acc", *lines]))
    assert "--column seed=" in refusal("--runs runs.csv")
    assert two_picks(imported("--runs runs.csv --column seed=")) == PICKS


def test_repeats_of_one_setting_are_not_refused_and_have_no_gap_to_show():
    write("runs.csv", "seed,best_epoch,val_acc,test_acc\n0,4,80,40\n1,9,70,55\n2,5,75,45\n")
    assert "there was nothing to choose" in run_import("--runs runs.csv")


def test_one_column_for_both_splits_is_refused_under_any_name():
    write("runs.csv", "trial,acc,copy\na,80,80\nb,70,70\nc,75,75\n")
    assert "same column, acc" in refusal("--runs runs.csv --column val=acc --column ood_test=Acc")
    assert "same score" in refusal("--runs runs.csv --column val=acc --column ood_test=copy")


@pytest.mark.parametrize(("row", "name"), [("n,d,0.78,0.5", "n"), ("m,d,0.78,0.5", "d")])
def test_shares_beside_percentages_are_refused(row, name):
    write("runs.csv", RUNS + row)
    assert f"every score of {name} is at most 1" in refusal("--runs runs.csv")


def test_a_run_at_chance_is_no_share():
    write("runs.csv", RUNS + "m,d,0.1,0.1")
    assert imported("--runs runs.csv").trials["val_all"].tolist() == [80, 70, 75, 0.1]


def test_settings_that_are_named_like_scores_stay_parameters():
    write(
        "runs.csv",
        "trial,freeze_all,ood_test_size,val_all,ood_test_all\na,1,24,80,40\nb,0,24,70,55\n",
    )
    assert imported("--runs runs.csv").pick()["params"] == {"freeze_all": 1, "ood_test_size": 24}


LADDER = """\
trial,epoch,strength,lr,runtime,Created,output_dir,train_loss,grad_norm,val_acc,test_acc
a,1,0,0.1,12.5,Monday,runs/a,2.0,7,80,40
a,2,0,0.1,12.5,Monday,runs/a,1.5,3,80,41
b,1,1,0.1,14.1,Friday,runs/b,2.1,6,79,50
b,2,1,0.1,14.1,Friday,runs/b,1.7,6,79.5,51
"""


def test_measurements_are_logged_and_do_not_break_up_a_ladder():
    write("runs.csv", LADDER)
    study = imported("--runs runs.csv")
    assert study.pick(rule="tolerance")["params"] == {"lr": 0.1, "strength": 1}
    assert study.trials["logged/grad_norm"].tolist() == [7, 3, 6, 6]
    assert study.trials["logged/runtime"].tolist() == [12.5, 12.5, 14.1, 14.1]


def test_logged_numbers_lie_in_the_sighted_folder_alone():
    write("runs.csv", LADDER.replace("grad_norm", "hard_set"))
    run_import("--runs runs.csv")
    stored = StoredStudy.open(goodhart.load("out").path)
    open_table = pd.read_parquet(stored.folder.path / stored.info.batches[0].checkpoints.name)
    assert "hard_set" not in open_table.to_csv()
    assert "hard_set" not in goodhart.load("out", blind=True).trials.to_csv()


def test_several_columns_may_name_a_trial():
    write("runs.csv", "lr,wd,epoch,val_acc,test_acc\n1,0,1,80,40\n1,5,1,70,55\n2,0,1,75,45\n")
    assert "The two differ in wd" in refusal("--runs runs.csv")
    study = imported("--runs runs.csv --column trial=lr --column trial=wd")
    assert two_picks(study) == [("lr=1,wd=0", 1, 40), ("lr=1,wd=5", 1, 55)]


def test_a_table_of_models_is_one_method():
    write("runs.csv", "model,val_acc,test_acc\na,80,40\nb,70,55\n")
    assert two_picks(imported("--runs runs.csv")) == PICKS


LONG = "run,lr,split,accuracy\na,1,home,80\na,1,away,40\nb,2,away,55\nb,2,home,70\n"


def test_a_table_may_have_a_row_for_each_split():
    write("runs.csv", LONG)
    study = imported("--runs runs.csv --column val=home --column ood_test=away")
    assert two_picks(study) == PICKS
    assert study.pick()["params"] == {"lr": 1}


def test_such_a_table_needs_the_column_too_if_it_has_several_metrics():
    write("runs.csv", LONG.replace("lr", "loss"))
    options = "--runs runs.csv --column val=home{0} --column ood_test=away{0}"
    assert "could mean home.loss, home.accuracy" in refusal(options.format(""))
    assert two_picks(imported(options.format(".accuracy"))) == PICKS


def test_a_repeated_header_matters_only_if_it_plays_a_role():
    write("runs.csv", "trial,lr,val_acc,test_acc,lr\na,1,80,40,0\nb,2,70,55,0\n")
    write("bad.csv", "trial,val_acc,val_acc,test_acc\na,1,80,40\n")
    assert "val_acc appears twice" in refusal("--runs bad.csv")
    assert imported("--runs runs.csv").pick()["params"] == {"lr": 1}


def test_json_may_have_pythons_nan():
    rows = [("a", 80, 40, float("inf")), ("b", 70, 55, float("nan")), ("NaN", 60, 50, 1)]
    keys = ["trial", "val_acc", "test_acc", "norm"]
    write_lines("runs.jsonl", [dict(zip(keys, row, strict=True)) for row in rows])
    assert imported("--runs runs.jsonl").trials["trial"].tolist() == ["NaN", "a", "b"]


def workbook(*titles):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for title in titles:
        sheet = book.create_sheet(title)
        for row in (
            ["Our sweep"],
            [],
            ["Run", "Dev", "Test"],
            ["a", 0.8, 0.004],
            ["b", 0.7, 0.0055],
        ):
            sheet.append(row)
        sheet["C4"].number_format = sheet["C5"].number_format = "0.00%"
    book.save("runs.xlsx")


def test_a_workbook_is_read_from_the_sheet_and_row_that_have_the_columns():
    workbook("results")
    assert two_picks(imported("--runs runs.xlsx")) == [("a", 1, 0.4), ("b", 1, 0.55)]


def test_one_of_several_such_sheets_must_be_named():
    workbook("first", "second")
    assert "--column records=SHEET" in refusal("--runs runs.xlsx")
    assert len(imported("--runs runs.xlsx --column records=second").trials) == 2


def test_a_damaged_workbook_is_refused():
    write("runs.xlsx", RUNS)
    assert "no Excel workbook" in refusal("--runs runs.xlsx")


def test_a_frame_is_audited_without_a_folder(here):
    frame = pd.DataFrame(
        {"home": [0.8, 0.7], "away": [0.4, 0.55]}, pd.Index(["a", "b"], name="run")
    )
    study = goodhart.audit(frame, column={"val": "home", "ood_test": "away"}, quiet=True)

    assert two_picks(study) == PICKS
    assert list(here.iterdir()) == []
    scratch = study.path
    del study
    gc.collect()
    assert not scratch.exists()


def test_the_baseline_can_be_changed_afterwards():
    write("runs.csv", RUNS + "n,d,80,47\n")
    run_import("--runs runs.csv --baseline m")
    report = commands.goodhart("report", "out", "--baseline", "n", "--format", "json").json
    assert [(verdict["method"], verdict["gain"]) for verdict in report["verdicts"]] == [("m", -7)]


def test_a_test_score_that_diverged_may_not_remove_the_honest_pick():
    write("runs.csv", "trial,val_ppl,test_ppl\na,10,inf\nb,12,30\nc,13,25\n")
    assert "would let the test set choose" in refusal("--runs runs.csv")


def test_the_report_says_if_the_best_checkpoint_on_val_was_never_tested():
    write("runs.csv", RUNS + "m,d,99,")
    assert "In 1 of 1 searches" in run_import("--runs runs.csv")


@pytest.mark.parametrize(
    "table",
    [
        "seed,val_acc,test_acc\n0,90,50\n1,92,52\nmean,91,51",
        "lr,val_acc,test_acc\n0.1,90,50\n0.2,92,52\nMax,92,52",
    ],
)
def test_a_summarys_label_may_stand_in_any_column_of_numbers(table):
    write("runs.csv", table)
    assert len(imported("--runs runs.csv").trials) == 2


def test_a_run_called_max_that_is_only_near_the_maximum_stays():
    write("runs.csv", "trial,val_loss,test_acc\nmax,1.30,50\ncls,1.34,40\nattn,1.21,45\n")
    assert len(imported("--runs runs.csv").trials) == 3


@pytest.mark.parametrize("name", ["test_top5", "test_worst_group", "Drawings"])
def test_another_test_score_is_no_parameter(name):
    write(
        "runs.csv",
        f"strength,ood_weight,val_all,ood_test_all,{name}\n0,2,80,40,77.123\n1,2,79.5,50,71.5\n2,2,70,55,69.25\n",
    )
    study = imported("--runs runs.csv")
    assert study.pick(rule="tolerance")["params"] == {"ood_weight": 2, "strength": 1}
    assert study.trials[f"logged/{name}"][0] == 77.123


def test_the_splits_rows_are_paired_by_their_settings_and_not_their_order():
    write("runs.csv", "width,split,acc\n8,val,80\n16,val,70\n16,test,55\n8,test,40\n")
    study = imported("--runs runs.csv")
    assert two_picks(study) == [("runs-1", 1, 40), ("runs-2", 1, 55)]


def test_a_column_of_metrics_must_have_one_value_which_tells_the_direction():
    rows = [
        "a,val,acc,80",
        "a,test,acc,40",
        "a,val,loss,0.9",
        "a,test,loss,2",
        "b,val,loss,0.5",
        "b,test,loss,3",
    ]
    write("runs.csv", "\n".join(["run,split,metric,value", *rows]))
    options = "--runs runs.csv --column val=val --column ood_test=test"
    assert "--where 'metric=acc'" in refusal(options)
    assert two_picks(imported(f"{options} --where metric=loss")) == [("b", 1, 3), ("a", 1, 2)]


def test_runs_that_stopped_at_different_epochs_are_not_taken_for_one_run():
    write("runs.csv", "lr,epoch,val_acc,test_acc\n0.1,7,80,40\n0.2,12,70,55\n0.3,9,75,45\n")
    assert "--column epoch=" in refusal("--runs runs.csv")
    assert imported("--runs runs.csv --column epoch=").pick()["params"]["lr"] == 0.1


def test_a_schedule_within_one_run_is_logged():
    write("runs.csv", "lr,epoch,val_acc,test_acc\n0.3,5,80,40\n0.2,10,70,55\n0.1,12,75,45\n")
    assert imported("--runs runs.csv").trials["logged/lr"].tolist() == [0.3, 0.2, 0.1]


def test_two_spellings_of_one_method_are_refused():
    write("runs.csv", RUNS + "M.,d,60,30")
    assert "'m' and 'M.' look like one" in refusal("--runs runs.csv")
