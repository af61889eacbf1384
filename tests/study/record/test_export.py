import os
import zipfile
from pathlib import Path

import pytest

from tests.commands import ROOT, goodhart
from tests.studies import InProcess, trials


def unpacked(study, folder, *options):
    goodhart("export", study, folder / "paper.zip", *options)
    with zipfile.ZipFile(folder / "paper.zip") as archive:
        archive.extractall(folder / "review/paper")
        return folder / "review/paper", {name: archive.read(name) for name in archive.namelist()}


def test_a_supplement_stands_alone(scene, small_data, tmp_path):
    goodhart(*scene.command)
    paper, files = unpacked(scene.out, tmp_path)
    assert {"study.yaml", "code/own_method.py", "report.html", "versions.json"} <= files.keys()
    assert not [
        name
        for name in files
        if any(part in name for part in ("weights", "mlflow", ".log", ".lock"))
    ]
    for folder in (tmp_path.parent, os.path.relpath(small_data.path.parent, scene.out)):
        assert not [name for name, content in files.items() if str(folder).encode() in content]
    assert "not recomputed" in goodhart("verify", paper).out
    assert "test score again" in goodhart("verify", paper, "--data", small_data.path).out
    assert (
        goodhart("report", paper, "--format", "json").json
        == goodhart("report", scene.out, "--format", "json").json
    )

    scene.method.unlink()  # The stored source is enough to run it anew.
    scene.helpers.unlink()
    goodhart("run", paper / "study.yaml", "--data", small_data.path, "--out", tmp_path / "anew")
    assert trials(tmp_path / "anew") == trials(scene.out)


def test_a_supplement_without_answers(scene, small_data, tmp_path):
    goodhart(*scene.command)
    paper, files = unpacked(scene.out, tmp_path, "--no-answers")
    sighted = {Path(name).parts[1] for name in files if name.startswith("sighted/")}
    assert sighted == {"records.parquet", "probes"}
    goodhart("verify", paper)
    goodhart("verify", paper, "--data", small_data.path)
    assert trials(paper) == trials(scene.out)
    assert goodhart("report", paper, "--format", "json").json["gaps"]


def test_a_damaged_study_is_not_exported(scene, tmp_path):
    goodhart(*scene.command)
    (scene.out / "trials/mine-s0-001/epoch-002.safetensors").unlink()
    assert "--redo mine-s0-001" in goodhart("export", scene.out, tmp_path / "paper.zip", code=2).err
    assert not list(tmp_path.glob("*paper*")) + list(tmp_path.glob(".goodhart*"))


@pytest.mark.parametrize("extended", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_what_format_1_did_not_record_is_unknown_and_not_wrong(extended, tmp_path, monkeypatch):
    zipfile.ZipFile(ROOT / "tests/released/format-1.zip").extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    InProcess(monkeypatch)
    if extended:
        before = trials("studies/frozen")
        Path("studies/frozen/optuna.journal").unlink()
        goodhart("run", "study.yaml", "--out", "studies/frozen", "--set", "methods.random_prior={}")
        assert [
            row for row in trials("studies/frozen") if row["method"] != "random_prior"
        ] == before
    printed = goodhart("verify", "studies/frozen").out
    assert "are unknown" in printed and "test score again" in printed
