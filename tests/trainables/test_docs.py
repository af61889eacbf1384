"""Run the examples in docs/your-own-method.md."""

import importlib
import re
from pathlib import Path

import pytest

from tests.commands import goodhart
from tests.studies import InProcess

PAGE = (Path(__file__).parents[2] / "docs/your-own-method.md").read_text()


def files_in(page):
    """Return each block of code under the name of the file that the text before it named last."""
    files = {}
    for block in re.finditer(r"```(?:python|yaml)\n(.*?)```", page, re.DOTALL):
        text_before = page[: block.start()]
        names = re.findall(r"`(\w+\.(?:py|yaml))`", text_before)
        files[names[-1]] = block[1]
    return files


FILES = files_in(PAGE)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def test_the_examples_keep_the_contract(folder):
    assert len(FILES["trigrams.py"].splitlines()) < 50
    importlib.import_module("test_mine").test_the_contract()


@pytest.mark.slow
def test_a_study_searches_the_backbones_settings_and_distils_it(folder, data, monkeypatch):
    InProcess(monkeypatch)
    goodhart("run", folder / "trigrams.yaml", "--out", folder / "out", "--data", data.path)
    rows = goodhart("trials", folder / "out", "--format", "json").json
    assert {row["method"] for row in rows} == {"butd", "random_image", "distillation"}
    widths = {row["origin"]: row["params"]["width"] for row in rows if row["method"] == "butd"}
    assert widths["ladder"] == 64
    assert widths["search"] in (32, 128)
