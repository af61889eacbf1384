"""The dashboard in a real browser."""

import csv
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import parse_qs, quote, urlparse

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from study.record.folder import StudyFolder
from study.tracking.links import read_links
from tests import needs
from tests.commands import BIN, free_port, goodhart, listens, started
from tests.dashboard.conftest import plan_trials
from tests.functions.kit import OwnStudy
from tests.servers import MlflowServer
from tests.studies import HOSTILE, InProcess

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dashboard")]
expect.set_options(timeout=60_000)

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LOCAL = "http://127.0.0.1:5000"
HIDDEN = "made of sealed scores"
SHOWN = "Choosing on the test set would have"
WIDEST_GAP = HOSTILE[0]  # The method of the finished study that the first screen focuses on.


@pytest.fixture(scope="module")
def browser():
    chromium = needs.program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@contextmanager
def serving(root, log_folder, *flags, **variables):
    """Run the dashboard with these flags and environment variables, and yield its address."""
    port = free_port()
    command = [BIN / "goodhart", "dashboard", root, "--port", port, *flags]
    with started(command, log_folder / "dashboard.log", env=os.environ | variables) as server:
        server.until(lambda: listens(port))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def context(browser, studies, tmp_path_factory):
    with serving(studies, tmp_path_factory.mktemp("log")) as url:
        context = browser.new_context(base_url=url, viewport={"width": 1366, "height": 768})
        context.set_default_timeout(60_000)
        context.on("dialog", lambda dialog: pytest.fail("a label ran as a script"))
        yield context


@pytest.fixture
def page(context):
    yield context.new_page()
    for tab in context.pages:
        tab.close()
    context.clear_cookies()


def settle(page):
    """Wait until the page is drawn without an exception, and return its main part."""
    expect(page.locator("h2").first).to_be_visible()
    page.wait_for_selector("[data-test-script-state=notRunning]")
    expect(page.get_by_test_id("stException")).to_have_count(0)
    return page.get_by_test_id("stMain")


def visit(page, url):
    page.goto(url)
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


def first_chart(page):
    return page.locator("svg.marks").first


def shown_rows(page, key):
    """Return the text of each cell of a table."""
    rows = page.locator(f"[data-table={key}] tbody tr")
    expect(rows.first).to_be_visible()
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(td => td.textContent))")


def download(page, key, suffix):
    with page.expect_download() as waiting:
        page.locator(f"[class*=st-key-download_][class*=_{key}_{suffix}] button").click()
    assert waiting.value.suggested_filename == f"a-finished-{key}.{suffix}"
    return waiting.value.path().read_text("utf-8-sig")


def download_rows(page, key):
    return list(csv.DictReader(download(page, key, "csv").splitlines()))


def picks_of(report, method, rule):
    picks = pd.DataFrame(report["picks"])
    return picks[(picks["method"] == method) & (picks["rule"] == rule)]


def verdict_of(verdicts, method):
    return next(verdict for verdict in verdicts if verdict["method"] == method)


def assert_as_reported(page, report, key, method=None):
    """Assert that a table shows what the JSON report holds, for all methods or for one."""

    def as_text(cell):
        return cell if isinstance(cell, str) else cell.get("text", "–")

    def without_footnote(text):
        return re.sub(r"^– \(\d+\)$", "–", text)

    rows = [dict(row) for row in report["tables"][key]["rows"] if method in (None, row["method"])]
    for row in [row for row in rows if "rule" in row]:
        row["rule"] = re.sub(r"\boracle", "test-set", row["rule"].replace("in_domain", "honest"))
    reported = [list(map(as_text, row.values())) for row in rows]
    shown = [list(map(without_footnote, row)) for row in shown_rows(page, key)]
    assert shown == reported


def assert_blind(page, report, expected=HIDDEN):
    """Assert that the page has the `expected` text, and none of the headline's test scores."""
    expect(page.get_by_test_id("stMain")).to_contain_text(expected)
    main = settle(page)
    shown = main.inner_text()
    for row in report["tables"]["headline"]["rows"]:
        assert row["honest_ood_test"]["text"] not in shown
        assert row["test_set_ood_test"]["text"] not in shown
    expect(main.locator("svg.marks", has_text="ood_test")).to_have_count(0)


