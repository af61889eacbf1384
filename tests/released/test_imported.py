"""Runs that a release imported give what they gave, and can be verified, exported and added to."""

import json
import zipfile
from pathlib import Path

import pytest

from tests.commands import goodhart
from tests.released.archives import IMPORTED, covers, printed, unpack
from tests.studies import files_in, trials

pytestmark = pytest.mark.parametrize("name", ["predictions", "scores", "scores_by_type"])


@pytest.fixture(autouse=True, params=IMPORTED)
def unpacked(request, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(request.param, tmp_path))


def filled(rows):
    """Leave out the empty scores, since a study now has columns only for what it can hold."""
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def test_the_scores_picks_and_gaps_are_the_same(name):
    rows = trials(f"studies/{name}")
    report = goodhart("report", f"studies/{name}", "--format", "json").json
    then = printed(f"{name}/report.json")

    assert len(rows) == len(printed(f"{name}/trials.json"))
    assert covers(rows, filled(printed(f"{name}/trials.json")))
    assert len(report["picks"]) == len(then["picks"])
    assert covers(report["picks"], filled(then["picks"]))
    assert covers(report["gaps"], filled(then["gaps"]))


def test_it_is_verified_and_exported_and_nothing_is_written_to_it(name, tmp_path):
    before = files_in(Path())

    verified = goodhart("verify", f"studies/{name}").out
    goodhart("export", f"studies/{name}", tmp_path / "paper.zip")

    assert files_in(Path()) == before
    assert ("test score again" in verified) == (name == "predictions")
    zipfile.ZipFile(tmp_path / "paper.zip").extractall(tmp_path / "paper")
    assert trials(tmp_path / "paper") == trials(f"studies/{name}")


def test_it_is_extended_as_that_release_extended_it(name):
    arguments = json.loads(Path("inputs/extensions.json").read_text())[name]

    goodhart(*arguments.split())

    rows = trials(f"studies/{name}")
    expected = printed(f"{name}/extended.json")
    assert len(rows) == len(expected)
    assert covers(rows, filled(expected))
    assert "whole and consistent" in goodhart("verify", f"studies/{name}").out
