"""The docs' links, figures, commands and study files are those of the product."""

import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile

import pandas as pd
import pytest
import typer

import goodhart
from goodhart.cli import app
from results import kept, sweeps, tables, teney
from results.tables import PAGES
from search_spaces.schema import load_study
from tests import commands
from tests.commands import BIN, ROOT

README = ROOT / "README.md"
LOCAL_LINK = re.compile(r"\]\((?!https?:)(?P<path>[^)#\s]*)(?:#(?P<anchor>[^)]+))?\)")
COMMAND = re.compile("^ *(?:goodhart|.*python -m study) ([^>\n]*)", re.MULTILINE)

on_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    """Return a page's text without its blocks of code."""
    return re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)


def code_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def anchors_in(page):
    """Return the anchors that GitHub makes of a page's headings."""
    anchors = []
    for heading in re.findall("^#+ (.*)", prose(page), re.MULTILINE):
        without_punctuation = re.sub(r"[^\w -]", "", heading.lower())
        anchors.append(without_punctuation.replace(" ", "-"))
    return anchors


def commands_in(page):
    """Return the words that follow `goodhart` in each of a page's commands."""
    script = "".join(code_blocks(page, "sh")).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in COMMAND.findall(script)]


def test_the_readme_links_to_every_page():
    readme = prose(README)
    paths = [page.relative_to(ROOT) for page in PAGES if page.name != "README.md"]
    assert [path for path in paths if f"({path}" not in readme] == []


@on_every_page
def test_every_link_leads_somewhere(page):
    for link in LOCAL_LINK.finditer(prose(page)):
        target = page.parent / link["path"] if link["path"] else page
        assert target.exists(), link[0]
        if link["anchor"]:
            assert link["anchor"] in anchors_in(target), link[0]


@on_every_page
def test_the_figures_are_those_of_the_kept_scores(page):
    text = page.read_text()
    assert tables.written_up(text) == text, "Run python -m results.tables"


def test_the_headline_is_what_the_product_makes_of_the_kept_scores(tmp_path):
    scores = kept.SCORES / f"{teney.TENEY}.csv"
    study = goodhart.import_runs(tmp_path / "study", runs=scores, quiet=True)
    gap = study.gaps.query("method == 'random_image'")["gap"].mean()
    assert f"<!--=gap-->{gap:.1f} ±" in README.read_text()


@pytest.mark.slow
def test_the_kept_findings_on_the_public_sweeps_are_what_the_product_finds(real):
    assert sweeps.findings_of(real / "sweeps") == kept.findings("sweeps")


@pytest.mark.parametrize(
    ("in_domain", "ood", "height"),
    [(45, 30, 0), (42.5, 38, 3), (50, 31, 1), (20, 39, -1)],
    ids=["on a rung", "between two", "beyond the right end", "beyond the left end"],
)
def test_a_pick_is_measured_from_the_front_at_its_own_in_domain_score(
    in_domain, ood, height, monkeypatch
):
    rungs = pd.DataFrame({"id_test_all": [45, 40, 30], "ood_test_all": [30, 40, 35]})
    monkeypatch.setattr(kept, "scores", lambda _: rungs.assign(method="logit_adjustment", seed=0))
    picks = pd.DataFrame({"id_test_all": [in_domain], "ood_test_all": [ood]})

    assert kept.over_logit_adjustment("any", picks).tolist() == pytest.approx([height])


def test_the_readmes_import_prints_what_the_readme_shows(tmp_path, monkeypatch):
    shutil.copytree(kept.SCORES, tmp_path / "results/scores")
    monkeypatch.chdir(tmp_path)
    importing, reporting, *_ = commands_in(README)

    commands.goodhart(*importing)
    printed = commands.goodhart(*reporting).out

    (shown,) = code_blocks(README, "text")
    assert set(shown.splitlines()) <= {line.rstrip() for line in printed.splitlines()}


@on_every_page
def test_every_command_has_the_options_that_a_page_gives_it(page):
    known_commands = typer.main.get_command(app).commands
    for name, *words in commands_in(page):
        is_synopsis = any("[" in word for word in words)
        if not is_synopsis:
            left_over = known_commands[name].make_context(name, words).args
            assert left_over == []


@pytest.mark.parametrize("name", ["studies.md", "tutorial.md"])
def test_the_study_files_load(name, tmp_path):
    (text,) = code_blocks(ROOT / "docs" / name, "yaml")
    (tmp_path / "study.yaml").write_text(text)
    study, _ = load_study(tmp_path / "study.yaml")
    assert "random_image" in study.methods


def copy_a_quarter(source, target, key):
    """Copy an archive of VQA's questions or annotations, for one image in four."""
    with zipfile.ZipFile(source) as archive:
        (name,) = archive.namelist()
        records = json.loads(archive.read(name))[key]
    kept = [record for record in records if record["image_id"] % 4 == 0]
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(name, json.dumps({key: kept}))


def run_as_a_newcomer(words, folder):
    """Run a command without the tests' Ray and MLflow, and return what it prints."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("RAY_", "MLFLOW_"))
    }
    command = [BIN / "goodhart", *words]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.mark.slow
def test_the_tutorial_leads_from_the_demo_to_a_verdict_on_real_questions(real, tmp_path):
    page = ROOT / "docs/tutorial.md"
    sample = real / "vqa-v2-sample"
    shutil.copyfile(sample / "instances.zip", tmp_path / "instances.zip")
    for name in ("questions", "annotations"):
        copy_a_quarter(sample / f"{name}.zip", tmp_path / f"{name}.zip", name)
    (study_file,) = code_blocks(page, "yaml")
    (tmp_path / "first.yaml").write_text(study_file)

    printed = {}
    for words in [["run", "demo"], *commands_in(page)]:
        printed[" ".join(words[:2])] = run_as_a_newcomer(words, tmp_path)

    for outcome in (printed["run demo"], printed["run first.yaml"]):
        assert "If chosen on the test set, suspect gain: random_image" in outcome
        assert "Gain: random_image" not in outcome
        lines = [line for line in outcome.splitlines() if "://" not in line]
        assert max(map(len, lines)) <= 80
