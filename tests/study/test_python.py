"""`import goodhart` gives a script all that the command line gives a shell."""

import inspect
import json
import logging
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import chdir, suppress
from pathlib import Path

import pytest
import torch
import typer
from safetensors.torch import load

import goodhart
from goodhart.cli import app
from goodhart.vqa.details import weights_of
from study.record.stored import StoredStudy
from tests import commands
from tests.studies import HOSTILE, InProcess, files_in
from trainables import methods
from vqa_data.dataset import DataSet


@pytest.fixture(scope="module")
def study(finished):
    return goodhart.load(finished)


# The documented code.


def process_state():
    """Return what a call must leave as it was."""
    environment = dict(os.environ)
    environment.pop("PYTEST_CURRENT_TEST", None)
    names = [None, "optuna", "ray", "ray.tune", "sqlalchemy"]
    loggers = [logging.getLogger(name) for name in names]
    return {
        "working folder": Path.cwd(),
        "environment": environment,
        "import path": list(sys.path),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
        "threads": torch.get_num_threads(),
        "random state": torch.get_rng_state().tolist(),
    }


@pytest.fixture(scope="module")
def page(cluster, data, tmp_path_factory):
    """Run the code of the docs and then extend its study. Return the names that this leaves."""
    import optuna  # noqa: F401 (it sets its logger up when first imported)

    folder = tmp_path_factory.mktemp("python")
    shutil.copytree(data.path.parent / "inputs", folder, dirs_exist_ok=True)
    text = (commands.ROOT / "docs/python.md").read_text()
    code = "\n".join(re.findall("```python\n(.*?)```", text, re.DOTALL))

    names = {"folder": folder}
    with chdir(folder):
        names["state_before"] = process_state()
        exec(code, names)
        more_seeds = {"seeds": [0, 1, 2]}
        names["extended"] = goodhart.run(
            names["settings"], out="studies/mine", overrides=more_seeds
        )
        names["state_after"] = process_state()
    return names


