"""The search against real Optuna, with made-up val scores in place of training."""

import heapq
import json
import math
import random

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from scipy import stats

from search_spaces.loading import load_study
from study.commands.request import make_request
from study.search.search import Search
from tests.samples import write_json
from trainables.training.trial_files import Epoch, TrialFiles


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
            objective = score(job.params, epoch)
            TrialFiles(job.folder).write_epoch(
                Epoch(epoch, {}, objective, None, 0, 0), {"val": np.zeros(1)}
            )
            if search.report(name, {"epoch": epoch, "objective": objective}):
                break
        search.end(name, None)
    return jobs


def cliff(params, epoch):
    return 50 - 20 * (params["strength"] > 3.2) + 1000 * params["lr"] - abs(epoch - 2)


def test_rungs_then_refinement_then_search(data, tmp_path):
    search = search_for(
        tmp_path,
        data,
        methods={"ssl": {"ladder": [12, 2, 5], "refine": 2, "trials": 3, "epochs": 3}},
    )
    drive(search, cliff)
    trials = search.progress().trials
    assert [trial.origin for trial in trials] == ["ladder"] * 4 + ["refine"] * 2 + ["search"] * 3
    assert [trial.params["strength"] for trial in trials[:6]] == [0, 2, 5, 12, 3.5, 2.75]
    stored = optuna.load_study(
        study_name="ssl-s0",
        storage=optuna.storages.JournalStorage(
            JournalFileBackend(str(tmp_path / "out/optuna.journal"))
        ),
    )
    assert [trial.value for trial in stored.trials] == [cliff(trial.params, 2) for trial in trials]
    assert stored.trials[1].params == {"strength": 2, "lr": 1e-3}


