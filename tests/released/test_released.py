"""What each release stored and offered still works.

These tests use only the command line and the documented names.
"""

import re
import shutil
import zipfile
from functools import cache
from pathlib import Path

import pytest

from goodhart import load
from study.audit.rules import RULES
from tests.commands import goodhart
from tests.released.archives import RUN_HERE, covers, parsed, printed, unpack
from tests.studies import InProcess, assert_mirrored, files_in, setting, trials
from vqa_data.accuracy import accuracy, normalise

STUDY = "studies/frozen"
CORRECTED = {  # The tables whose figures were wrong in a release, and why. Their keys still stand.
    "format-1": {
        "gains": "a test-set pick was held fixed, and compared with the baseline's honest pick",
        "gap_parts": "intervals and p held the cross-fitted picks fixed, and ignored seeds",
        "three_issues": "the price compared a rung's final epoch with the baseline's best",
        "grounding": "another epoch's weights stood in for a pick's own",
    },
    "format-2": {"gains": "p was not the verdict's, and rubi's two identical seeds counted twice"},
    "format-3": {},
}
JUDGED_TEST_SET_PICKS = ["format-1", "format-2"]


def again(name):
    """Print an output again, with the verdicts on the picks that its release judged."""
    is_of_test_set_picks = name.startswith("report") and Path.cwd().name in JUDGED_TEST_SET_PICKS
    options = ["--check", "oracle"] if is_of_test_set_picks else []
    return parsed(name, goodhart(*printed("commands.json")[name].split(), *options).out)


@pytest.fixture(scope="module", params=RUN_HERE)
def unpacked(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("released"))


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
    """Go into a copy of the release, for a test that writes."""
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / release))