@pytest.mark.slow
def test_the_documented_code_scores_a_picks_answers_and_draws_a_front(page):
    assert page["scores"]["all"] == pytest.approx(page["honest"]["ood_test_all"], abs=0.005)
    assert (page["folder"] / "front.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_documented_code_loads_the_picks_own_weights(page):
    root = StoredStudy.open(page["folder"] / "studies/mine").root
    pick = page["honest"]
    stored = load(root.read(weights_of(root, pick["trial"], pick["epoch"])))

    for name, tensor in page["model"].state_dict().items():
        assert tensor.equal(stored[name]), name
    assert page["again"] == page["answers"]["answer"].tolist()
    assert len(page["logits"]) == 8


@pytest.mark.slow
def test_it_runs_twice_in_the_callers_ray_and_leaves_the_process_as_it_was(page):
    import ray

    assert ray.is_initialized()
    assert set(page["extended"].trials["seed"]) == {0, 1, 2}
    assert page["state_after"] == page["state_before"]


# The names.

# Each command with its arguments and options. In Python, `import` is `import_runs`.
PARAMETERS = {
    "prepare": """
        out questions annotations val_questions val_annotations id_test_questions
        id_test_annotations test_questions test_annotations shift confounder extra_test slice pairs
        features objects images encoder column split_answers cues explanations derive_cues
        class_names word_vectors holdout holdout_by min_answer_count seed sealed skip_damaged scenes
    """,
    "inspect": "data sealed",
    "splits": "data out test_answers sealed",
    "methods": "",
    "run": "study data out overrides sealed redo blind",
    "status": "folder",
    "stop": "folder timeout",
    "sync": "folder data sealed",
    "verify": "folder data sealed",
    "export": "folder archive answers",
    "doctor": "out data sealed resources timeout",
    "trials": "folder",
    "report": "folder format full figures check baseline margin test table spread",
    "paper": "folder out name baseline margin test",
    "dashboard": "folder port host blind",
    "predict": "folder method rule seed split data run_code",
    "score": "annotations predictions normalise column split_answers",
    "compare": "annotations predictions normalise column split_answers format",
    "import": (
        "out runs column where baseline lower_is_better higher_is_better metric test_size labels "
        "data normalise sealed dry_run"
    ),
}

# A function that returns data needs no format. `run`'s two are `estimate` and `debug` in Python.
ONLY_ON_THE_COMMAND_LINE = {
    "inspect": ["format"],
    "methods": ["format"],
    "run": ["dry_run", "debug", "run_code"],
    "status": ["format"],
    "import": ["more"],  # The files after the first, where a shell has expanded `--runs *.csv`.
    "trials": ["format"],
    "score": ["format"],
}
ONLY_IN_PYTHON = {"run": ["quiet"], "sync": ["quiet"], "import": ["quiet"], "doctor": ["show"]}


@pytest.fixture(scope="module")
def command_line():
    return typer.main.get_command(app).commands


def test_these_are_all_the_commands(command_line):
    assert list(command_line) == list(PARAMETERS)


@pytest.mark.parametrize("command", PARAMETERS)
def test_a_command_has_a_function_whose_parameters_are_its_options(command, command_line):
    shared = PARAMETERS[command].split()
    function = getattr(goodhart, "import_runs" if command == "import" else command)

    options = [option.name for option in command_line[command].params]
    parameters = list(inspect.signature(function).parameters)

    assert options == shared + ONLY_ON_THE_COMMAND_LINE.get(command, [])
    assert parameters == shared + ONLY_IN_PYTHON.get(command, [])


def test_every_name_for_writing_a_method_is_there():
    for name in methods.__all__:
        assert name in goodhart.__all__
        assert getattr(goodhart, name) is getattr(methods, name)


def test_every_other_name_is_there_and_every_function_has_an_example():
    values = [getattr(goodhart, name) for name in goodhart.__all__ if name not in methods.__all__]
    functions = [value for value in values if inspect.isfunction(value)]
    without_an_example = [each.__name__ for each in functions if "Example:" not in each.__doc__]
    assert without_an_example == []


def test_the_command_line_gives_the_same_version():
    assert commands.goodhart("--version").out == f"goodhart-study {goodhart.__version__}\n"


# Reading a study.


@pytest.mark.parametrize("name", ["picks", "gaps", "verdicts", "test_set_verdicts", "checks"])
def test_a_frame_has_the_rows_and_columns_of_the_reports_json(name, study, report):
    frame = getattr(study, name)
    assert list(frame.columns) == list(report[name][0])
    assert len(frame) == len(report[name])


def test_the_frame_of_trials_has_the_rows_and_columns_of_their_json(finished, study):
    rows = commands.goodhart("trials", finished, "--format", "json").json
    assert list(study.trials.columns) == list(rows[0])
    assert len(study.trials) == len(rows)


@pytest.mark.parametrize("name", ["verdicts", "test_set_verdicts"])
def test_the_verdicts_are_those_of_the_json(name, study, report):
    frame = getattr(study, name)
    for column in ("verdict", "sentence"):
        assert frame[column].tolist() == [verdict[column] for verdict in report[name]]


def test_a_table_has_the_values_of_the_json(study, report):
    gaps = [row["gap"]["value"] for row in report["tables"]["headline"]["rows"]]
    assert study.table("headline")["gap"].tolist() == gaps


def test_a_notebook_shows_a_study_with_its_labels_as_text(study):
    html = study._repr_html_()
    assert "&lt;script&gt;" in html
    assert HOSTILE[0] not in html


def test_a_notebook_shows_a_figure(study):
    assert "OOD accuracy" in json.dumps(study.figure("fronts")._repr_mimebundle_())


def test_a_picks_weights_answer_another_data_set(finished, study):
    other_data = finished.parents[1] / "unshifted"

    output = commands.goodhart("predict", finished, "--method", "butd", "--data", other_data)

    answers = {row["question_id"]: row["answer"] for row in output.json}
    assert list(answers) == DataSet(other_data).questions("ood_test")["id"].astype(int).tolist()
    assert "were trained on" in output.err

    stored = study.predictions("butd")
    in_both = stored[stored["question_id"].isin(answers)]
    assert len(in_both) > 100
    assert in_both["question_id"].map(answers).tolist() == in_both["answer"].tolist()


def test_reading_a_study_imports_neither_ray_nor_torch(finished):
    code = "import goodhart, sys; goodhart.load(sys.argv[1]).figure('fronts'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code, finished], text=True).split()
    assert "goodhart.results" in imported
    assert "ray" not in imported
    assert "torch" not in imported


@pytest.fixture(scope="module")
def blind(finished):
    return goodhart.load(finished, blind=True)


@pytest.mark.parametrize("name", ["trials", "picks"])
def test_a_blind_studys_frames_have_open_scores_and_no_sealed_ones(name, blind):
    frame = getattr(blind, name)
    assert not frame.empty
    assert frame["val_all"].notna().all()
    assert frame.filter(regex="^(id_test|ood_test|further)_").isna().all(axis=None)


def test_a_blind_study_has_no_pick_that_the_test_set_chose(blind):
    rules = set(blind.picks["rule"])
    assert "in_domain" in rules
    assert "oracle" not in rules


def test_a_blind_studys_tables_have_no_sealed_score(study, blind, report):
    def numbers_in(table):
        return set(table.select_dtypes("number").stack().dropna())

    sealed_scores = numbers_in(study.trials[["ood_test_all"]])
    sealed_scores |= numbers_in(study.table("headline")[["honest_ood_test", "test_set_ood_test"]])
    sealed_scores = {score for score in sealed_scores if not score.is_integer()}  # Counts are.
    assert sealed_scores & numbers_in(study.table("rules"))

    tables = {}
    for name in report["tables"]:
        with suppress(goodhart.InputError):  # Blind, some tables are left out altogether.
            tables[name] = blind.table(name)

    assert {"headline", "rules"} <= tables.keys()
    for name, table in tables.items():
        assert not sealed_scores & numbers_in(table), name
        sealed_columns = table.filter(regex="id_test|ood_test|further|^gap|price")
        assert sealed_columns.isna().all(axis=None), name


# Looking after a study.


def test_status_says_how_far_a_study_is(finished):
    status = goodhart.status(finished)
    assert status["state"] == "finished"
    assert status["ended"] == status["planned"] == 28
    assert status["failures"] == {}
    assert [row["method"] for row in status["methods"]] == [
        "butd",
        "inverted_prior",
        *HOSTILE,
        "zero_out",
    ]


def test_verify_finds_a_finished_study_intact_and_writes_nothing(finished):
    before = files_in(finished)

    verification = goodhart.verify(finished)

    assert verification.problems == []
    assert verification.is_intact
    assert verification.checked
    assert files_in(finished) == before


@pytest.fixture
def copy(finished, tmp_path):
    home = shutil.copytree(finished.parents[1], tmp_path / "copy")
    return home / "studies/finished"


def test_sync_repairs_what_verify_finds(copy, study, monkeypatch):
    InProcess(monkeypatch)  # This leaves MLflow out.
    (copy / "study.yaml").unlink()

    damaged = goodhart.verify(copy)
    assert not damaged.is_intact
    assert "study.yaml" in str(damaged.problems[0])

    synced = goodhart.sync(copy, quiet=True)
    assert synced.scored_epochs == synced.epochs == len(study.trials)
    assert goodhart.verify(copy).problems == []


def test_export_writes_an_archive_that_gives_the_same_gaps(copy, study, tmp_path):
    path = goodhart.export(copy, str(tmp_path / "paper.zip"))

    assert path == tmp_path / "paper.zip"
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert goodhart.load(tmp_path / "unpacked").gaps.equals(study.gaps)


# Mistakes.


def test_loading_a_folder_without_a_study_is_an_error(tmp_path):
    with pytest.raises(goodhart.InputError, match="is not a study"):
        goodhart.load(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "furhter"}, "Did you mean 'further'"),
        ({"baseline": "budt"}, "Did you mean 'butd'"),
        ({"check": "orcale"}, "Did you mean 'oracle'"),
        ({"margin": float("nan")}, "points from 0 to 100"),
    ],
)
def test_a_bad_option_of_load_is_an_error(options, message, finished):
    with pytest.raises(goodhart.InputError, match=message):
        goodhart.load(finished, **options)


