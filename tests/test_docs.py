import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile

import pytest
import typer

import goodhart
from results import tables
from results.tables import PAGES
from search_spaces.loading import load_study
from study.cli import app
from tests.commands import BIN, ROOT


def prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    assert page.name == "README.md" or f"({page.relative_to(ROOT)}" in prose(PAGES[0])
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ], path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_figures_are_those_of_the_kept_scores(page):
    assert tables.written_up(page.read_text()) == page.read_text(), "Run python -m results.tables"


def test_the_headline_is_what_the_product_makes_of_the_kept_scores(tmp_path):
    study = goodhart.import_runs(
        tmp_path / "study", runs=ROOT / f"results/scores/{tables.TENEY}.csv", quiet=True
    )
    gap = study.gaps.query("method == 'random_image'")["gap"].mean()
    assert f"<!--=gap-->{gap:.1f} ±" in PAGES[0].read_text()


def commands_in(page):
    blocks = "".join(re.findall("```sh\n(.*?)```", page.read_text(), re.DOTALL)).replace("\\\n", "")
    lines = re.findall("^ *(?:goodhart|.*python -m study) ([^>\n]*)", blocks, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_options_that_a_page_gives_it(page):
    commands = typer.main.get_command(app).commands
    for name, *words in commands_in(page):
        if not any("[" in word for word in words):  # Or it is a synopsis.
            assert not commands[name].make_context(name, words).args


@pytest.mark.parametrize("name", ["studies.md", "tutorial.md"])
def test_the_study_files_load(name, tmp_path):
    (text,) = re.findall("```yaml\n(.*?)```", (ROOT / "docs" / name).read_text(), re.DOTALL)
    (tmp_path / "study.yaml").write_text(text)
    assert "random_image" in load_study(tmp_path / "study.yaml")[0].methods


def copy_a_quarter(source, target, key):
    with zipfile.ZipFile(source) as whole, zipfile.ZipFile(target, "w") as part:
        (name,) = whole.namelist()
        records = json.loads(whole.read(name))[key]
        part.writestr(
            name, json.dumps({key: [record for record in records if record["image_id"] % 4 == 0]})
        )


@pytest.mark.slow
def test_the_tutorial_leads_from_the_demo_to_a_verdict_on_real_questions(real, tmp_path):
    page = ROOT / "docs/tutorial.md"
    shutil.copyfile(real / "vqa-v2-sample/instances.zip", tmp_path / "instances.zip")
    for name in ("questions", "annotations"):
        copy_a_quarter(real / f"vqa-v2-sample/{name}.zip", tmp_path / f"{name}.zip", name)
    (tmp_path / "first.yaml").write_text(
        re.search("```yaml\n(.*?)```", page.read_text(), re.DOTALL)[1]
    )
    newcomer = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAY_", "MLFLOW_"))
    }
    printed = {
        " ".join(words[:2]): subprocess.check_output(
            [BIN / "goodhart", *words], cwd=tmp_path, env=newcomer, text=True
        )
        for words in [["run", "demo"], *commands_in(page)]
    }
    for command in ("run demo", "run first.yaml"):
        assert "If chosen on the test set, suspect gain: random_image" in printed[command]
        assert "Gain: random_image" not in printed[command]
        assert (
            max(len(line) for line in printed[command].splitlines() if "sqlite" not in line) <= 80
        )
