"""The search against real Optuna, with made-up val scores in place of training."""

import json

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

from search_spaces.loading import load_study
from study.planning.request import make_request
from study.search.search import Search
from tests.samples import write_json


def search_for(folder, data, **settings):
    folder.mkdir(exist_ok=True)
    path = write_json(folder / "study.yaml", {"name": "s", "data": str(data.path), **settings})
    request = make_request(*load_study(str(path)), folder / "out")
    return Search(request.plan, len(request.lay_out().history))


def drive(search, score, limit=None):
    jobs = []
    while len(jobs) != limit and (found := search.next_job()):
        name, job = found
        jobs.append(job)
        for epoch in range(1, job.epochs + 1):
            if search.report(name, {"epoch": epoch, "objective": score(job.params, epoch)}):
                break
        search.end(name, None)
    return jobs


def cliff(params, epoch):
    return 50 - 20 * (params["strength"] > 3.2) + 1000 * params["lr"] - abs(epoch - 2)


def test_rungs_then_refinement_then_search(data, tmp_path):
    search = search_for(tmp_path, data, methods={"ssl": {"ladder": [12, 2, 5], "refine": 2, "trials": 3, "epochs": 3}})
    drive(search, cliff)
    trials = search.progress().trials
    assert [trial.origin for trial in trials] == ["ladder"] * 4 + ["refine"] * 2 + ["search"] * 3
    assert [trial.params["strength"] for trial in trials[:6]] == [0, 2, 5, 12, 3.5, 2.75]
    stored = optuna.load_study(
        study_name="ssl-s0",
        storage=optuna.storages.JournalStorage(JournalFileBackend(str(tmp_path / "out/optuna.journal"))),
    )
    assert [trial.value for trial in stored.trials] == [cliff(trial.params, 2) for trial in trials]
    assert stored.trials[1].params == {"strength": 2, "lr": 1e-3}


@pytest.mark.parametrize("sampler", ["tpe", "random", "sobol"])
def test_restarts_and_extensions_repeat_an_unbroken_search(sampler, data, tmp_path):
    def settings(trials):
        return {
            "sampler": sampler,
            "methods": {
                "unshuffling": {
                    "ladder": [1],
                    "trials": trials,
                    "epochs": 2,
                    "space": {"optimizer": ["adam", "adamax"]},
                }
            },
        }

    unbroken = [job.params for job in drive(search_for(tmp_path / "a", data, **settings(7)), cliff)]
    pieces = drive(search_for(tmp_path / "b", data, **settings(3)), cliff, limit=3)
    search_for(tmp_path / "b", data, **settings(3)).next_job()  # Killed with a trial under way.
    pieces += drive(search_for(tmp_path / "b", data, **settings(3)), cliff)
    pieces += drive(search_for(tmp_path / "b", data, **settings(7)), cliff)
    assert [job.params for job in pieces] == unbroken
    assert len({json.dumps(params) for params in unbroken}) == 9


def test_other_seeds_rerun_the_rungs_and_the_winner(data, tmp_path):
    search = search_for(
        tmp_path,
        data,
        seeds=[0, 1],
        search_seeds=[0],
        methods={"ssl": {"ladder": [4], "refine": 1, "trials": 4, "epochs": 2}},
    )
    drive(search, lambda params, epoch: 1000 * params["lr"] - params["strength"] / 1000)
    searched, repeated = (list(arm.trials.values()) for arm in search.arms)
    winner = max(searched, key=lambda trial: trial.value)
    assert winner.origin == "search"
    assert [(trial.origin, trial.rung) for trial in repeated] == [("ladder", True)] * 2 + [
        ("rerun", True),
        ("rerun", False),
    ]
    assert [trial.params for trial in repeated] == [trial.params for trial in (*searched[:3], winner)]


@pytest.mark.parametrize("prune", [True, False])
def test_only_search_trials_are_pruned_and_only_on_request(prune, data, tmp_path):
    search = search_for(
        tmp_path, data, prune=prune, methods={"ssl": {"ladder": [0.1, 0.2, 0.3, 0.4, 50], "trials": 2, "epochs": 5}}
    )
    drive(search, lambda params, epoch: 60 - params["strength"])
    assert [trial.state for trial in search.progress().trials] == ["complete"] * 6 + [
        "pruned" if prune else "complete"
    ] * 2


def test_fine_tuning_waits_for_one_pretraining_a_seed(data, tmp_path):
    search = search_for(tmp_path, data, methods={"butd": {}, "random_image": {}, "zero_out": {}})
    name, _ = search.next_job()
    assert search.next_job() is None
    search.end(name, "it broke")
    assert search.next_job() is None
    assert search.plan.folder.progress().failures == {"pretraining of seed 0": "it broke"}
    assert not search.plan.folder.progress().finished
