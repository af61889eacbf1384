"""A study that someone else has sent is data, and a user's own files are not ours to replace."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from goodhart import InputError, load
from study.settings.source import ImportPaths, current_source
from tests import samples
from tests.commands import goodhart
from tests.studies import files_in, lay_out, request_for, setting, trials
from trainables.methods.shared.lookup import load_method

pytestmark = pytest.mark.usefixtures("without_probes")

TELLTALE = "import pathlib\npathlib.Path({!r}).touch()\n"


@pytest.fixture
def received(scene, tmp_path, monkeypatch):
    """Return a finished study, and a file that appears whenever its code is imported."""
    ran = tmp_path / "ran"
    scene.helpers.write_text(TELLTALE.format(str(ran)) + scene.helpers.read_text())
    goodhart(*scene.command)
    for name in ("own_method", "own_helpers"):
        del sys.modules[name]
        (tmp_path / f"{name}.py").unlink()
    ran.unlink()
    monkeypatch.chdir(scene.out / "code")  # From here, any import would find it.
    return scene.out, ran


def test_no_command_that_reads_or_repairs_runs_its_code(received, small_data, tmp_path):
    folder, ran = received
    shutil.rmtree(folder / "sighted")
    for command in ("sync", "status", "trials", "report", "verify"):
        goodhart(command, folder)
    goodhart("export", folder, tmp_path / "paper.zip")
    goodhart("predict", folder, "--method", "mine")
    goodhart("predict", folder, "--method", "butd", "--data", small_data.path)

    assert not ran.exists()


@pytest.mark.parametrize("command", ["predict", "run"])
def test_its_code_is_run_only_on_request(command, received, small_data):
    folder, ran = received
    arguments = {
        "predict": [folder, "--method", "mine", "--data", small_data.path],
        "run": [folder / "study.yaml", "--dry-run"],
    }[command]

    refused = goodhart(command, *arguments, code=2).err
    assert "own_method:Mine" in refused
    assert not ran.exists()

    goodhart(command, *arguments, "--run-code")
    assert ran.exists()


def test_python_asks_too_before_it_loads_a_model(received):
    folder, ran = received
    with pytest.raises(InputError, match="run_code=True"):
        load(folder).model("mine")
    assert not ran.exists()


def test_a_reused_process_does_not_take_an_earlier_studys_module(scene, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "own_method.py").write_text(scene.method.read_text().replace("Pays", "Earns"))
    shutil.copy(scene.helpers, other)

    for folder, word in ((tmp_path, "Pays"), (other, "Earns")):
        import_paths = ImportPaths(after=(folder,))
        current_source("own_method:Mine", import_paths)
        assert load_method("own_method:Mine", import_paths).__doc__.startswith(word)


def test_a_repetition_runs_the_stored_source_and_not_its_namesake(scene, tmp_path, monkeypatch):
    goodhart(*scene.command)
    scene.edit(scene.helpers, ".mean()", ".amax()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # As in a notebook, which has imported it already.

    goodhart("run", scene.out / "study.yaml", "--out", tmp_path / "again")
    assert trials(tmp_path / "again") == trials(scene.out)

    goodhart("run", "study.yaml", "--out", tmp_path / "edited")
    assert trials(tmp_path / "edited") != trials(scene.out)

    (scene.out / "code/own_helpers.py").unlink()
    refused = goodhart("run", scene.out / "study.yaml", "--out", tmp_path / "third", code=2).err
    assert "does not hold the source" in refused


@pytest.mark.parametrize("name", ["code", "sighted", "record/files", "trials", ".leases"])
def test_nothing_is_written_through_a_link(name, scene, tmp_path):
    lay_out(request_for(scene.command[1], None, scene.out))
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "own_method.py").write_text("mine")
    link = scene.out / name
    if link.is_dir():
        shutil.rmtree(link)
    link.unlink(missing_ok=True)
    link.symlink_to(outside)

    for command in (["sync", scene.out], scene.command):
        assert f"{link} leads out of the study" in goodhart(*command, code=2).err
    assert files_in(outside) == {"own_method.py": b"mine"}


def test_a_link_in_place_of_a_derived_file_is_replaced_and_not_followed(scene, tmp_path):
    goodhart(*scene.command)
    outside = tmp_path / "notes.txt"
    outside.write_text("mine")
    for name in ("study.yaml", "optuna.journal"):
        (scene.out / name).unlink()
        (scene.out / name).symlink_to(outside)

    goodhart("sync", scene.out)

    assert outside.read_text() == "mine"
    goodhart("verify", scene.out)


def test_sync_leaves_an_edited_study_file_for_run(scene):
    goodhart(*scene.command)
    file = scene.out / "study.yaml"
    scene.edit(file, "retries: 3", "retries: 5  # Our nodes are flaky.")
    edited = file.read_text()

    assert "left alone" in goodhart("sync", scene.out).err
    assert file.read_text() == edited
    goodhart("verify", scene.out, code=1)

    goodhart("run", file, "--out", scene.out)
    assert file.read_text() == edited
    goodhart("verify", scene.out)


@pytest.mark.parametrize("name", ["study.yaml", "code/own_helpers.py"])
def test_what_a_user_wrote_in_a_derived_file_is_kept_aside(name, scene):
    goodhart(*scene.command)
    (scene.out / name).write_text("half: [an edit")

    goodhart("sync", scene.out)

    assert [path.read_text() for path in scene.out.glob(f"replaced/*/{name}")] == ["half: [an edit"]
    goodhart("verify", scene.out)


def test_files_that_we_wrote_are_replaced_without_a_copy(scene):
    goodhart(*scene.command)
    scene.edit(scene.helpers, "def ", "# A comment.\ndef ")
    goodhart(*scene.command, *setting("margin=2"))
    assert not (scene.out / "replaced").exists()


def test_verify_misses_a_retraining_that_is_gone(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns("retrained"))
    assert f"{copy / 'retrained'} is missing" in goodhart("verify", copy, code=1).out
    goodhart("export", copy, tmp_path / "paper.zip", code=2)


@pytest.fixture
def imported(tmp_path):
    table = tmp_path / "runs.csv"
    table.write_text("method,trial,val_all,ood_test_all\nm,a,60,30\nm,b,50,40\n")
    goodhart("import", tmp_path / "imported", "--runs", table)
    return tmp_path / "imported"


def test_an_export_replaces_only_an_export_that_nobody_has_changed(imported, tmp_path):
    archive = tmp_path / "paper.zip"
    goodhart("export", imported, archive)
    goodhart("export", imported, archive)

    with zipfile.ZipFile(archive, "a") as zip_file:
        zip_file.writestr("proofs.tex", "mine")
    thesis = samples.write_json(tmp_path / "thesis.zip", "mine")
    for path in (archive, thesis):
        before = path.read_bytes()
        assert "Move it away" in goodhart("export", imported, path, code=2).err
        assert path.read_bytes() == before


def test_figures_replace_only_figures_that_nobody_has_changed(imported, tmp_path, monkeypatch):
    drawings = iter(range(1000))
    monkeypatch.setattr("study.report.formats.figures.render", lambda *_: b"%d" % next(drawings))
    figures = tmp_path / "figures"
    command = "report", imported, "--figures", figures
    goodhart(*command)
    first = files_in(figures)
    goodhart(*command)
    assert files_in(figures)["front_all.svg"] != first["front_all.svg"]

    (figures / "front_all.svg").write_text("retouched")
    before = files_in(figures)
    assert "front_all.svg" in goodhart(*command, code=2).err
    assert files_in(figures) == before


@pytest.mark.slow
def test_figures_are_saved_though_nobody_reads_the_report(imported, tmp_path):
    command = [sys.executable, "-m", "study", "report", imported, "--figures", tmp_path / "figures"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()  # As `| head` does.
    assert (tmp_path / "figures/front_all.pdf").exists()
