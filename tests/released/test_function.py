"""A released study of a user's function gives what it gave, and goes on under its own command."""

import pytest

from tests.commands import goodhart
from tests.released.archives import FUNCTIONS, covers, printed, unpack
from tests.released.freeze_function import RUN
from tests.studies import InProcess, trials

STUDY = "studies/frozen"


@pytest.fixture(autouse=True, params=FUNCTIONS)
def unpacked(request, tmp_path, monkeypatch):
    monkeypatch.chdir(unpack(request.param, tmp_path))


def test_the_scores_picks_and_gaps_are_the_same():
    report = goodhart("report", STUDY, "--format", "json").json
    then = printed("report.json")

    assert len(trials(STUDY)) == 2 * 5 * 5  # Seeds, trials in each, and epochs in each.
    assert covers(trials(STUDY), printed("trials.json"))
    assert covers(report, {key: then[key] for key in ("picks", "gaps")})
    assert "whole and consistent" in goodhart("verify", STUDY).out


def test_its_original_command_finds_nothing_left_to_train(monkeypatch):
    trained = []
    InProcess(monkeypatch).after_epoch = lambda name, epoch: trained.append(name)

    goodhart(*RUN.split())

    assert not trained
    assert covers(trials(STUDY), printed("trials.json"))