@pytest.mark.parametrize("shared_draws", [False, True])
@pytest.mark.parametrize("sampler", ["tpe", "random", "sobol"])
def test_restarts_and_extensions_repeat_an_unbroken_search(sampler, shared_draws, data, tmp_path):
    def settings(trials):
        return {
            "sampler": sampler,
            "shared_draws": shared_draws,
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
    (tmp_path / "b/out/optuna.journal").unlink()  # It is made again from the progress.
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
    searched, repeated = (list(each.trials.values()) for each in search.method_searches)
    winner = max(searched, key=lambda trial: trial.value)
    assert winner.origin == "search"
    assert [(trial.origin, trial.rung) for trial in repeated] == [("ladder", True)] * 2 + [
        ("rerun", True),
        ("rerun", False),
    ]
    assert [trial.params for trial in repeated] == [
        trial.params for trial in (*searched[:3], winner)
    ]


@pytest.mark.parametrize("prune", [True, False])
def test_only_search_trials_are_pruned_and_only_on_request(prune, data, tmp_path):
    search = search_for(
        tmp_path,
        data,
        prune=prune,
        methods={"ssl": {"ladder": [0.1, 0.2, 0.3, 0.4, 50], "trials": 2, "epochs": 5}},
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


def drive_in_parallel(search, slots):
    """Trials last unequal times, on a made-up clock. Returns the most trials that each search had running at once."""
    durations, running, now, most = random.Random(0), [], 0, {}
    while True:
        while len(running) < slots and (found := search.next_job()):
            name, job = found
            heapq.heappush(running, (now + durations.uniform(1, 2), name, bowl(job.params)))
            owner = search.active[name]
            most[owner] = max(most.get(owner, 0), list(search.active.values()).count(owner))
        if not running:
            return list(most.values())
        now, name, score = heapq.heappop(running)
        search.report(name, {"epoch": 1, "objective": score})
        search.end(name, None)


def bowl(params):
    """Highest, at 0, where lr is 0.01 and dropout 0.15."""
    return -math.hypot(math.log10(params["lr"] / 0.01) / 4, (params["dropout"] - 0.15) / 0.8)


@pytest.mark.slow
def test_tpe_beats_random_search_in_sixteen_slots(data, tmp_path):
    def simulate(sampler, slots):
        space = {"lr": {"low": 1e-5, "high": 0.1, "log": True}, "dropout": {"low": 0, "high": 0.8}}
        methods = {label: {"method": "butd", "epochs": 1, "space": space} for label in "abcd"}
        settings = {"sampler": sampler, "seeds": [0, 1, 2], "trials": 20, "methods": methods}
        search = search_for(tmp_path / f"{sampler}-{slots}", data, **settings)
        at_once = drive_in_parallel(search, slots)
        assert len(search.progress().trials) == 4 * 3 * 21
        return [
            max(trial.value for trial in each.trials.values()) for each in search.method_searches
        ], at_once

    def beats(best, others):
        return stats.mannwhitneyu(best, others, alternative="greater").pvalue < 0.05

    (learned, at_once), (drawn, _) = simulate("tpe", 16), simulate("random", 16)
    assert max(at_once) <= 3
    assert beats(learned, drawn)
    assert not beats(
        simulate("tpe", 252)[0], drawn
    )  # With a slot for every trial there is nothing to learn from.


def searched(search, label, seed=0):
    trials = search.progress().trials
    return [
        trial.params
        for trial in trials
        if (trial.method, trial.seed, trial.origin) == (label, seed, "search")
    ]


@pytest.mark.parametrize(("sampler", "shared"), [("random", 6), ("sobol", 6), ("tpe", 4)])
def test_shared_draws_give_methods_the_same_quantiles(sampler, shared, data, tmp_path):
    def run(**methods):
        settings = {
            "sampler": sampler,
            "shared_draws": True,
            "seeds": [0, 1],
            "trials": 6,
            "methods": methods,
        }
        search = search_for(tmp_path, data, **settings)
        drive(search, lambda params, epoch: params["lr"])
        return search

    butd = {
        "epochs": 1,
        "space": {
            "lr": {"low": 1e-4, "high": 1e-2, "log": True},
            "dropout": {"low": 0, "high": 0.5},
        },
    }
    ssl = {
        "epochs": 1,
        "space": {"lr": {"low": 1e-5, "high": 1e-3, "log": True}, "dropout": [0.0, 0.25]},
    }
    run(butd=butd)
    search = run(ssl=ssl, butd=butd)  # Added later, with another parameter and more rungs.
    plain, other = searched(search, "butd"), searched(search, "ssl")
    alike = [
        one["lr"] == pytest.approx(10 * two["lr"]) for one, two in zip(plain, other, strict=True)
    ]
    assert alike == [True] * shared + [False] * (6 - shared)
    assert [params["dropout"] // 0.25 / 4 for params in plain[:shared]] == [
        params["dropout"] for params in other[:shared]
    ]
    assert len({params["lr"] for params in plain + searched(search, "butd", seed=1)}) == 12


def test_shared_sobol_draws_are_spread_evenly(data, tmp_path):
    space = {"strength": {"low": 0, "high": 8}, "environments": {"low": 2, "high": 9}, "lr": None}
    methods = {"unshuffling": {"epochs": 1, "ladder": [0], "trials": 8, "space": space}}
    search = search_for(tmp_path, data, sampler="sobol", shared_draws=True, methods=methods)
    drive(search, cliff)
    draws = searched(search, "unshuffling")
    assert sorted(int(params["strength"]) for params in draws) == list(range(8))
    assert sorted(params["environments"] for params in draws) == list(range(2, 10))
    assert len({(params["strength"] // 2, params["environments"] > 5) for params in draws}) == 8


def test_optunas_verbosity_is_left_alone(data, tmp_path):
    assert optuna.logging.get_verbosity() == optuna.logging.INFO
    drive(search_for(tmp_path, data, methods={"ssl": {"epochs": 1, "trials": 1}}), cliff)
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_the_jobs_due_are_those_that_can_start(data, tmp_path):
    methods = {
        "butd": {"trials": 2},
        "random_image": {"ladder": [2, 8], "refine": 2, "trials": 3, "epochs": 1},
    }
    search, waves = search_for(tmp_path, data, seeds=[0, 1], search_seeds=[0], methods=methods), []
    while due := search.jobs_due():
        started = list(iter(search.next_job, None))
        assert len(started) == due
        waves.append(due)
        for name, job in started:
            search.report(name, {"epoch": job.epochs, "objective": job.params["lr"]})
            search.end(name, None)
    assert waves[:3] == [2, (1 + 2 + 3 + 3) + (1 + 3), 1]
    assert search.next_job() is None
