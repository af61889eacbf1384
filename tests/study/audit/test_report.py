import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from markdown_it import MarkdownIt

from study.audit import fronts
from study.audit.checks import CHECKS
from study.audit.comparison import probes
from study.audit.marks import OFF
from study.audit.selection import gap_parts
from study.audit.study import Study
from study.report.document import Section, Table
from study.report.formats.latex import to_latex
from study.report.sections import build_report
from tests import needs
from tests.commands import goodhart
from tests.studies import HOSTILE, trials


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.add(data)


@pytest.fixture(scope="module")
def report(finished):
    return goodhart("report", finished, "--format", "json").json


def altered(finished, folder, change):
    shutil.copytree(finished, folder / "copy")
    manifest = json.loads((folder / "copy/study.json").read_text())
    change(manifest)
    (folder / "copy/study.json").write_text(json.dumps(manifest))
    return folder / "copy"


def test_picks_are_rows_of_trials(finished, report):
    rows = trials(finished)
    for pick in report["picks"]:
        own = [row for row in rows if (row["method"], row["seed"]) == (pick["method"], pick["seed"])]
        assert {key: value for key, value in pick.items() if key not in ("rule", "marks")} in own
        assert (OFF in pick["marks"]) == (pick["strength"] == 0)
        if score := {"in_domain": "val_all", "oracle": "ood_test_all"}.get(pick["rule"]):
            assert pick[score] == max(row[score] for row in own)
    assert len(report["picks"]) == 6 * 2 * 6


def test_the_gap_adds_up(finished):
    study = Study(finished)
    for parts in gap_parts(study):
        seeds = parts.seeds
        assert (seeds["luck"] + seeds["tuning"]).tolist() == pytest.approx(seeds["gap"].tolist(), abs=1e-4)
        assert parts.cross_fitted.value == pytest.approx(seeds["cross_fitted"].mean(), abs=1e-3)
        assert ((seeds["epoch_alone"] >= 0) & (seeds["epoch_alone"] <= seeds["gap"])).all()


def test_front_measures_match_a_count_of_cells(finished):
    study, grid = Study(finished), np.arange(0.05, 100, 0.1)
    for row in fronts.front_measures(study, "all").itertuples():
        own = study.table[(study.table["method"] == row.method) & (study.table["seed"] == row.seed)]
        heights = [own.loc[own["id_test_all"] >= x, "ood_test_all"].to_numpy().max(initial=0) for x in grid]
        assert row.hypervolume == pytest.approx(np.mean(heights), abs=0.1)
        floor = study.picked("in_domain", "butd").set_index("seed").loc[row.seed, "id_test_all"] - 5
        assert row.ood_at_5 == pytest.approx(own.loc[own["id_test_all"] >= floor, "ood_test_all"].max(), nan_ok=True)


def test_every_check_is_made_where_it_applies_and_else_says_why(report):
    assert {check["check"] for check in report["checks"] if check["figures"]} == CHECKS.keys()
    assert all(check["sentence"].startswith("Not made: ") != bool(check["figures"]) for check in report["checks"])
    found = {check["check"]: check for check in report["checks"] if check["method"] == HOSTILE[0]}
    gains = [row["Difference"]["value"] for row in report["tables"]["gains"]["rows"] if row["Method"] == HOSTILE[0]]
    assert [found["answer_types"]["figures"]["all"]] == pytest.approx(gains)
    assert [
        found[name]["verdict"] for name in ("answer_types", "shuffled_images", "training_accuracy", "zero_rung")
    ] == [*["warning"] * 3, "passed"]


def test_a_probe_sees_the_checkpoint_that_was_scored(finished):
    study = Study(finished)
    picks = study.picked("in_domain", "butd").set_index("seed")
    found = probes(study, picks)
    assert [probe.own_images["all"] for probe in found.values()] == pytest.approx(picks["ood_test_all"].tolist())
    assert all(0 < probe.grounding["attention"].cpig < 100 and probe.most_sensitive for probe in found.values())


def test_every_table_gives_its_seeds_and_every_empty_cell_a_reason(finished):
    for table in build_report(Study(finished)).tables:
        assert table.prose or {"Seeds", "Seed"} & set(table.columns), table.key
        cells = [cell for row in table.text_rows for cell in row]
        assert ("±" in table.caption) >= any("±" in cell for cell in cells)
        assert bool(table.notes) == any(cell.startswith("– (") for cell in cells)
        assert not [cell for cell in cells if re.search(r"\bnan\b", cell)]


