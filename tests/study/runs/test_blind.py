"""No sealed answer or score influences training, search, stopping or an honest pick."""

import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest

from goodhart.tasks import open_study
from study.execution.searcher import BlindSearcher
from study.record.facts import ReportedEpoch
from tests.commands import goodhart
from tests.studies import assert_mirrored, study_file, trials
from vqa_data import sealed

SETTINGS = {
    "max_concurrent": 1,
    "prune": True,
    "pretrain": {"epochs": 2},
    "methods": {"random_image": {"ladder": [2, 8], "refine": 1, "trials": 3, "epochs": 3}},
}
TEST_SET_RULES = ("oracle", "published_oracle")


class Original(NamedTuple):
    out: Path
    reports: list  # All that the workers sent to the searcher.


def run(folder, data):
    return goodhart("run", study_file(folder, data, **SETTINGS), "--out", folder / "out")


def blind_results(out):
    """Return the trials and the honest rules' picks, without their test scores."""
    picks = goodhart("report", out, "--format", "json").json["picks"]
    honest_picks = [pick for pick in picks if pick["rule"] not in TEST_SET_RULES]
    return [
        {key: value for key, value in row.items() if "_test_" not in key}
        for row in trials(out) + honest_picks
    ]


def ood_scores(out):
    return [row["ood_test_all"] for row in trials(out)]


@pytest.fixture(scope="module")
def original(cluster, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    reports = []

    def spy(searcher, trial_id, result, real=BlindSearcher.take_report):
        reports.append(result)
        return real(searcher, trial_id, result)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BlindSearcher, "take_report", spy)
        run(folder, data.path)
    return Original(folder / "out", reports)


def test_a_worker_goes_on_to_the_next_trial_after_a_pruned_one(original):
    *earlier, last = [trial.state for trial in open_study(original.out).trials.values()]
    assert "pruned" in earlier
    assert last in ("complete", "pruned")


def test_the_searcher_is_told_no_sealed_score(original):
    sent = [report["epochs"] for report in original.reports if "epochs" in report]
    epochs = [
        epoch for each in sent for epoch in msgspec.msgpack.decode(each, type=list[ReportedEpoch])
    ]

    assert len(epochs) >= len(trials(original.out))
    assert {split for epoch in epochs for split in epoch.checkpoint.scores} == {"train", "val"}


@pytest.mark.slow
def test_without_sealed_answers_it_runs_the_same_and_is_scored_later(original, data, tmp_path):
    shutil.copytree(data.path, tmp_path / "data", ignore=shutil.ignore_patterns("sealed"))
    out = tmp_path / "out"

    assert "goodhart sync" in run(tmp_path, tmp_path / "data").err
    assert blind_results(out) == blind_results(original.out)
    assert set(ood_scores(out)) == {None}
    assert "not scored yet" in goodhart("report", out).out

    goodhart("sync", out, "--sealed", data.path / "sealed")
    assert trials(out) == trials(original.out)
    assert_mirrored(out)


def test_with_scrambled_answers_it_runs_the_same(original, data, tmp_path):
    scrambled = shutil.copytree(data.path, tmp_path / "data")
    for path in scrambled.glob("sealed/*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), path)
    sealed.seal(scrambled / "sealed", data.manifest.sealed_splits, data.manifest.fingerprint)
    out = tmp_path / "out"

    run(tmp_path, scrambled)

    assert blind_results(out) == blind_results(original.out)
    assert None not in ood_scores(out)
    assert ood_scores(out) != ood_scores(original.out)
    assert "other sealed labels" in goodhart("sync", out, "--data", data.path, code=2).err
