"""The examples run as their docs say."""

import runpy
import shutil
import sys

import numpy as np
import pytest
import torch

import goodhart as api
from goodhart.planning.wish import read_wish
from tests.commands import ROOT, goodhart
from tests.studies import setting
from tests.test_docs import code_blocks


@pytest.fixture
def example(here, tmp_path, monkeypatch):
    """Return a function that enters a copy of an example, and runs its script."""

    def prepare(name, script, *arguments):
        shutil.copytree(ROOT / "examples" / name, tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(script, run_name="__main__")

    return prepare


def test_the_shortcut_helps_in_domain_and_so_the_honest_pick_keeps_it(example):
    example("shortcut", "shortcut.py")

    goodhart("run", "study.yaml")

    picks = api.load("studies/shortcut").picks.query("method == 'shrink'")
    scores = picks.groupby("rule")["ood_test_all"].mean()
    # The nine honest inputs alone allow 84%, which is the normal distribution's value at 1.
    assert scores["oracle"] == pytest.approx(84, abs=3)
    assert scores["in_domain"] < scores["oracle"] - 5


def test_a_tiny_colored_mnist(example, real, tmp_path):
    with np.load(real / "mnist.npz") as mnist:
        np.savez(
            tmp_path / "tiny.npz", **{key: mnist[key][:3000] for key in ("x_train", "y_train")}
        )
    example("colored_mnist", "irm.py", tmp_path / "tiny.npz")
    smaller = {"hidden": 16, "steps": 50, "lr": 0.01, "anneal": 10}
    changes = [
        f"methods.{method}.params.{key}={value}"
        for method in ("erm", "irm")
        for key, value in smaller.items()
    ]
    threads = torch.get_num_threads()

    goodhart("run", "study.yaml", *setting("seeds=[0]", *changes))

    torch.set_num_threads(threads)
    last = api.load("studies/colored-mnist").trials.query("epoch == 50").set_index("trial")
    erm, unpenalised, irm = (last.loc[name] for name in ("erm-s0-000", "irm-s0-000", "irm-s0-001"))
    # The colour is right for 85% in training, and for 10% on the test set.
    assert erm["val_all"] > 75
    assert erm["ood_test_all"] < 30
    assert irm["loss"] > unpenalised["loss"]


def test_the_penalty_is_the_squared_gradient_by_a_scale():
    squared_slope = runpy.run_path(str(ROOT / "examples/colored_mnist/irm.py"))["squared_slope"]
    logits = torch.tensor([2.0, -0.5, 0.3])
    labels = torch.tensor([0.0, 1.0, 1.0])
    scale = torch.ones((), requires_grad=True)
    risk = torch.nn.functional.binary_cross_entropy_with_logits(scale * logits, labels)

    (slope,) = torch.autograd.grad(risk, scale)

    assert squared_slope(logits, labels).item() == pytest.approx(slope.item() ** 2)


def test_the_study_file_of_the_docs_loads(tmp_path):
    (text,) = code_blocks(ROOT / "docs/your-own-code.md", "yaml")
    (tmp_path / "mine.yaml").write_text(text)

    assert read_wish(tmp_path / "mine.yaml").study.functions == {"mine:train"}