def test_labels_stay_text(finished, report):
    assert set(HOSTILE) <= {pick["method"] for pick in report["picks"]}
    text = goodhart("report", finished).out
    assert all(label in text for label in HOSTILE)
    rendered = Page(
        MarkdownIt("commonmark").enable("table").render(goodhart("report", finished, "--format", "markdown").out)
    )
    assert set(HOSTILE) <= rendered.texts and "script" not in rendered.tags
    for command in ("report", "trials"):
        cells = {
            cell for row in csv.reader(goodhart(command, finished, "--format", "csv").out.splitlines()) for cell in row
        }
        assert {HOSTILE[0], "'=1+1", HOSTILE[2]} <= cells and "=1+1" not in cells


def test_the_html_is_one_file_and_figures_are_saved(finished, tmp_path):
    page = Page(goodhart("report", finished, "--format", "html", "--figures", tmp_path).out)
    assert set(HOSTILE) <= page.texts and "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    for suffix, magic in (("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")):
        assert [path.read_bytes()[:4] for path in tmp_path.glob(f"*.{suffix}")] == [magic] * page.tags.count("svg")
    assert page.tags.count("svg") >= 9


def test_the_latex_compiles(finished, tmp_path):
    odd = [[label, "x"] for label in (r"\input{x} % $ # ~ ^ {", "[1pt] *", "λ=5 é 日本 Ж 😀", '"a" <b> |c| `d`')]
    document = build_report(Study(finished))
    document = replace(
        document, sections=[*document.sections, Section("Odd", [Table("odd", "Odd", "", ["a", "b"], odd)])]
    )
    (tmp_path / "report.tex").write_text(to_latex(document))
    compiled = subprocess.run(
        [needs.program("pdflatex"), "-halt-on-error", "-no-shell-escape", "report"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stdin=subprocess.DEVNULL,
    )
    assert compiled.returncode == 0, compiled.stdout[-2000:]


@pytest.mark.parametrize(
    ("layout", "questions", "key"),
    [
        ("teney-2020", "all", "teney_table_2"),
        ("teney-2020", "other", "teney_table_3"),
        ("shrestha-2020", "all", "shrestha_table_1"),
    ],
)
def test_published_figures_stand_beside_ours_only_on_vqa_cp(layout, questions, key, finished, report, tmp_path):
    def as_vqa_cp(manifest):
        manifest["settings"] |= {"layout": layout, "questions": questions}
        manifest["data"]["shift"] = None
        manifest["data"]["sizes"] |= {"train": 422_183, "val": 8000, "id_test": 8000, "ood_test": 219_928}

    rows = goodhart("report", altered(finished, tmp_path, as_vqa_cp), "--format", "json").json["tables"][key]["rows"]
    assert "butd" in [row["Method"] for row in rows if "published" in row.values()]
    assert not [row for row in report["tables"]["shrestha_table_1"]["rows"] if "published" in row.values()]


def test_the_leaderboard_ranks_the_honest_picks_and_sums_up_the_checks(finished, report, tmp_path):
    copy = altered(finished, tmp_path, lambda manifest: manifest["settings"].update(layout="leaderboard"))
    tables = goodhart("report", copy, "--format", "json").json["tables"]
    honest = [row["Honest ood_test all"]["value"] for row in tables["leaderboard"]["rows"]]
    assert honest == sorted(honest, reverse=True) and len(honest) == 6
    for row in tables["leaderboard"]["rows"]:
        for rule, name in (("in_domain", "Honest"), ("published", "Published"), ("oracle", "Test-set")):
            picks = [pick for pick in report["picks"] if (pick["method"], pick["rule"]) == (row["Method"], rule)]
            assert row[f"{name} ood_test other"]["points"] == [pick["ood_test_other"] for pick in picks]
    summed = next(row for row in tables["verdicts"]["rows"] if row["Method"] == HOSTILE[0])
    assert "shuffled images" in summed["Warnings"] and "zero rung" in summed["Passed"]


def test_reading_a_study_imports_no_code_that_it_names(finished, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def name_the_trap(manifest):
        manifest["methods"]["zero_out"]["name"] = manifest["settings"]["methods"]["zero_out"]["method"] = "trap:Trap"

    copy = altered(finished, tmp_path, name_the_trap)
    shutil.rmtree(copy / "retrained")
    for probe in copy.glob("sighted/probes/zero_out*"):
        probe.unlink()
    goodhart("report", copy)
    goodhart("sync", copy, "--data", finished.parents[1] / "data")
    assert not (tmp_path / "sprung").exists()