def test_the_first_screen_gives_the_result_beside_the_front(page, report):
    honest = picks_of(report, WIDEST_GAP, "in_domain")["ood_test_all"].mean()
    on_test_set = picks_of(report, WIDEST_GAP, "oracle")["ood_test_all"].mean()
    verdict = verdict_of(report["verdicts"], WIDEST_GAP)
    test_set_verdict = verdict_of(report["test_set_verdicts"], WIDEST_GAP)

    main = visit(page, "/")

    assert address(page) == {"study": ["a-finished"]}
    figures = page.get_by_test_id("stMetricValue")
    gap = on_test_set - honest
    expect(figures).to_have_text([f"{honest:.1f}", f"{on_test_set:.1f}", f"{gap:+.1f}"])
    expect(main).to_contain_text(verdict["sentence"])
    expect(main).to_contain_text(f"If chosen on the test set {test_set_verdict['verdict']}")
    badge = page.get_by_text(verdict["verdict"], exact=True).first
    for part in (figures.last, badge, first_chart(page)):
        expect(part).to_be_in_viewport(ratio=1)
    assert_as_reported(page, report, "headline")
    assert_as_reported(page, report, "fronts")

    page.set_viewport_size({"width": 600, "height": 768})
    page.wait_for_function(
        "document.querySelector('svg.marks').getBoundingClientRect().right <= 600"
    )


def click_pick_and_go_back(page, name, pick):
    """Open a mean pick from the chart, assert that it shows this pick, and close it with Back."""
    main = page.get_by_test_id("stMain")
    mark = page.locator(f"path[aria-label='{name} of {WIDEST_GAP}']")
    mark.hover()
    tooltip = page.locator("#vg-tooltip-element")
    expect(tooltip).to_contain_text(name)
    assert "OOD, all" in tooltip.inner_text()
    assert not re.search(r"\.\d{4}", tooltip.inner_text())

    mark.click()
    expect(main).to_contain_text(f"The {name} of {WIDEST_GAP} in seed 0")
    expect(main).to_contain_text(f"{pick['trial']}, epoch {pick['epoch']}")
    settle(page)

    page.go_back()
    expect(main).to_contain_text("Verdict on the honest pick")
    settle(page)


def test_each_pick_opens_as_that_pick_and_again_after_back(page, report):
    main = visit(page, f"/?study=a-finished&methods={quote(WIDEST_GAP)}")

    for name, rule in (("honest pick", "in_domain"), ("test-set pick", "oracle")):
        of_seed_0 = picks_of(report, WIDEST_GAP, rule).iloc[0]
        click_pick_and_go_back(page, name, of_seed_0)
        click_pick_and_go_back(page, name, of_seed_0)

    page.get_by_role("button", name="Open test-set pick").click()
    page.get_by_role("button", name="Test-set pick in seed 1").click()
    of_seed_1 = picks_of(report, WIDEST_GAP, "oracle").iloc[1]
    expect(main).to_contain_text(f"{of_seed_1['trial']}, epoch {of_seed_1['epoch']}")


def test_an_address_restores_its_view_and_downloads_equal_it(page, report):
    score = picks_of(report, "inverted_prior", "in_domain").iloc[1]["ood_test_other"]
    main = visit(page, "/?study=a-finished&methods=inverted_prior&seeds=1")

    def assert_the_view():
        expect(main).to_contain_text(f"ood_test {score:.1f}")
        expect(main).to_contain_text("Learning curves")
        (row,) = shown_rows(page, "headline")
        assert row[:3] == ["inverted_prior", "other", "n=1"]
        assert row[4] == f"{score:.1f}"

    choose(page, "Questions", "other")
    expect(main).to_contain_text("inverted_prior on other questions")
    settle(page)
    page.locator("path[aria-label='inverted_prior-s1-000']").click()
    assert_the_view()
    page.reload()
    assert_the_view()
    settle(page)

    (saved,) = download_rows(page, "headline")
    assert float(saved["honest_ood_test"]) == pytest.approx(score)
    assert (saved["method"], saved["group"]) == ("inverted_prior", "other")
    assert (saved["study"], saved["of seeds"]) == ("a-finished", "1")
    assert saved["rule"] == "in_domain, oracle"
    points = download_rows(page, "front_other")
    assert [point["mark"] for point in points] == ["checkpoint", "honest pick", "test-set pick"]
    assert [float(point["ood"]) for point in points] == pytest.approx([score] * 3, abs=1e-3)
    assert "Study: a-finished" in download(page, "front_other", "svg")


def test_an_address_of_a_study_that_is_gone_shows_no_other(page):
    main = visit(page, "/?study=gone")

    expect(main).to_contain_text("There is no study called gone")
    expect(main).not_to_contain_text(SHOWN)


