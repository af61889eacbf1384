"""The dashboard in a real browser."""

import csv
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, quote, urlparse

import msgspec
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from study.store.folder import StudyFolder
from tests import needs
from tests.commands import BIN, free_port, goodhart, listens, started
from tests.servers import MlflowServer
from tests.studies import HOSTILE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dashboard")]
expect.set_options(timeout=60_000)
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
HIDDEN, SHOWN = "made of sealed scores", "Choosing on the test set would have"


@pytest.fixture(scope="module")
def browser():
    chromium = needs.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@contextmanager
def serving(root, log, *flags, **variables):
    command = [BIN / "goodhart", "dashboard", root, "--port", port := free_port(), *flags]
    with started(command, log / "dashboard.log", env=os.environ | variables) as server:
        server.until(lambda: listens(port))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def mlflow(studies, mlflow_uri, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", mlflow_uri)
        goodhart("sync", studies / "a-finished")
    server = MlflowServer(mlflow_uri, tmp_path_factory.mktemp("mlflow"))
    yield server
    server.kill()


@pytest.fixture(scope="module")
def context(browser, studies, mlflow, tmp_path_factory):
    with serving(studies, tmp_path_factory.mktemp("log"), GOODHART_MLFLOW_URL=mlflow.url) as url:
        context = browser.new_context(base_url=url, viewport={"width": 1366, "height": 768})
        context.set_default_timeout(60_000)
        context.on("dialog", lambda dialog: pytest.fail("a label ran as a script"))
        yield context


@pytest.fixture
def page(context):
    yield context.new_page()
    for page in context.pages:
        page.close()
    context.clear_cookies()


def settle(page):
    expect(page.locator("h2").first).to_be_visible()
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return page.get_by_test_id("stMain")


def visit(page, path):
    page.goto(path if "//" in path else f"/{path}")
    return settle(page)


def turn_to(page, title):
    page.get_by_role("link", name=title).click()
    expect(page.locator("h2").first).to_have_text(title)
    return settle(page)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def address(page):
    return parse_qs(urlparse(page.evaluate("location.href")).query)


def shown(page, key):
    rows = page.locator(f"[data-table={key}] tbody tr")
    expect(rows.first).to_be_visible()
    return rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def download(page, key, kind):
    with page.expect_download() as started:
        page.locator(f"[class*=st-key-download_][class*=_{key}_{kind}] button").click()
    assert started.value.suggested_filename == f"a-finished-{key}.{kind}"
    text = started.value.path().read_text()
    return list(csv.DictReader(text.splitlines())) if kind == "csv" else text


def picks_of(report, method, rule):
    return pd.DataFrame(
        pick for pick in report["picks"] if (pick["method"], pick["rule"]) == (method, rule)
    )


def assert_as_reported(page, report, key, method=None):
    rows = [
        row.values() for row in report["tables"][key]["rows"] if method in (None, row["Method"])
    ]
    reported = [
        [cell if isinstance(cell, str) else cell.get("text", "–") for cell in row] for row in rows
    ]
    assert [
        [re.sub(r"^– \(\d+\)$", "–", cell) for cell in row] for row in shown(page, key)
    ] == reported


def assert_blind(page, report, text=HIDDEN):
    expect(page.get_by_test_id("stMain")).to_contain_text(text)
    main = settle(page)
    rows = report["tables"]["headline"]["rows"]
    sealed = {cell["text"] for row in rows for name, cell in row.items() if "ood_test" in name}
    assert sealed and not [text for text in sealed if text in main.inner_text()]
    expect(main.locator("svg.marks", has_text="ood_test")).to_have_count(0)


def test_the_first_screen_gives_the_answer_beside_the_front(page, report):
    main = visit(page, "")
    assert address(page) == {"study": ["a-finished"]}
    honest, tested = (
        picks_of(report, HOSTILE[0], rule)["ood_test_all"].mean()
        for rule in ("in_domain", "oracle")
    )
    figures = page.get_by_test_id("stMetricValue")
    expect(figures).to_have_text([f"{honest:.1f}", f"{tested:.1f}", f"{tested - honest:+.1f}"])
    verdict = next(own for own in report["verdicts"] if own["method"] == HOSTILE[0])
    expect(main).to_contain_text(verdict["sentence"])
    on_test_set = next(own for own in report["test_set_verdicts"] if own["method"] == HOSTILE[0])
    expect(main).to_contain_text(f"If chosen on the test set {on_test_set['verdict']}")
    for part in (
        figures.last,
        page.get_by_text(verdict["verdict"], exact=True).first,
        page.locator("svg.marks").first,
    ):
        expect(part).to_be_in_viewport(ratio=1)
    assert_as_reported(page, report, "headline")
    assert_as_reported(page, report, "fronts")

    page.set_viewport_size({"width": 600, "height": 768})
    page.wait_for_function(
        "document.querySelector('svg.marks').getBoundingClientRect().right <= 600"
    )


def test_each_pick_opens_as_that_pick_and_again_after_back(page, report):
    main = visit(page, f"?study=a-finished&methods={quote(HOSTILE[0])}")
    for name, rule in (("honest pick", "in_domain"), ("test-set pick", "oracle")):
        first, second = picks_of(report, HOSTILE[0], rule).itertuples()
        for _ in ("at first", "after Back"):
            mark = page.locator(f"path[aria-label='{name} of {HOSTILE[0]}']")
            mark.hover()
            tooltip = page.locator("#vg-tooltip-element")
            expect(tooltip).to_contain_text(name)
            assert "ood_test all" in tooltip.inner_text() and not re.search(
                r"\.\d{4}", tooltip.inner_text()
            )
            mark.click()
            expect(main).to_contain_text(f"The {name} of {HOSTILE[0]} in seed 0")
            expect(main).to_contain_text(f"{first.trial}, epoch {first.epoch}")
            settle(page)
            page.go_back()
            expect(main).to_contain_text("Verdict on the honest pick")
            settle(page)
    page.get_by_role("button", name="Open test-set pick").click()
    page.get_by_role("button", name="In seed 1").click()
    expect(main).to_contain_text(f"{second.trial}, epoch {second.epoch}")


def test_an_address_restores_its_view_and_downloads_equal_it(page, report):
    main = visit(page, "?study=a-finished&methods=inverted_prior&seeds=1")
    choose(page, "Questions", "other")
    expect(main).to_contain_text("inverted_prior on other questions")
    settle(page)
    pick = picks_of(report, "inverted_prior", "in_domain").iloc[1]
    page.locator("path[aria-label='inverted_prior-s1-000']").click()
    for view in ("clicked", "restored"):
        expect(main).to_contain_text(f"ood_test {pick['ood_test_other']:.1f}")
        expect(main).to_contain_text("Learning curves")
        (row,) = shown(page, "headline")
        assert row[:3] + row[4:5] == [
            "inverted_prior",
            "other",
            "n=1",
            f"{pick['ood_test_other']:.1f}",
        ]
        if view == "clicked":
            page.reload()
    settle(page)
    (saved,) = download(page, "headline", "csv")
    assert [saved["Method"], saved["Questions"], f"{float(saved['Honest ood_test']):.1f}"] == row[
        :2
    ] + row[4:5]
    assert (saved["study"], saved["rule"], saved["of seeds"]) == (
        "a-finished",
        "in_domain, oracle",
        "1",
    )
    points = download(page, "front_other", "csv")
    assert [point["mark"] for point in points] == ["checkpoint", "honest pick", "test-set pick"]
    assert [float(point["ood"]) for point in points] == pytest.approx(
        [pick["ood_test_other"]] * 3, abs=1e-3
    )
    assert "Study: a-finished" in download(page, "front_other", "svg")

    main = visit(page, "?study=gone")
    expect(main).to_contain_text("There is no study called gone")
    expect(main).not_to_contain_text(SHOWN)


def test_the_blind_holds_under_back_reload_and_new_tabs(page, context, report):
    earlier = context.new_page()
    expect(visit(earlier, "")).to_contain_text(SHOWN)
    visit(page, "selection?study=a-finished")
    expect(turn_to(page, "Pareto fronts")).to_contain_text(SHOWN)
    page.get_by_text("Hide sealed scores").click()
    assert_blind(page, report)
    assert_blind(earlier, report)
    earlier.close()
    link = page.get_by_role("link", name="Is the gain real?").get_attribute("href")
    assert "blind=true" in link and "study=a-finished" in link
    for _ in range(2):
        page.go_back()
        assert_blind(page, report)
    expect(page.locator("h2").first).to_have_text("Selection")
    page.reload()
    assert_blind(page, report)
    tab = context.new_page()
    visit(tab, "?study=a-finished&blind=false")
    assert_blind(tab, report)
    for title, text in (
        ("Is the gain real?", HIDDEN),
        ("Paper's layout", HIDDEN),
        ("Search", "Learning curves"),
    ):
        turn_to(tab, title)
        assert_blind(tab, report, text)
    assert "retrained" not in turn_to(tab, "Studies").inner_text()
    tab.close()

    turn_to(page, "Pareto fronts")
    page.get_by_text("Hide sealed scores").click()
    expect(page.get_by_text(SHOWN)).to_be_visible()
    settle(page)
    page.reload()
    expect(page.get_by_text(SHOWN)).to_be_visible()
    visit(page, "?blind=1")
    assert_blind(page, report)


def test_a_blind_server_never_shows_them_and_notices_a_new_study(page, finished, report, tmp_path):
    (root := tmp_path / "studies").mkdir()
    with serving(root, tmp_path, "--blind") as url:
        expect(visit(page, f"{url}/?blind=false")).to_contain_text("There are no studies")
        shutil.copytree(finished, tmp_path / "new").rename(root / "new")
        assert_blind(page, report)
        expect(page.get_by_label("Hide sealed scores", exact=True)).to_be_disabled()
        expect(visit(page, f"{url}/?study=new/retrained")).to_contain_text(
            "There is no study called"
        )


def test_the_link_opens_the_run_in_mlflow(page, context, mlflow):
    mlflow.start()
    visit(page, "?study=a-finished&trial=butd-s1-000&epoch=2")
    elsewhere = re.compile(r"^https?://(?!127\.0\.0\.1:)")
    context.route(elsewhere, lambda route: route.abort())
    with context.expect_page() as opened:
        page.get_by_role("link", name="Open the MLflow run").click()
    expect(opened.value.get_by_text("butd-s1-000").first).to_be_visible()
    expect(opened.value.get_by_text("ood_test_all").first).to_be_visible()
    context.unroute(elsewhere)


def test_the_other_pages_show_the_reports_figures_on_any_test_set(page, report):
    visit(page, "selection")
    for key in ("rules", "gap_parts", "gap_sources", "budget", "transfer"):
        assert_as_reported(page, report, key)
    turn_to(page, "Paper's layout")
    assert_as_reported(page, report, "shrestha_table_1")
    main = turn_to(page, "Is the gain real?")
    assert_as_reported(page, report, "checks", HOSTILE[0])
    expect(main).to_contain_text("The retraining comparison")
    choose(page, "Test set", "further")
    expect(main).to_contain_text("further_all")
    expect(turn_to(page, "Pareto fronts").locator("svg.marks").first).to_contain_text(
        "OOD accuracy (further, all)"
    )
    expect(turn_to(page, "Compare")).to_contain_text("From a-finished, a-finished/retrained")
    choose(page, "Study", "a-finished/retrained")
    page.wait_for_url("**/*retrained")
    expect(turn_to(page, "Pareto fronts")).to_contain_text("a random split")
    expect(visit(page, "?study=sliced&test=counting").locator("svg.marks").first).to_contain_text(
        "(counting, all)"
    )


def test_a_running_study_says_so_on_every_page_and_refreshes(page, studies):
    visit(page, "studies?study=running")
    assert ["running", "running"] in [row[:3:2] for row in shown(page, "studies")]
    for title in ("Compare", "Pareto fronts", "Selection", "Is the gain real?", "Search"):
        expect(main := turn_to(page, title)).to_contain_text("of 99 trials have ended")
    expect(main.locator("svg.marks").first).to_contain_text("failed")
    folder = StudyFolder(studies / "running")
    folder.write_progress(msgspec.structs.replace(progress := folder.progress(), planned=100))
    expect(main).to_contain_text("of 100 trials have ended")
    folder.write_progress(progress)


def test_imported_and_damaged_studies(page):
    main = visit(page, "?study=scores")
    expect(main).to_contain_text("imported: not known to be blind")
    expect(main).to_contain_text("OOD score of m23")
    expect(page.locator("path[aria-label^='honest pick of']")).to_have_count(24)
    expect(turn_to(page, "Is the gain real?")).to_contain_text("this study has scores alone")
    choose(page, "Study", "predictions")
    expect(main).to_contain_text("Training, test and predicted answers")
    choose(page, "Study", "damaged")
    expect(main).to_contain_text("This study cannot be shown")
    expect(main).to_contain_text("records.parquet")
    expect(turn_to(page, "Studies")).to_contain_text("no-manifest cannot be shown")
