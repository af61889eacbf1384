"""What each release stored and offered still works. Only the command line and public names are used."""

import csv
import io
import json
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

from goodhart import load
from tests.commands import goodhart
from tests.studies import InProcess

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))
STUDY = "studies/frozen"
CORRECTED = {  # Tables whose figures were wrong in a release, and why. Their keys still stand.
    "format-1": {
        "gains": "a test-set pick was held fixed, and compared with the baseline's honest pick",
        "gap_parts": "intervals and p held the cross-fitted picks fixed and ignored seeds, and a gap of 0 had parts",
        "three_issues": "the price compared a rung's final epoch with the baseline's best",
        "grounding": "another epoch's weights stood in for a pick's own",
    },
    "format-2": {"gains": "p was not the verdict's, and rubi's two identical seeds counted twice"},
}


def parsed(name, text):
    return json.loads(text) if name.endswith(".json") else list(csv.DictReader(io.StringIO(text)))


def printed(name):
    return parsed(name, Path("printed", name).read_text())


def again(name):
    """Both releases judged the test-set picks by default, which is now an option."""
    options = ["--check", "oracle"] if name.startswith("report") else []
    return parsed(name, goodhart(*printed("commands.json")[name].split(), *options).out)


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.stem)
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released") / request.param.stem
    shutil.unpack_archive(request.param, folder)
    return folder


@pytest.fixture(autouse=True)
def release(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)
    return unpacked.name


@pytest.fixture(scope="module")
def now(unpacked):
    """What today's code prints of the untouched files, worked out once."""
    return cache(again)