@pytest.mark.parametrize(
    ("setting", "message"),
    [({"seed": 1}, "Did you mean 'seeds'"), ({"baseline": "erm"}, "not among")],
)
def test_a_bad_setting_of_run_is_an_error(setting, message):
    with pytest.raises(goodhart.InputError, match=message):
        goodhart.run({"name": "x", "data": "scenes", "methods": ["butd"]} | setting)


def test_asking_for_what_a_study_lacks_is_an_error(study):
    with pytest.raises(goodhart.InputError, match="Did you mean 'headline'"):
        study.table("headlines")
    with pytest.raises(goodhart.InputError, match="no seed '7'"):
        study.predictions("butd", seed=7)


def test_loading_a_model_with_other_data_is_an_error(finished, study):
    with pytest.raises(goodhart.InputError, match="is not the data set"):
        study.model("butd", data=finished.parents[1] / "unshifted")


# A user's file with the name of our package `study`.


@pytest.mark.parametrize("script", ["study.py", "analysis.py"])
def test_a_file_named_study_py_is_named_when_a_script_imports_goodhart(script, tmp_path):
    (tmp_path / "study.py").write_text("")
    (tmp_path / script).write_text("import goodhart\n")

    process = subprocess.run([sys.executable, tmp_path / script], capture_output=True, text=True)

    assert process.returncode == 1
    last_line = process.stderr.splitlines()[-1]
    assert last_line.startswith(f"ImportError: {tmp_path / 'study.py'} hides")
    assert "Rename it" in last_line


def test_the_command_works_with_a_file_named_study_py_on_the_import_path(finished, tmp_path):
    (tmp_path / "study.py").write_text("raise SystemExit('The wrong study was imported.')\n")
    command = [commands.BIN / "goodhart", "status", finished, "--format", "json"]

    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)})

    assert json.loads(printed)["state"] == "finished"