def test_the_blind_holds_under_back_reload_and_new_tabs(page, context, report):
    earlier_tab = context.new_page()
    expect(visit(earlier_tab, "/")).to_contain_text(SHOWN)
    visit(page, "/selection?study=a-finished")
    expect(turn_to(page, "Pareto fronts")).to_contain_text(SHOWN)

    page.get_by_text("Hide sealed scores").click()
    assert_blind(page, report)
    assert_blind(earlier_tab, report)
    earlier_tab.close()
    link = page.get_by_role("link", name="Is the gain real?").get_attribute("href")
    assert "blind=true" in link
    assert "study=a-finished" in link

    for _ in range(2):
        page.go_back()
        assert_blind(page, report)
    expect(page.locator("h2").first).to_have_text("Selection")
    page.reload()
    assert_blind(page, report)

    new_tab = context.new_page()
    visit(new_tab, "/?study=a-finished&blind=false")
    assert_blind(new_tab, report)
    for title in ("Is the gain real?", "Paper's layout"):
        turn_to(new_tab, title)
        assert_blind(new_tab, report)
    turn_to(new_tab, "Search")
    assert_blind(new_tab, report, "Learning curves")
    assert "retrained" not in turn_to(new_tab, "Studies").inner_text()
    new_tab.close()

    turn_to(page, "Pareto fronts")
    page.get_by_text("Hide sealed scores").click()
    expect(page.get_by_text(SHOWN)).to_be_visible()
    settle(page)
    page.reload()
    expect(page.get_by_text(SHOWN)).to_be_visible()
    visit(page, "/?blind=1")
    assert_blind(page, report)


def test_a_blind_server_never_shows_them_and_notices_a_new_study(page, finished, report, tmp_path):
    root = tmp_path / "studies"
    root.mkdir()
    with serving(root, tmp_path, "--blind") as url:
        expect(visit(page, f"{url}/?blind=false")).to_contain_text("There are no studies")

        shutil.copytree(finished, tmp_path / "new").rename(root / "new")
        assert_blind(page, report)
        expect(page.get_by_label("Hide sealed scores", exact=True)).to_be_disabled()

        main = visit(page, f"{url}/?study=new/retrained")
        expect(main).to_contain_text("There is no study called")


@pytest.fixture
def mlflow(mlflow_uri, tmp_path):
    server = MlflowServer(mlflow_uri, tmp_path)
    yield server
    server.kill()


def test_the_links_open_a_run_and_in_three_clicks_a_comparison_in_mlflow(
    page, context, studies, report, mlflow, with_mlflow, tmp_path
):
    goodhart("sync", studies / "a-finished")
    mlflow.start()
    elsewhere = re.compile(r"^https?://(?!127\.0\.0\.1:)")
    context.route(elsewhere, lambda route: route.abort())

    with serving(studies, tmp_path, GOODHART_MLFLOW_URL=mlflow.url) as url:
        visit(page, f"{url}/?study=a-finished&trial=butd-s1-000&epoch=2")
        with context.expect_page() as opened:
            page.get_by_role("link", name="Open the MLflow run").click()

    expect(opened.value.get_by_text("butd-s1-000").first).to_be_visible()
    expect(opened.value.get_by_text("ood_test_all").first).to_be_visible()

    page.goto(read_links(StudyFolder(studies / "a-finished")).picks_url.replace(LOCAL, mlflow.url))
    for kind in ("honest", "test-set"):
        row = page.get_by_role("row").filter(has_text=f"{kind}: {WIDEST_GAP}, seed 1")
        row.get_by_role("checkbox").first.click()
    page.get_by_role("button", name="Compare").click()
    for rule in ("in_domain", "oracle"):
        score = picks_of(report, WIDEST_GAP, rule).iloc[1]["ood_test_all"]
        expect(page.locator("body")).to_contain_text(f"{score:.4g}")
    expect(page.locator("body")).to_contain_text("Comparing 2 Runs")
    context.unroute(elsewhere)


def test_the_other_pages_show_the_reports_figures_on_any_test_set(page, report):
    visit(page, "/selection")
    for key in ("rules", "gap_parts", "gap_sources", "budget", "transfer"):
        assert_as_reported(page, report, key)
    turn_to(page, "Paper's layout")
    assert_as_reported(page, report, "shrestha_table_1")
    main = turn_to(page, "Is the gain real?")
    assert_as_reported(page, report, "checks", HOSTILE[0])
    expect(main).to_contain_text("The retraining comparison")

    choose(page, "Test set", "further")
    expect(main).to_contain_text("further_all")
    turn_to(page, "Pareto fronts")
    expect(first_chart(page)).to_contain_text("OOD accuracy (further, all)")
    expect(turn_to(page, "Compare")).to_contain_text("From a-finished, a-finished/retrained")

    choose(page, "Study", "a-finished/retrained")
    page.wait_for_url("**/*retrained")
    expect(turn_to(page, "Pareto fronts")).to_contain_text("a random split")
    visit(page, "/?study=sliced&test=counting")
    expect(first_chart(page)).to_contain_text("(counting, all)")