@pytest.fixture
def own_copy(release, unpacked, with_mlflow, tmp_path, monkeypatch):
    """For a test that writes."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / release))


def keys(value, path=""):
    if isinstance(value, dict):
        return {
            found
            for key, item in value.items()
            for found in {f"{path}/{key}", *keys(item, f"{path}/{key}")}
        }
    return (
        {found for item in value for found in keys(item, path)}
        if isinstance(value, list)
        else set()
    )


def covers(now, then):
    """Whether `now` holds all that `then` did. It may hold more."""
    if isinstance(then, dict):
        return all(key in now and covers(now[key], item) for key, item in then.items())
    if isinstance(then, list):
        rest = iter(now)
        return all(any(covers(other, item) for other in rest) for item in then)
    return now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then)


@pytest.mark.parametrize("name", ["trials.json", "trials.csv", "honest.json", "oracle.json"])
def test_records_and_predictions_are_the_same(name):
    now, then = again(name), printed(name)
    assert len(now) == len(then) and covers(now, then)


@pytest.mark.parametrize("name", ["status.json", "score.json"])
def test_summaries_are_the_same(name):
    assert covers(again(name), printed(name))


@pytest.mark.parametrize(
    "name", ["report.json", "report.csv", "inspect.json", "methods.json", "compare.json"]
)
def test_every_key_stands(name, now):
    # No pick of the frozen study has three rungs up to it, so the check that gives this figure does not apply.
    assert keys(printed(name)) - keys(now(name)) <= {"/checks/figures/spearman"}


@pytest.mark.parametrize("name", ["report.json", "compare.json"])
def test_the_figures_are_the_same(name, release, now):
    def figures(table):
        cells = [
            (column, cell)
            for row in table["rows"]
            for column, cell in row.items()
            if isinstance(cell, dict)
        ]
        return [
            {"column": column} | {end: cell.get(end) for end in ("value", "low", "high")}
            for column, cell in cells
        ]

    today, then = now(name), printed(name)
    judgements = "tables", "notes", "checks", "verdicts"
    assert covers(today, {key: item for key, item in then.items() if key not in judgements})
    changed = {
        key
        for key, table in then["tables"].items()
        if not covers(figures(today["tables"][key]), figures(table))
    }
    assert changed <= CORRECTED[release].keys()


@pytest.mark.parametrize(
    "unpacked", ARCHIVES[1:], indirect=True, ids=lambda path: path.stem
)  # With verdicts.
def test_a_gain_between_separate_trainings_keeps_its_interval(now):
    kept = [
        verdict for verdict in printed("report.json")["verdicts"] if verdict["method"] != "rubi"
    ]
    figures = [
        {key: verdict[key] for key in ("method", "gain", "low", "high", "p", "seeds")}
        for verdict in kept
    ]
    assert len(figures) == 3 and covers(now("report.json")["verdicts"], figures)


def test_the_data_set_is_described_as_it_was():
    assert covers(
        again("inspect.json"),
        {key: printed("inspect.json")[key] for key in ("data", "splits", "shift")},
    )


def test_every_flag_and_choice_stands():
    for command, flags in printed("flags.json").items():
        offered = {
            word for flag, choices in flags.items() for word in (flag, *choices.split("|")) if word
        }
        assert offered and offered <= set(re.findall(r"[\w-]+", goodhart(command, "--help").out)), (
            command
        )


def test_every_python_name_stands():
    from trainables.methods import (
        Batch,
        Butd,
        CuedMethod,
        Method,
        TrainingData,
        answer_loss,
        sensitivity,
    )
    from vqa_data.accuracy import accuracy, normalise

    assert issubclass(CuedMethod, Method) and all(
        map(callable, (Batch, Butd, TrainingData, answer_loss, sensitivity))
    )
    assert accuracy(prediction="Two", humans=["2"] * 2 + ["3"] * 8) == pytest.approx(0.6)
    assert normalise(answer="The two, dogs.") == "2 dogs"


def test_its_probes_still_count():
    """They were made on a sample, which held the whole of so small a test set."""
    checks = load(STUDY).checks.query("check == 'shuffled_images'")
    assert len(checks) == 4 and all(checks["figures"])


@pytest.mark.slow
def test_sync_scores_it_again_and_mirrors_it(own_copy):
    shutil.rmtree(f"{STUDY}/sighted")
    assert "up to date" in goodhart("sync", STUDY).out
    assert covers(again("trials.json"), printed("trials.json"))


@pytest.mark.slow
def test_it_is_extended_as_that_release_extended_it(own_copy, monkeypatch):
    InProcess(monkeypatch)

    def scores(rows):
        return {
            (row["trial"], row["epoch"]): row["train_all"]
            for row in rows
            if row["origin"] == "ladder"
        }

    changes = "seeds=[0,1,2]", "search_seeds=[0,1,2]", "methods.mine.ladder=[1,3]"
    goodhart(
        "run",
        "study.yaml",
        "--out",
        STUDY,
        *(part for change in changes for part in ("--set", change)),
    )
    rows, expected = again("trials.json"), printed("extended.json")
    assert covers(rows, printed("trials.json")) and len(rows) == len(expected)
    assert covers(
        rows, [{"params": row["params"]} for row in expected if row["origin"] == "ladder"]
    )
    # Another processor rounds differently, which can turn an answer or two.
    assert scores(rows) == pytest.approx(scores(expected), abs=2)


@pytest.mark.slow
def test_its_pretraining_can_be_borrowed(own_copy, monkeypatch):
    InProcess(monkeypatch)
    methods = "methods={random_image: {ladder: [5], epochs: 2}}"
    changes = f"pretrain.from={STUDY}", methods, "retrain_on=", "seeds=[0]", "search_seeds=[0]"
    goodhart(
        "run",
        "study.yaml",
        "--out",
        "studies/new",
        *(part for change in changes for part in ("--set", change)),
    )
    rows = goodhart("trials", "studies/new", "--format", "json").json
    theirs = [
        row for row in printed("trials.json") if (row["method"], row["seed"]) == ("random_image", 0)
    ]
    assert [row["train_all"] for row in rows] == pytest.approx(
        [row["train_all"] for row in theirs[:4]], abs=2
    )
