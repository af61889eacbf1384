"""The search against real Optuna, with made-up val scores in place of training."""

import heapq
import json
import math
import random
from collections import Counter

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend
from scipy import stats

from goodhart.tasks import open_study
from study.search.optuna_view import write_journal
from study.search.search import Search
from tests.studies import lay_out, report_val, request_for


def search_for(folder, data, **settings):
    request = request_for({"name": "s", "data": str(data.path), **settings}, data, folder)
    return Search(request.plan, lay_out(request).root)


def epochs_of(search, name):
    method_search = search.active[name]
    return (method_search.method if method_search else search.plan.pretraining).epochs


def drive(search, score, limit=None):
    """Run trials one after another, and return their parameters."""
    all_params = []
    while len(all_params) != limit and (name := search.next_trial()):
        params = search.root.run(name).start.params
        all_params.append(params)
        for epoch in range(1, epochs_of(search, name) + 1):
            is_pruned = report_val(search, name, epoch, score(params, epoch))
            if is_pruned:
                break
        search.end(name, None)
    return all_params


def starts(search):
    return [run.start for run in search.root.trials]


def searched(search, label, seed=0):
    return [
        trial.params
        for trial in starts(search)
        if (trial.method, trial.seed, trial.origin) == (label, seed, "search")
    ]


def best_val(run):
    return max(run.val_scores("all").values())


def cliff(params, epoch):
    """Fall by 20 at a strength of 3.2, and be best in the second epoch."""
    return 50 - 20 * (params["strength"] > 3.2) + 1000 * params["lr"] - abs(epoch - 2)


def test_rungs_then_refinement_then_search(data, tmp_path):
    methods = {"ssl": {"ladder": [12, 2, 5], "refine": 2, "trials": 3, "epochs": 3}}
    search = search_for(tmp_path, data, methods=methods)

    drive(search, cliff)

    trials = starts(search)
    assert [trial.origin for trial in trials] == ["ladder"] * 4 + ["refine"] * 2 + ["search"] * 3
    assert [trial.params["strength"] for trial in trials[:6]] == [0, 2, 5, 12, 3.5, 2.75]

    write_journal(search.root)
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(tmp_path / "optuna.journal")))
    stored = optuna.load_study(study_name="ssl-s0", storage=storage).trials
    assert [trial.value for trial in stored] == [cliff(trial.params, 2) for trial in trials]
    assert stored[1].params == {"strength": 2, "lr": 1e-3}


@pytest.mark.parametrize("shared_draws", [False, True])
@pytest.mark.parametrize("sampler", ["tpe", "random", "sobol"])
def test_restarts_and_extensions_repeat_an_unbroken_search(sampler, shared_draws, data, tmp_path):
    def launch(folder, trials):
        space = {"optimizer": ["adam", "adamax"]}
        methods = {"unshuffling": {"ladder": [1], "trials": trials, "epochs": 2, "space": space}}
        return search_for(
            tmp_path / folder, data, sampler=sampler, shared_draws=shared_draws, methods=methods
        )

    unbroken = drive(launch("unbroken", trials=7), cliff)

    pieces = drive(launch("broken", trials=3), cliff, limit=3)
    launch("broken", trials=3).next_trial()  # It is killed with a trial under way.
    pieces += drive(launch("broken", trials=3), cliff)
    pieces += drive(launch("broken", trials=7), cliff)

    assert pieces == unbroken
    assert len({json.dumps(params) for params in unbroken}) == 9


def test_other_seeds_rerun_the_rungs_and_the_winner(data, tmp_path):
    methods = {"ssl": {"ladder": [4], "refine": 1, "trials": 4, "epochs": 2}}
    search = search_for(tmp_path, data, seeds=[0, 1], search_seeds=[0], methods=methods)

    drive(search, lambda params, epoch: 1000 * params["lr"] - params["strength"] / 1000)

    searching, repeating = search.method_searches
    winner = max(searching.runs, key=best_val)
    assert winner.start.origin == "search"
    kinds = [(run.start.origin, run.start.rung) for run in repeating.runs]
    assert kinds == [("ladder", True), ("ladder", True), ("rerun", True), ("rerun", False)]
    expected = [run.start.params for run in (*searching.runs[:3], winner)]
    assert [run.start.params for run in repeating.runs] == expected


@pytest.mark.parametrize(("prune", "state"), [(True, "pruned"), (False, "complete")])
def test_only_search_trials_are_pruned_and_only_on_request(prune, state, data, tmp_path):
    methods = {"ssl": {"ladder": [0.1, 0.2, 0.3, 0.4, 50], "trials": 2, "epochs": 5}}
    search = search_for(tmp_path, data, prune=prune, methods=methods)

    drive(search, lambda params, epoch: 60 - params["strength"])

    assert [run.state for run in search.root.trials] == ["complete"] * 6 + [state] * 2