def key_paths(value, path=""):
    """Return the path of every key, such as /verdicts/gain. A table's columns are left out."""
    paths = set()
    if isinstance(value, list) and not path.endswith("/rows"):
        for item in value:
            paths |= key_paths(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            paths |= {f"{path}/{key}", *key_paths(item, f"{path}/{key}")}
    return paths


def figures(table):
    cells = [cell for row in table["rows"] for cell in row.values() if isinstance(cell, dict)]
    return [{end: cell.get(end) for end in ("value", "low", "high")} for cell in cells]


@pytest.mark.parametrize("name", ["trials.json", "trials.csv", "honest.json", "oracle.json"])
def test_records_and_predictions_are_the_same(name, now):
    assert len(now(name)) == len(printed(name))
    assert covers(now(name), printed(name))


@pytest.mark.parametrize("name", ["status.json", "score.json"])
def test_summaries_are_the_same(name):
    assert covers(again(name), printed(name))


@pytest.mark.parametrize(
    "name", ["report.json", "report.csv", "inspect.json", "methods.json", "compare.json"]
)
def test_every_key_stands(name, now):
    # No pick of the frozen study has the three rungs up to it that this figure takes.
    assert key_paths(printed(name)) - key_paths(now(name)) <= {"/checks/figures/spearman"}


@pytest.mark.parametrize("name", ["report.json", "compare.json"])
def test_the_figures_are_the_same(name, release, now):
    then = printed(name)
    judgements = "tables", "notes", "checks", "verdicts"
    changed_tables = {
        key
        for key, table in then["tables"].items()
        if not covers(figures(now(name)["tables"][key]), figures(table))
    }

    assert covers(now(name), {key: item for key, item in then.items() if key not in judgements})
    assert changed_tables <= CORRECTED[release].keys()


@pytest.mark.parametrize("unpacked", RUN_HERE[1:], indirect=True)  # The first had no verdicts.
def test_a_gain_between_separate_trainings_keeps_its_interval(now):
    keys = "method", "gain", "low", "high", "p", "seeds"
    then = [
        {key: verdict[key] for key in keys}
        for verdict in printed("report.json")["verdicts"]
        if verdict["method"] != "rubi"
    ]

    assert len(then) == 3
    assert covers(now("report.json")["verdicts"], then)


def test_the_data_set_is_described_as_it_was(now):
    then = {key: printed("inspect.json")[key] for key in ("data", "splits", "shift")}
    assert covers(now("inspect.json"), then)


def test_every_flag_and_choice_stands():
    for command, flags in printed("flags.json").items():
        then = {word for flag, choices in flags.items() for word in (flag, *choices.split("|"))}
        offered = {"", *RULES, *re.findall(r"[\w-]+", goodhart(command, "--help").out)}
        assert then - offered <= {"--data-format"}, command  # CHANGELOG.md has this one.


def test_the_accuracy_can_be_called_as_documented():
    assert accuracy(prediction="Two", humans=["2"] * 2 + ["3"] * 8) == pytest.approx(0.6)
    assert normalise(answer="The two, dogs.") == "2 dogs"


def test_its_probes_still_count():
    """They were made on a sample, which held the whole of so small a test set."""
    checks = load(STUDY).checks.query("check == 'shuffled_images'")
    assert len(checks) == 4
    assert all(checks["figures"])


@pytest.mark.slow
def test_it_is_verified_and_exported_and_nothing_is_written_to_it(release, tmp_path):
    before = files_in(Path())

    verified = goodhart("verify", STUDY).out
    goodhart("export", STUDY, tmp_path / "paper.zip")
    goodhart("status", STUDY)
    goodhart("report", STUDY)

    assert files_in(Path()) == before
    assert "test score again" in verified
    assert ("are unknown" in verified) == (release == "format-1")
    zipfile.ZipFile(tmp_path / "paper.zip").extractall(tmp_path / "paper")
    assert covers(trials(tmp_path / "paper"), printed("trials.json"))
    assert "test score again" in goodhart("verify", tmp_path / "paper", "--data", "data").out


def test_without_its_data_set_verify_says_what_it_could_not_check(release, own_copy):
    shutil.rmtree("data")
    shutil.rmtree("unshifted")

    verified = goodhart("verify", STUDY).out

    assert "No score was recomputed" in verified
    assert ("only a copy can replace it" in verified) == (release == "format-1")


@pytest.mark.slow
def test_sync_scores_it_again_and_mirrors_it(own_copy):
    shutil.rmtree(f"{STUDY}/sighted")

    assert "up to date" in goodhart("sync", STUDY).out

    assert covers(trials(STUDY), printed("trials.json"))
    assert_mirrored(Path(STUDY))


def test_its_original_command_finds_nothing_left_to_train(own_copy, monkeypatch):
    trained = []
    InProcess(monkeypatch).after_epoch = lambda name, epoch: trained.append(name)

    goodhart("run", "study.yaml", "--out", STUDY)

    assert not trained
    assert covers(trials(STUDY), printed("trials.json"))
    assert "Changed after sealed scores existed:\n  Nothing." in goodhart("verify", STUDY).out


@pytest.mark.slow
def test_it_is_extended_as_that_release_extended_it(own_copy, monkeypatch):
    def train_scores(rows):
        rungs = [row for row in rows if row["origin"] == "ladder"]
        return {(row["trial"], row["epoch"]): row["train_all"] for row in rungs}

    InProcess(monkeypatch)
    changes = setting("seeds=[0,1,2]", "search_seeds=[0,1,2]", "methods.mine.ladder=[1,3]")

    goodhart("run", "study.yaml", "--out", STUDY, *changes)

    rows = trials(STUDY)
    expected = printed("extended.json")
    assert len(rows) == len(expected)
    assert covers(rows, printed("trials.json"))
    assert covers(
        rows, [{"params": row["params"]} for row in expected if row["origin"] == "ladder"]
    )
    # Another processor rounds differently, which can turn an answer or two.
    assert train_scores(rows) == pytest.approx(train_scores(expected), abs=2)
    assert "test score again" in goodhart("verify", STUDY).out


@pytest.mark.slow
def test_its_pretraining_can_be_borrowed(own_copy, monkeypatch):
    InProcess(monkeypatch)
    changes = setting(
        f"pretrain.from={STUDY}",
        "methods={random_image: {ladder: [5], epochs: 2}}",
        "retrain_on=",
        "seeds=[0]",
        "search_seeds=[0]",
    )

    goodhart("run", "study.yaml", "--out", "studies/new", *changes)

    theirs = [
        row["train_all"]
        for row in printed("trials.json")
        if (row["method"], row["seed"]) == ("random_image", 0)
    ]
    assert [row["train_all"] for row in trials("studies/new")] == pytest.approx(theirs[:4], abs=2)
