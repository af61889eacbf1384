import os
import zipfile

from goodhart.tasks import open_study
from tests.commands import goodhart
from tests.studies import run_of, trials


def exported(study, folder, *options):
    """Export a study, and return where it is unpacked and each file's content."""
    goodhart("export", study, folder / "paper.zip", *options)
    paper = folder / "review/paper"
    with zipfile.ZipFile(folder / "paper.zip") as archive:
        archive.extractall(paper)
        return paper, {name: archive.read(name) for name in archive.namelist()}


def report(study):
    return goodhart("report", study, "--format", "json").json


def test_a_supplement_stands_alone(scene, small_data, tmp_path):
    goodhart(*scene.command)

    paper, files = exported(scene.out, tmp_path)

    assert {"study.yaml", "code/own_method.py", "report.html", "versions.json"} <= files.keys()
    for private in ("weights", "mlflow", ".log", ".leases"):
        assert not [name for name in files if private in name]
    for folder in (tmp_path.parent, os.path.relpath(small_data.path.parent, scene.out)):
        assert not [name for name, content in files.items() if str(folder).encode() in content]
    assert "No score was recomputed" in goodhart("verify", paper).out
    assert "test score again" in goodhart("verify", paper, "--data", small_data.path).out
    assert report(paper) == report(scene.out)

    scene.method.unlink()  # The stored source is enough to run it anew.
    scene.helpers.unlink()
    goodhart("run", paper / "study.yaml", "--data", small_data.path, "--out", tmp_path / "anew")
    assert trials(tmp_path / "anew") == trials(scene.out)


def test_a_supplement_without_answers(scene, small_data, tmp_path):
    goodhart(*scene.command)

    paper, files = exported(scene.out, tmp_path, "--no-answers")

    # Labels are tables and outcomes are arrays. The probes, which stay, are JSON.
    sighted_blobs = [name for name in files if name.startswith("sighted/record/files/")]
    assert {name.rpartition(".")[2] for name in sighted_blobs} == {"json"}
    assert open_study(paper).record.outcomes is None
    goodhart("verify", paper)
    goodhart("verify", paper, "--data", small_data.path)
    assert trials(paper) == trials(scene.out)
    assert report(paper)["gaps"] == report(scene.out)["gaps"]


def test_a_damaged_study_is_not_exported(scene, tmp_path):
    goodhart(*scene.command)
    (scene.out / run_of(scene.out, "mine-s0-001").checkpoints[-1].predictions.name).unlink()

    refused = goodhart("export", scene.out, tmp_path / "paper.zip", code=2).err

    assert "--redo mine-s0-001" in refused
    assert not [*tmp_path.glob("*paper*"), *tmp_path.glob(".goodhart*")]
