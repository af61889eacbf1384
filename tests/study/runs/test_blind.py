"""No sealed answer or score influences training, search, stopping or an honest pick."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from study.execution.searcher import BlindSearcher
from tests.commands import goodhart
from tests.studies import assert_mirrored, study_file, trials
from vqa_data import sealed

SETTINGS = {
    "max_concurrent": 1,
    "prune": True,
    "pretrain": {"epochs": 2},
    "methods": {"random_image": {"ladder": [2, 8], "refine": 1, "trials": 3, "epochs": 3}},
}


def run(folder, data):
    return goodhart("run", study_file(folder, data, **SETTINGS), "--out", folder / "out")


def blind_view(folder):
    picks = [
        pick
        for pick in goodhart("report", folder / "out", "--format", "json").json["picks"]
        if pick["rule"] not in ("oracle", "published_oracle")
    ]
    return [
        {key: value for key, value in row.items() if "_test_" not in key}
        for row in trials(folder / "out") + picks
    ]


@pytest.fixture(scope="module")
def original(cluster, data, tmp_path_factory):
    """The study's folder, and every argument that Tune passed to the searcher."""
    folder, seen = tmp_path_factory.mktemp("original"), []
    with pytest.MonkeyPatch.context() as patch:
        for name in ("prunes", "on_trial_result", "on_trial_complete"):

            def spy(self, *arguments, real=getattr(BlindSearcher, name), **options):  # noqa: B008
                seen.append((arguments, options))
                return real(self, *arguments, **options)

            patch.setattr(BlindSearcher, name, spy)
        run(folder, data.path)
    return folder, seen


def test_the_searcher_sees_no_sealed_score(original):
    seen = json.dumps(original[1], default=str)
    assert "val_all" in seen
    assert "id_test" not in seen and "ood_test" not in seen


@pytest.mark.slow
def test_without_sealed_answers_it_runs_the_same_and_is_scored_later(original, data, tmp_path):
    shutil.copytree(data.path, tmp_path / "data", ignore=shutil.ignore_patterns("sealed"))
    assert "goodhart sync" in run(tmp_path, tmp_path / "data").err
    assert blind_view(tmp_path) == blind_view(original[0])
    assert {row["ood_test_all"] for row in trials(tmp_path / "out")} == {None}
    assert "not scored yet" in goodhart("report", tmp_path / "out").out

    goodhart("sync", tmp_path / "out", "--sealed", data.path / "sealed")
    assert trials(tmp_path / "out") == trials(original[0] / "out")
    assert_mirrored(tmp_path / "out")


def test_with_scrambled_answers_it_runs_the_same(original, data, tmp_path):
    shutil.copytree(data.path, tmp_path / "data")
    for path in (tmp_path / "data/sealed").glob("*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.take(np.random.default_rng(0).permutation(len(table))), path)
    sealed.seal(tmp_path / "data/sealed", data.manifest.sealed_splits, data.manifest.fingerprint)
    run(tmp_path, tmp_path / "data")
    assert blind_view(tmp_path) == blind_view(original[0])
    scrambled, true = (
        [row["ood_test_all"] for row in trials(folder / "out")]
        for folder in (tmp_path, original[0])
    )
    assert None not in scrambled and scrambled != true
    assert (
        "other sealed answers"
        in goodhart("sync", tmp_path / "out", "--data", data.path, code=2).err
    )
