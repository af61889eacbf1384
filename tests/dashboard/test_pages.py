"""The dashboard in a real browser."""

import csv
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import needs
from tests.commands import BIN, free_port, goodhart, listens, started
from tests.studies import HOSTILE

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def studies(finished, tmp_path_factory):
    root = tmp_path_factory.mktemp("studies")
    for name in ("a-finished", "damaged", "unscored", "unstarted"):
        shutil.copytree(finished, root / name, ignore=shutil.ignore_patterns(*["retrained"] * (name != "a-finished")))
    os.truncate(root / "damaged/sighted/records.parquet", 100)
    for name in ("unscored", "unstarted"):
        shutil.rmtree(root / name / "sighted")
    (root / "unstarted/progress.json").unlink()
    goodhart("sync", root / "unscored")
    return root


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A browser, and a dashboard on a folder that starts empty."""
    root, port = tmp_path_factory.mktemp("served"), free_port()
    chromium = needs.program("chromium")
    with (
        started([BIN / "goodhart", "dashboard", root, "--port", port], root / ".log") as server,
        sync_playwright() as playwright,
    ):
        server.until(lambda: listens(port))
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(base_url=f"http://127.0.0.1:{port}", viewport={"width": 1366, "height": 900})
        page.set_default_timeout(60_000)
        page.goto("/")
        expect(page.get_by_text("There are no studies")).to_be_visible()
        yield root, page


@pytest.fixture(scope="module")
def page(served, studies):
    root, page = served
    for path in studies.iterdir():
        path.rename(root / path.name)
    expect(page.get_by_text("Choosing on the test set")).to_be_visible()  # Without a reload.
    page.on("dialog", lambda dialog: pytest.fail("a label ran as a script"))
    return page


@pytest.fixture(scope="module")
def report(finished):
    return goodhart("report", finished, "--format", "json").json


def settle(page):
    expect(page.locator("h2").first).to_be_visible()
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return page.get_by_test_id("stMain")


def visit(page, path):
    page.goto(f"/{path}")
    return settle(page)


def shown(page, key):
    rows = page.locator(f"[data-table={key}] tbody tr")
    expect(rows.first).to_be_visible()
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


def assert_as_reported(page, report, key, method=None):
    rows = [list(row.values()) for row in report["tables"][key]["rows"] if method in (None, row["Method"])]
    for cells, reported in zip(shown(page, key), rows, strict=True):
        for cell, value in zip(cells, reported, strict=True):
            assert (
                cell == value
                if isinstance(value, str)
                else cell == value["text"]
                if "text" in value
                else cell.startswith("–")
            )


def test_the_fronts_filter_open_a_point_and_download(page, report):
    visit(page, "")
    assert_as_reported(page, report, "headline")
    assert_as_reported(page, report, "fronts")
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").first.click()
    first = next(csv.DictReader(download.value.path().read_text().splitlines()))
    assert float(first["Gap"]) == report["tables"]["headline"]["rows"][0]["Gap"]["value"]
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").first.click()
    assert "honest pick" in download.value.path().read_text()

    page.get_by_role("combobox", name="Questions").click()
    page.get_by_role("option", name="other").click()
    expect(page.get_by_text("OOD accuracy, other questions")).to_be_visible()
    visit(page, "?questions=other&methods=inverted_prior&seeds=1")
    point = page.locator("path[aria-label='inverted_prior-s1-000']")
    expect(point).to_have_count(1)
    point.click()
    pick = next(pick for pick in report["picks"] if (pick["method"], pick["seed"]) == ("inverted_prior", 1))
    for _ in ("clicked", "restored from its URL"):
        expect(page.get_by_text(f"ood_test {pick['ood_test_other']:.2f}")).to_be_visible()
        expect(page.get_by_text("Learning curves", exact=True)).to_be_visible()
        assert "/runs/" in page.get_by_role("link", name="Open the MLflow run").get_attribute("href")
        page.reload()


def test_the_other_pages_show_the_reports_figures(page, report):
    visit(page, "selection")
    for key in ("rules", "gap_parts", "gap_sources", "budget"):
        assert_as_reported(page, report, key)
    expect(visit(page, "gains")).to_contain_text("Where the two picks disagree")
    assert_as_reported(page, report, "checks", HOSTILE[0])
    expect(visit(page, "compare?published=true")).to_contain_text("Across degrees of shift")
    assert ["butd", "published, VQA-CP v2"] in [row[:2] for row in shown(page, "comparison")]
    main = visit(page, "search?searched=%3Cscript%3Ealert(1)%3C%2Fscript%3E")
    expect(main).to_contain_text("Parameter importance needs")
    expect(visit(page, "studies")).to_contain_text("damaged cannot be shown")
    assert [row[0] for row in shown(page, "studies")] == ["a-finished", "a-finished/retrained", "unscored", "unstarted"]


def test_the_switch_hides_every_sealed_score(page, report):
    sealed = {
        cell["text"]
        for row in report["tables"]["headline"]["rows"]
        for name, cell in row.items()
        if "_test" in name or name == "Gap"
    }
    visit(page, "")
    page.get_by_text("Hide sealed scores").click()
    expect(page.get_by_text("made of sealed scores")).to_be_visible()
    for title in ("Selection", "Is the gain real?", "Compare", "Studies", "Pareto fronts"):
        page.get_by_role("link", name=title).click()
        expect(page.locator("h2").first).to_have_text(title)
        main = settle(page)
        expect(main).to_contain_text("hidden")
        assert not [text for text in sealed if text in main.inner_text()]
        expect(main.get_by_test_id("stVegaLiteChart")).to_have_count(0)


@pytest.mark.parametrize(
    ("name", "message"),
    [("damaged", "cannot be shown"), ("unscored", "goodhart sync"), ("unstarted", "No trial has finished")],
)
def test_a_study_with_nothing_to_show_says_why(name, message, page):
    expect(visit(page, f"?study={name}")).to_contain_text(message)
    for title in ("Selection", "Is the gain real?", "Compare", "Search"):
        page.get_by_role("link", name=title).click()
        expect(page.locator("h2").first).to_have_text(title)
        settle(page)