def test_fine_tuning_waits_for_one_pretraining_a_seed(data, tmp_path):
    search = search_for(tmp_path, data, methods=["butd", "random_image", "zero_out"])
    pretraining = search.next_trial()
    assert search.next_trial() is None

    search.end(pretraining, "it broke")

    assert search.next_trial() is None
    progress = open_study(tmp_path).progress
    assert progress.failures == {"pretraining of seed 0": "it broke"}
    assert not progress.finished


def drive_in_parallel(search, slots):
    """Run trials of unequal lengths on a made-up clock. Return the most at once in one search."""
    durations = random.Random(0)
    running = []
    now = 0
    most_at_once = 0
    while True:
        while len(running) < slots and (name := search.next_trial()):
            heapq.heappush(running, (now + durations.uniform(1, 2), name))
            most_at_once = max(most_at_once, *Counter(search.active.values()).values())
        if not running:
            return most_at_once
        now, name = heapq.heappop(running)
        report_val(search, name, 1, bowl(search.root.run(name).start.params))
        search.end(name, None)


def bowl(params):
    """Be highest, at 0, where lr is 0.01 and dropout 0.15."""
    return -math.hypot(math.log10(params["lr"] / 0.01) / 4, (params["dropout"] - 0.15) / 0.8)


@pytest.mark.slow
def test_tpe_beats_random_search_in_sixteen_slots(data, tmp_path):
    def simulate(sampler, slots):
        space = {"lr": {"low": 1e-5, "high": 0.1, "log": True}, "dropout": {"low": 0, "high": 0.8}}
        methods = {label: {"method": "butd", "epochs": 1, "space": space} for label in "abcd"}
        settings = {"sampler": sampler, "seeds": [0, 1, 2], "trials": 20, "methods": methods}
        search = search_for(tmp_path / f"{sampler}-{slots}", data, **settings)
        most_at_once = drive_in_parallel(search, slots)
        assert len(search.root.trials) == 4 * 3 * 21
        return [max(map(best_val, each.runs)) for each in search.method_searches], most_at_once

    def beats(best, others):
        return stats.mannwhitneyu(best, others, alternative="greater").pvalue < 0.05

    drawn, _ = simulate("random", 16)
    learned, most_at_once = simulate("tpe", 16)
    with_nothing_to_learn_from, _ = simulate("tpe", 252)  # There is a slot for every trial.

    assert most_at_once <= 3
    assert beats(learned, drawn)
    assert not beats(with_nothing_to_learn_from, drawn)


@pytest.mark.parametrize(("sampler", "shared"), [("random", 6), ("sobol", 6), ("tpe", 4)])
def test_shared_draws_give_methods_the_same_quantiles(sampler, shared, data, tmp_path):
    def run(**spaces):
        methods = {label: {"epochs": 1, "space": space} for label, space in spaces.items()}
        settings = {"sampler": sampler, "shared_draws": True, "seeds": [0, 1], "trials": 6}
        search = search_for(tmp_path, data, methods=methods, **settings)
        drive(search, lambda params, epoch: params["lr"])
        return search

    butd = {"lr": {"low": 1e-4, "high": 1e-2, "log": True}, "dropout": {"low": 0, "high": 0.5}}
    ssl = {"lr": {"low": 1e-5, "high": 1e-3, "log": True}, "dropout": [0.0, 0.25]}
    run(butd=butd)
    search = run(ssl=ssl, butd=butd)  # It comes later, with another parameter and more rungs.

    pairs = list(zip(searched(search, "butd"), searched(search, "ssl"), strict=True))
    rates_match = [plain["lr"] == pytest.approx(10 * other["lr"]) for plain, other in pairs]
    assert rates_match == [True] * shared + [False] * (6 - shared)
    for plain, other in pairs[:shared]:
        assert other["dropout"] == (0.25 if plain["dropout"] >= 0.25 else 0)
    in_both_seeds = searched(search, "butd") + searched(search, "butd", seed=1)
    assert len({params["lr"] for params in in_both_seeds}) == 12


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


def test_the_trials_due_are_those_that_can_start(data, tmp_path):
    methods = {
        "butd": {"trials": 2},
        "random_image": {"ladder": [2, 8], "refine": 2, "trials": 3, "epochs": 1},
    }
    search = search_for(tmp_path, data, seeds=[0, 1], search_seeds=[0], methods=methods)

    waves = []
    while due := search.trials_due():
        started = list(iter(search.next_trial, None))
        assert len(started) == due
        waves.append(due)
        for name in started:
            score = search.root.run(name).start.params.get("lr", 0)
            report_val(search, name, epochs_of(search, name), score)
            search.end(name, None)

    pretrainings = 2
    in_the_searching_seed = 1 + 2 + 3 + 3
    in_the_other_seed = 1 + 3
    assert waves[:3] == [pretrainings, in_the_searching_seed + in_the_other_seed, 1]
    assert search.next_trial() is None
