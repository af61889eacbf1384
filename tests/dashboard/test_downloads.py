"""A download holds what its page shows, and a page shows a study as what it is."""

import csv
import io
import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import streamlit as st

import goodhart
from dashboard.drawing import Sheet
from goodhart.tasks import open_study
from study.record.log import FACTS, SNAPSHOTS
from study.report.document import Note
from study.report.sections.searches import importance_figure
from tests.dashboard.conftest import FAILED_TRIAL
from tests.dashboard.test_views import text, view
from tests.studies import HOSTILE

pytestmark = pytest.mark.xdist_group("dashboard")


class ShownTable(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.key = None
        self.rows = []
        self._is_in_a_cell = False
        self.feed(html)
        self.rows = [row for row in self.rows if row]

    def handle_starttag(self, tag, attributes):
        self.key = dict(attributes).get("data-table", self.key)
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
            self._is_in_a_cell = True

    def handle_endtag(self, tag):
        self._is_in_a_cell = self._is_in_a_cell and tag != "td"

    def handle_data(self, data):
        if self._is_in_a_cell:
            self.rows[-1][-1] += data


@pytest.fixture
def downloads(monkeypatch):
    """Return what each button for a CSV would give, by its kind and key, as pages are drawn."""
    makers = {}

    def note(label, make, name, key, **looks):
        if label == "CSV":
            makers[key.removeprefix("download_").removesuffix("_csv")] = make

    monkeypatch.setattr(st, "download_button", note)
    return makers


def rows_of(make):
    content = make()
    assert content.startswith(b"\xef\xbb\xbf")  # Without this mark, Excel garbles accents.
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.mark.parametrize(
    "page", ["fronts", "selection", "gains", "layout", "search", "compare", "studies"]
)
def test_every_download_holds_what_its_page_shows(page, studies, downloads, monkeypatch):
    plotted = {}

    def show_figure(sheet, figure, on_click=None, real=Sheet.show_figure):
        plotted[figure.key] = figure.spec
        real(sheet, figure, on_click)

    monkeypatch.setattr(Sheet, "show_figure", show_figure)
    app = view(studies, page, searched=HOSTILE[0], rule="oracle")

    tables = [ShownTable(element.proto.body) for element in app.get("html")]
    assert {f"Table_{table.key}" for table in tables} | {f"Figure_{key}" for key in plotted} == set(
        downloads
    )
    for table in tables:
        saved = rows_of(downloads[f"Table_{table.key}"])
        assert len(saved) == len(table.rows) or table.key == "examples"
        for shown_row, saved_row in zip(table.rows, saved, strict=False):
            cells = {cell.removeprefix("'") for cell in saved_row.values()}
            cells |= {saved_row.get("rule", "").replace("in_domain", "honest")}
            cells |= {re.sub(r"\boracle", "test-set", cell) for cell in cells}
            assert [cell for cell in shown_row if cell not in cells and cell[:3] != "– ("] == []
    for key, spec in plotted.items():
        drawn = spec["datasets"][spec["data"]["name"]]
        saved = rows_of(downloads[f"Figure_{key}"])
        assert len(saved) == len(drawn)
        for drawn_row, saved_row in zip(drawn, saved, strict=True):
            numbers = {name: value for name, value in drawn_row.items() if type(value) is float}
            kept = {name: float(saved_row[name] or "nan") for name in numbers}
            assert kept == pytest.approx(numbers, nan_ok=True)


def test_two_seeds_are_saved_as_their_values_and_without_an_interval(studies, downloads):
    view(studies, "fronts")

    row = rows_of(downloads["Table_fronts"])[0]

    first, second = map(float, row["hypervolume_shown"].split(", "))
    assert float(row["hypervolume"]) == pytest.approx((first + second) / 2, abs=0.06)
    assert row["hypervolume_low"] == ""


def test_curves_name_their_trial_and_their_group(studies, downloads):
    view(studies, "fronts", trial="butd-s1-000", epoch="2", questions="other")

    rows = rows_of(downloads["Figure_curves"])

    assert {(row["trial"], row["group"]) for row in rows} == {("butd-s1-000", "other")}


def test_the_examples_are_saved_whole_and_not_by_the_page(studies, downloads):
    app = view(studies, "gains", rule="oracle", method=HOSTILE[0])

    said = re.search(r"([\d,]+) of the [\d,]+ questions of this type", text(app))
    assert len(rows_of(downloads["Table_examples"])) == int(said[1]) > 12


def test_failed_trials_are_those_of_the_chosen_method(studies, downloads):
    assert "Trials of butd have" in text(view(studies, "search", "running", searched="zero_out"))
    assert "Table_failures" not in downloads

    view(studies, "search", "running", searched="butd")
    assert [row["trial"] for row in rows_of(downloads["Table_failures"])] == [FAILED_TRIAL]


def test_a_checkpoint_that_is_both_picks_offers_each_in_the_other_seed(studies):
    pick = goodhart.load(studies / "a-finished").pick("inverted_prior", seed=0)

    app = view(studies, "fronts", trial=pick["trial"], epoch=str(pick["epoch"]))

    offered = [button.label for button in app.button if "in seed" in button.label]
    assert offered == ["Honest pick in seed 1", "Test-set pick in seed 1"]


def remove_the_newest_facts(study):
    shutil.rmtree(study / SNAPSHOTS)
    sorted((study / FACTS).glob("*-reported.*"))[-1].unlink()


@pytest.mark.parametrize(
    ("damage", "state"),
    [
        (lambda study: shutil.rmtree(study / "retrained/record"), "trained, but not all there"),
        (lambda study: shutil.rmtree(study / "retrained"), "trained, but not all there"),
        (lambda study: shutil.rmtree(study / "sighted"), "trained, but not all there"),
        (remove_the_newest_facts, "damaged, or only partly copied"),
    ],
)
def test_a_study_that_lacks_a_part_is_marked_and_not_called_finished(
    finished, tmp_path, damage, state
):
    shutil.copytree(finished, tmp_path / "whole")
    damage(shutil.copytree(finished, tmp_path / "part"))

    (table,) = view(tmp_path, "studies").get("html")

    states = {row[0]: row[2] for row in ShownTable(table.proto.body).rows}
    assert (states["whole"], states["part"]) == ("finished", state)


def test_a_score_that_a_study_lacks_is_a_blank_with_its_reason(studies):
    app = view(studies, "compare", studies=["a-finished", "no-scores"], methods="butd")

    assert "butd in no-scores has no scores" in text(app).replace("\\", "")
    (table,) = app.get("html")
    _, lacking = ShownTable(table.proto.body).rows
    assert all(cell.startswith("– (") for cell in lacking[3:-1])


@pytest.mark.parametrize(
    ("with_momentum", "said"),
    [(30, "correction: momentum."), (4, "momentum is unknown, since only 4 of them have it")],
)
def test_a_parameter_that_only_some_trials_have_gets_its_effect_or_a_reason(
    tmp_path, with_momentum, said
):
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"method": "erm", "trial": range(60), "lr": rng.random(60)})
    runs["momentum"] = pd.Series(rng.random(with_momentum))
    runs["val_all"] = 50 + 10 * runs["momentum"].fillna(0.5) + rng.normal(0, 0.3, 60)
    goodhart.import_runs(tmp_path / "study", runs=runs.assign(ood_test_all=40), quiet=True)

    block = importance_figure(open_study(tmp_path / "study"), "erm")

    assert said in (block.text if isinstance(block, Note) else block.caption)