def test_a_running_study_says_so_on_every_page_and_refreshes(page, studies):
    main = visit(page, "/studies?study=running")
    states = {name: state for name, _, state, *_ in shown_rows(page, "studies")}
    assert states["running"] == "running"

    for title in ("Compare", "Pareto fronts", "Selection", "Is the gain real?", "Search"):
        expect(turn_to(page, title)).to_contain_text("of 99 trials have ended")
    expect(first_chart(page)).to_contain_text("failed")

    plan_trials(studies / "running", 100)
    try:
        expect(main).to_contain_text("of 100 trials have ended")
    finally:
        plan_trials(studies / "running", 99)


def test_imported_and_damaged_studies_say_what_they_lack(page):
    main = visit(page, "/?study=scores")
    expect(main).to_contain_text("not known to be blind")
    expect(main).to_contain_text("OOD score of m23")
    expect(page.locator("path[aria-label^='honest pick of']")).to_have_count(24)
    expect(turn_to(page, "Is the gain real?")).to_contain_text("this study has scores alone")

    choose(page, "Study", "predictions")
    expect(main).to_contain_text("Training, test and predicted answers")
    choose(page, "Study", "damaged")
    expect(main).to_contain_text("its record is damaged")
    choose(page, "Study", "unreadable")
    expect(main).to_contain_text("This study cannot be shown")
    expect(turn_to(page, "Studies")).to_contain_text("unreadable cannot be shown")


class SlowLink:
    """Stands between a page and the dashboard, and can hold up the dashboard's replies."""

    def __init__(self, page):
        self.held = None
        page.route_web_socket(re.compile("/_stcore/stream"), self._connect)

    def _connect(self, browser_side):
        self.browser_side = browser_side
        browser_side.connect_to_server().on_message(self._pass_on)

    def _pass_on(self, message):
        if self.held is None:
            self.browser_side.send(message)
        else:
            self.held.append(message)

    @contextmanager
    def holding(self):
        self.held = []
        yield
        while self.held:
            self.deliver(1)
        self.held = None

    def deliver(self, count):
        for _ in range(count):
            self.browser_side.send(self.held.pop(0))


def test_a_filter_outlasts_a_refresh_that_brings_the_page_from_before_it(page, studies):
    link = SlowLink(page)
    main = visit(page, "/?study=running")
    try:
        with link.holding():
            choose(page, "Questions", "other")
            page.wait_for_timeout(2500)
            plan_trials(studies / "running", 101)
            page.wait_for_timeout(6000)  # The page asks for a refresh every five seconds.

        expect(main).to_contain_text("of 101 trials have ended")
        settle(page)
        assert address(page) == {"study": ["running"], "questions": ["other"]}
    finally:
        plan_trials(studies / "running", 99)


def test_a_late_reply_does_not_lift_the_blind(page):
    link = SlowLink(page)
    main = visit(page, "/?study=running")
    with link.holding():
        choose(page, "Questions", "other")
        page.wait_for_timeout(2500)
        from_before_the_blind = len(link.held)
        page.get_by_text("Hide sealed scores").click()
        page.wait_for_timeout(2500)
        link.deliver(from_before_the_blind)
        page.wait_for_timeout(1000)
        choose(page, "In focus", "butd")

    expect(page).to_have_url(re.compile("focus=butd"))
    settle(page)
    assert address(page).get("blind") == ["true"]
    expect(main).to_contain_text(HIDDEN)


def test_two_choices_both_hold_when_the_second_comes_before_the_reply_to_the_first(page):
    link = SlowLink(page)
    visit(page, "/?study=a-finished")
    with link.holding():
        choose(page, "Questions", "other")
        page.wait_for_timeout(2500)
        choose(page, "In focus", "butd")

    expect(page).to_have_url(re.compile("focus=butd"))
    settle(page)
    assert address(page).get("questions") == ["other"]


def test_a_study_fills_in_as_it_is_watched_and_a_real_failure_shows_its_error(
    page, studies, monkeypatch, tmp_path
):
    own = OwnStudy(tmp_path, out=studies / "watched")
    own.function("""
        trial.report(1, predictions=each(right(5)))
        trial.report(2, predictions=each(right(15)))
        raise ValueError("the batch is empty")
    """)

    def watch(name, epoch):
        if epoch == 1:
            visit(page, "/search?study=watched")
        expect(page.locator("[data-table=trials]")).to_contain_text(["25.0", "75.0"][epoch - 1])

    InProcess(monkeypatch).after_epoch = watch
    try:
        own.run(code=1)

        expect(page.locator("[data-table=failures]")).to_contain_text("the batch is empty")
    finally:
        shutil.rmtree(own.out)
