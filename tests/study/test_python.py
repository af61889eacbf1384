"""`import goodhart`."""

import json
import logging
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir

import pytest
import torch
from safetensors.torch import load_file

import goodhart
from tests import commands
from tests.studies import HOSTILE
from vqa_data.dataset import DataSet


def process_state():
    loggers = [
        logging.getLogger(name) for name in (None, "optuna", "ray", "ray.tune", "sqlalchemy")
    ]
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"
    }
    logs = [(logger.level, list(logger.handlers)) for logger in loggers]
    return (
        os.getcwd(),
        environment,
        list(sys.path),
        logs,
        torch.get_num_threads(),
        torch.get_rng_state().tolist(),
    )  # noqa: PTH109


@pytest.fixture(scope="module")
def page(cluster, data, tmp_path_factory):
    """The names that the docs' code leaves, and the process before and after it."""
    import optuna  # noqa: F401 (it sets its logger up when first imported)

    folder, names = tmp_path_factory.mktemp("python"), {}
    shutil.copytree(data.path.parent / "inputs", folder, dirs_exist_ok=True)
    code = re.findall(
        "```python\n(.*?)```", (commands.ROOT / "docs/python.md").read_text(), re.DOTALL
    )
    with chdir(folder):
        before = process_state()
        exec("\n".join(code), names)
        names["twice"] = goodhart.run(
            names["settings"], out="studies/mine", overrides={"seeds": [0, 1, 2]}
        )
        return names | {"folder": folder, "states": (before, process_state())}


@pytest.mark.slow
def test_the_documented_code_runs(page):
    honest = page["honest"]
    assert page["scores"]["all"] == pytest.approx(honest["ood_test_all"], abs=0.005)
    assert page["again"] == page["answers"]["answer"].tolist() and len(page["logits"]) == 8
    stored = load_file(
        page["folder"]
        / f"studies/mine/trials/{honest['trial']}/weights-{honest['epoch']:03d}.safetensors"
    )
    assert all(tensor.equal(stored[name]) for name, tensor in page["model"].state_dict().items())
    assert (page["folder"] / "front.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_it_runs_twice_in_the_callers_ray_and_leaves_the_process_as_it_was(page):
    import ray

    assert ray.is_initialized() and set(page["twice"].trials["seed"]) == {0, 1, 2}
    assert page["states"][0] == page["states"][1]


def test_the_frames_are_the_json(finished, report):
    study = goodhart.load(finished)
    report = report | {"trials": commands.goodhart("trials", finished, "--format", "json").json}
    for name in ("verdicts", "test_set_verdicts"):
        assert getattr(study, name)["sentence"].tolist() == [
            verdict["sentence"] for verdict in report[name]
        ]
        assert getattr(study, name)["verdict"].tolist() == [
            verdict["verdict"] for verdict in report[name]
        ]
    for name in ("trials", "picks", "gaps", "verdicts", "test_set_verdicts", "checks"):
        frame = getattr(study, name)
        assert (list(frame.columns), len(frame)) == (list(report[name][0]), len(report[name]))
    assert study.table("headline")["Gap"].tolist() == [
        row["Gap"]["value"] for row in report["tables"]["headline"]["rows"]
    ]
    assert "&lt;script&gt;" in study._repr_html_() and HOSTILE[0] not in study._repr_html_()
    assert "OOD accuracy" in json.dumps(study.figure("fronts")._repr_mimebundle_())


def test_a_picks_weights_answer_another_data_set(finished):
    other = finished.parents[1] / "unshifted"
    printed = commands.goodhart("predict", finished, "--method", "butd", "--data", other)
    answers = {row["question_id"]: row["answer"] for row in printed.json}
    assert list(answers) == DataSet(other).questions("ood_test")["id"].astype(int).tolist()
    stored = goodhart.load(finished).predictions("butd").query("question_id in @answers")
    assert (
        len(stored) > 100
        and [answers[key] for key in stored["question_id"]] == stored["answer"].tolist()
    )
    assert "were trained on" in printed.err


def test_mistakes_are_exceptions(finished, tmp_path):
    study = goodhart.load(finished)
    for mistake, message in [
        (lambda: goodhart.load(tmp_path), "is not a study"),
        (lambda: goodhart.load(finished, test="furhter"), "Did you mean 'further'"),
        (
            lambda: goodhart.run({"name": "x", "data": "scenes", "methods": ["butd"], "seed": 1}),
            "Did you mean 'seeds'",
        ),
        (lambda: goodhart.load(finished, baseline="budt"), "Did you mean 'butd'"),
        (lambda: goodhart.load(finished, margin=float("nan")), "points from 0 to 100"),
        (
            lambda: goodhart.run(
                {"name": "x", "data": "scenes", "methods": ["butd"], "baseline": "erm"}
            ),
            "not among",
        ),
        (lambda: study.table("headlines"), "Did you mean 'headline'"),
        (lambda: study.predictions("butd", seed=7), "no seed '7'"),
        (
            lambda: study.model("butd", data=finished.parents[1] / "unshifted"),
            "is not the data set",
        ),
    ]:
        with pytest.raises(goodhart.InputError, match=message):
            mistake()


def test_reading_a_study_imports_neither_ray_nor_torch(finished):
    code = "import goodhart, sys; goodhart.load(sys.argv[1]).figure('fronts'); print({'ray', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code, finished], text=True) == "set()\n"


def test_every_name_is_there_and_every_function_has_an_example():
    from trainables import methods

    assert set(methods.__all__) <= set(goodhart.__all__)
    found = [getattr(goodhart, name) for name in set(goodhart.__all__) - set(methods.__all__)]
    assert all(
        "Example:" in each.__doc__
        for each in found
        if callable(each) and not isinstance(each, type)
    )
    assert commands.goodhart("--version").out == f"goodhart-study {goodhart.__version__}\n"
