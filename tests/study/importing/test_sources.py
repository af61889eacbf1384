"""Logs are read as they lie: folders of files, and what training tools and MLflow keep."""

import json
import shutil
from pathlib import Path

import pytest

import goodhart
from tests import servers
from tests.studies import files_in
from tests.study.importing.kit import imported, refusal, run_import, two_picks, write, write_lines

pytestmark = pytest.mark.usefixtures("here")

# By run, each epoch's val and test score. The last values alone would show no gap.
CURVES = {"a": [(70, 55), (80, 40), (78, 42)], "b": [(60, 50), (75, 45), (74, 41)]}


def picks_at(second_epoch, first_epoch, name="a"):
    return [(name, second_epoch, 40), (name, first_epoch, 55)]


def write_table(name, header, rows):
    write(name, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def write_a_file_for_each_run(pattern):
    for run, curve in CURVES.items():
        rows = [(epoch, *scores) for epoch, scores in enumerate(curve)]
        write_table(pattern.format(run), "epoch,val_acc,test_acc", rows)


@pytest.mark.parametrize(
    ("pattern", "sources"),
    [
        ("logs/{}.csv", "logs"),
        ("logs/{}.csv", "'logs/*.csv'"),
        ("logs/{}.csv", "logs/a.csv logs/b.csv"),
        ("logs/{}.csv", "logs/a.csv --runs logs"),
        ("logs/{}/log.csv", "logs"),
    ],
)
def test_a_file_or_its_folder_names_the_trial(pattern, sources):
    write_a_file_for_each_run(pattern)
    study = imported(f"--runs {sources}")
    assert two_picks(study) == picks_at(1, 0)
    assert len(study.trials) == 6


def test_other_files_in_a_folder_are_listed_and_settings_are_read():
    write_a_file_for_each_run("logs/{}/log.csv")
    write("logs/a/config.json", '{"lr": 1e-3, "optimizer": {"name": "sgd"}}')
    write("logs/a/classes.csv", "id,class\n0,cat\n")
    write("logs/a/broken.json", "{")
    printed = run_import("--runs logs")
    assert "1 file without the scores' columns (logs/a/classes.csv)" in printed
    assert "logs/a/broken.json" in printed
    assert goodhart.load("out").pick()["params"] == {"lr": 0.001, "optimizer.name": "sgd"}


@pytest.mark.parametrize("sources", ["logs", "'logs/*/log.csv'", "logs/a/log.csv logs/b/log.csv"])
def test_a_runs_settings_are_read_however_its_log_is_named(sources):
    write_a_file_for_each_run("logs/{}/log.csv")
    write("logs/a/config.yaml", "method: erm\nseed: 4\n")
    write("logs/b/config.yaml", "method: irm\nseed: 5\n")
    gaps = imported(f"--runs {sources}").gaps
    assert gaps[["method", "seed"]].to_numpy().tolist() == [["erm", 4], ["irm", 5]]


def test_a_folders_seed_is_no_part_of_its_method():
    write_table("logs/erm_seed0/log.csv", "val_acc,test_acc", [(80, 40)])
    write_table("logs/erm_seed1/log.csv", "val_acc,test_acc", [(81, 41)])
    assert imported("--runs logs --column method=folder").trials["method"].tolist() == ["erm"] * 2


def test_lightnings_one_test_after_training_is_not_given_to_the_last_epoch():
    write("version_0/metrics.csv", "epoch,step,val_acc,test_acc\n0,9,0.9,\n1,19,0.7,\n1,20,,0.6\n")
    assert "does not say which checkpoint" in refusal("--runs version_0")


def test_a_damaged_log_is_not_taken_for_another_kind_of_file():
    write_a_file_for_each_run("logs/{}/log.csv")
    write("logs/c/log.csv", "epoch,val_acc,test_acc\n0,1,2,3,4\n")
    assert "logs/c/log.csv, line 2" in refusal("--runs logs")


def test_the_path_may_give_the_method_and_the_seed():
    for method in ("erm", "irm"):
        for seed in (1, 2):
            write_a_file_for_each_run(f"logs/{method}/{{}}_seed{seed}/log.csv")
    study = imported("--runs logs --column method=folder")
    assert study.gaps[["method", "seed", "gap"]].to_numpy().tolist() == [
        [method, seed, 15] for method in ("erm", "irm") for seed in (1, 2)
    ]


@pytest.mark.parametrize("pattern", ["logs/{run}/{split}.csv", "logs/{run}_{split}.csv"])
def test_a_file_for_each_split_is_joined_on_the_epoch(pattern):
    for run, curve in CURVES.items():
        for place, split in enumerate(["val", "test"]):
            rows = [(epoch, scores[place]) for epoch, scores in enumerate(curve)]
            rows = rows[::-1] if place else rows
            write_table(pattern.format(run=run, split=split), "epoch,acc", rows)
        write_table(pattern.format(run=run, split="train"), "epoch,acc", [(0, 1), (0, 2)])
    study = imported("--runs logs --column val=val.acc --column ood_test=test.acc")
    assert two_picks(study) == picks_at(1, 0)


def test_files_without_epochs_are_not_paired_if_their_lengths_differ():
    write("logs/val.csv", "acc\n70\n80\n75\n")
    write("logs/test.csv", "acc\n40\n45\n")
    assert "cannot be paired" in refusal("--runs logs")


def write_lightning(steps_in_an_epoch):
    for version, curve in enumerate(CURVES.values()):
        rows = []
        for place, (val, test) in enumerate(curve):
            epoch, step = place // steps_in_an_epoch, 10 * place + 9
            rows += [(epoch, step - 5, 0.5, "", ""), (epoch, step, "", val, "")]
            rows += [(epoch, step, "", "", test), (epoch, step, 0.4, "", "")]
        folder = f"lightning_logs/version_{version}"
        write_table(f"{folder}/metrics.csv", "epoch,step,train_loss,val_acc,test_acc", rows)
        write(f"{folder}/hparams.yaml", "lr: 0.05\nnet: !!python/name:torch.nn.ReLU ''\nseed: 3\n")


@pytest.mark.parametrize(("evaluations", "epochs"), [(1, (1, 0)), (2, (19, 9))])
def test_lightnings_rows_are_joined_on_the_epoch_or_else_the_step(evaluations, epochs):
    write_lightning(evaluations)
    study = imported("--runs lightning_logs")
    assert two_picks(study) == picks_at(*epochs, name="version_0")
    assert study.pick()[["seed", "params"]].tolist() == [3, {"lr": 0.05}]


def trainer_history(curve):
    history = []
    for place, (val, test) in enumerate(curve, start=1):
        at = {"epoch": place / 2, "step": 50 * place}
        history += [at | {"loss": float("nan")}, at | {"eval_home_accuracy": val}]
        history.append(at | {"eval_away_accuracy": test})
    return [*history, at | {"train_runtime": 9.0}]


TRAINER = "--runs output --column val=eval_home_accuracy --column ood_test=eval_away_accuracy"


def test_a_trainers_history_is_read_once_however_many_checkpoints_repeat_it():
    states = {
        "a": trainer_history(CURVES["a"]),
        "a/checkpoint-50": trainer_history(CURVES["a"])[:3],
        "b/checkpoint-50": trainer_history(CURVES["b"])[:3],
        "b/checkpoint-150": trainer_history(CURVES["b"])[:9],
    }
    for folder, history in states.items():
        write(f"output/{folder}/trainer_state.json", json.dumps({"log_history": history}))
    study = imported(TRAINER)
    assert two_picks(study) == picks_at(100, 50)
    assert len(study.trials) == 6


def test_a_test_score_from_after_training_is_not_given_to_the_last_step():
    history = [entry for entry in trainer_history(CURVES["a"]) if "eval_away_accuracy" not in entry]
    history.append({"step": 150, "eval_away_accuracy": 40})
    write("output/trainer_state.json", json.dumps({"log_history": history}))
    assert "does not say which checkpoint" in refusal(TRAINER)


def test_the_later_of_a_restored_ray_trials_two_reports_counts():
    reports = [(1, 70, 55), (2, 99, 99), (2, 80, 40)]
    keys = ["training_iteration", "val_acc", "test_acc"]
    fixed = {"trial_id": "a", "config": {"lr": 1}}
    write_lines("fit/x/result.json", [dict(zip(keys, row, strict=True)) | fixed for row in reports])
    write("fit/y/result.json", "")
    for trial in "xy":
        write(f"fit/{trial}/params.json", "{}")
    printed = run_import("--runs fit")
    assert "1 row that a later report of the same epoch replaced" in printed
    assert "1 empty log" in printed
    assert two_picks(goodhart.load("out")) == picks_at(2, 1)


@pytest.mark.slow
def test_a_real_ray_tune_experiment_is_imported_with_every_epoch(cluster, here):
    from ray import tune

    curves = CURVES

    def train(config):
        for val, test in curves[config["curve"]]:
            tune.report({"val_acc": val, "test_acc": test})

    space = {"curve": tune.grid_search(list(curves)), "seed": tune.grid_search([0, 1])}
    where = tune.RunConfig(name="fit", storage_path=str(here), verbose=0)
    tune.Tuner(train, param_space=space, run_config=where).fit()

    study = imported("--runs fit")
    assert len(study.trials) == 12
    assert study.gaps[["seed", "gap"]].to_numpy().tolist() == [[0, 15], [1, 15]]
    assert study.pick()[["epoch", "params"]].tolist() == [2, {"curve": "a"}]


# MLflow.


def log_to_mlflow(uri, experiment, steps=True, test_at_the_end=False):
    import mlflow

    client = mlflow.MlflowClient(uri)
    experiment_id = client.create_experiment(experiment)
    client.create_run(experiment_id, run_name="the sweep")
    for name, curve in CURVES.items():
        run = client.create_run(experiment_id, run_name=name).info.run_id
        client.log_param(run, "lr", 0.1)
        for epoch, (val, test) in enumerate(curve):
            when = {"timestamp": 1000 + epoch, "step": epoch if steps else None}
            client.log_metric(run, "val_acc", val, **when)
            if not test_at_the_end:
                client.log_metric(run, "test_acc", test, **when)
        if test_at_the_end:
            client.log_metric(run, "test_acc", 40)


@pytest.mark.parametrize("steps", [True, False])
def test_an_experiment_is_read_with_every_step(steps, mlflow_uri, with_mlflow, here):
    log_to_mlflow(mlflow_uri, here.name, steps)
    store = Path(mlflow_uri.removeprefix("sqlite:///"))
    before = store.read_bytes()

    study = imported(f"--runs mlflow:{here.name}")

    assert two_picks(study) == picks_at(1, 0)
    assert study.pick()["params"] == {"lr": 0.1}
    assert store.read_bytes() == before


@pytest.mark.parametrize(
    ("steps", "message"), [(True, "does not say which checkpoint"), (False, "cannot be paired")]
)
def test_a_final_test_score_is_not_paired_with_the_first_val_score(
    steps, message, mlflow_uri, with_mlflow, here
):
    log_to_mlflow(mlflow_uri, here.name, steps, test_at_the_end=True)
    assert message in refusal(f"--runs mlflow:{here.name}")


def test_a_folder_of_mlruns_is_found_and_left_as_it_was(monkeypatch, here):
    with monkeypatch.context() as allowing:
        allowing.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
        log_to_mlflow(str(here / "mlruns"), "sweep")
    shutil.rmtree("mlruns/.trash")
    before = sorted(Path("mlruns").rglob("*")), files_in(here / "mlruns")

    assert "Did you mean 'sweep'?" in refusal("--runs mlflow:swep")
    assert two_picks(imported("--runs mlflow:sweep")) == picks_at(1, 0)
    assert (sorted(Path("mlruns").rglob("*")), files_in(here / "mlruns")) == before


def test_a_store_that_is_not_there_is_not_made(monkeypatch, here):
    assert "MLFLOW_TRACKING_URI" in refusal("--runs mlflow:sweep")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///typo.db")
    assert "does not exist" in refusal("--runs mlflow:sweep")
    assert list(here.iterdir()) == []


@pytest.mark.slow
def test_a_real_servers_experiment_is_imported_with_every_epoch(monkeypatch, here):
    server = servers.MlflowServer(f"sqlite:///{here}/server.db", here)
    try:
        log_to_mlflow(server.start(), "sweep")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        study = imported("--runs mlflow:sweep")
    finally:
        server.kill()
    assert study.trials["ood_test_all"].tolist() == [55, 40, 42, 50, 45, 41]


# Two public sweeps. Their gaps were worked out apart from this project.


@pytest.mark.parametrize(
    ("test_set", "gap"), [("ImageNetA", 7.97), ("ObjectNet", 4.60), ("ImageNet", 0)]
)
def test_the_model_soups_sweep(test_set, gap, real):
    column = {"val": "ImageNet2p", "ood_test": test_set}
    study = goodhart.audit(real / "sweeps/model-soups", column=column, quiet=True)
    assert study.gaps["gap"].item() == pytest.approx(gap, abs=0.005)


@pytest.mark.parametrize(
    ("val", "gaps"), [("val.avg_acc", [11.22, 16.82]), ("val.avg_acc_group:*", [0, 4.49])]
)
def test_the_waterbirds_sweep(val, gaps, real):
    column = {"val": val, "ood_test": "test.avg_acc_group:*", "method": "folder"}
    study = goodhart.audit(
        real / "sweeps/waterbirds", column=column, metric="worst_group", quiet=True
    )
    found = study.gaps.set_index("method")["gap"]
    assert found[["logs_a40", "logs_fix"]].tolist() == pytest.approx(gaps, abs=0.01)
