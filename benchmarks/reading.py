"""Measure how fast a large study is reported and shown.

python -m benchmarks.reading report      200 trials × 20 epochs × 220,000 test questions
python -m benchmarks.reading dashboard   1,000 trials × 20 epochs: the first chart, in Chromium
python -m benchmarks.reading pages       24 methods, 288 trials: every page, with nothing cached
python -m benchmarks.reading memory      the same study, changed and refreshed 100 times
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.made_up import made_up_study
from benchmarks.measuring import goodhart
from study import __version__
from study.record.info import Launch, now
from study.record.open_root import OpenRoot
from study.record.stored import StoredStudy
from vqa_data.accuracy import USUAL_TYPES

_CHROMIUM_OPTIONS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# These two scripts tell whether the first chart has a title, and whether a page is complete.
_IS_DRAWN = """title =>
    document.querySelector('[data-testid=stVegaLiteChart]')?.textContent.includes(title)"""
_IS_SETTLED = """title => document.querySelector('h2')?.textContent === title
    && document.querySelector('[data-test-script-state=notRunning]')
    && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
        .every(chart => chart.querySelector('.marks'))"""

_FIRST_PAGE = "Pareto fronts"
_PAGES = [
    "Selection",
    "Is the gain real?",
    "Paper's layout",
    "Search",
    "Compare",
    "Studies",
    _FIRST_PAGE,
]
_REFRESHES = 100


class Size(NamedTuple):
    trials: int
    questions: int
    methods: int = 5


@contextmanager
def dashboard(study: Path) -> Iterator[tuple[Any, psutil.Process]]:
    """Start the dashboard, and yield a browser's page and the server as soon as that listens."""
    from playwright.sync_api import sync_playwright

    port = _free_port()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=_CHROMIUM_OPTIONS
        )
        page = browser.new_page(
            base_url=f"http://127.0.0.1:{port}", viewport={"width": 1366, "height": 768}
        )
        page.set_default_timeout(120_000)

        command = [sys.executable, "-m", "study", "dashboard", str(study), f"--port={port}"]
        started = time.perf_counter()
        server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.02)
            print(f"The server listens after {time.perf_counter() - started:.2f} s")
            yield page, server
        finally:
            server.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def timed(name: str, server: psutil.Process) -> Iterator[None]:
    """Print how long a block takes, and how much of that the server spends computing."""
    started = time.perf_counter()
    cpu_at_start = _cpu_seconds(server)
    yield
    seconds = time.perf_counter() - started
    cpu_seconds = _cpu_seconds(server) - cpu_at_start
    print(f"{name}: {seconds:.2f} s, with {cpu_seconds:.2f} s of the server's CPU", flush=True)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def first_chart(study: Path) -> None:
    """Time two visits to the first page, and then each choice of its filter."""
    with dashboard(study) as (page, server):
        for visit in ("an immediate first visit", "a second visit"):
            with timed(f"First chart, on {visit}", server):
                page.goto("/", wait_until="commit")
                page.wait_for_function(_IS_DRAWN, arg="ood_test, all")
            with timed("The verdict and the rest of the page", server):
                page.wait_for_function(_IS_SETTLED, arg=_FIRST_PAGE)

        waits = [_seconds_to_filter(page, answer_type) for answer_type in reversed(USUAL_TYPES)]
        print(f"A filter: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")


def _seconds_to_filter(page: Any, answer_type: str) -> float:
    page.wait_for_function(_IS_SETTLED, arg=_FIRST_PAGE)
    page.get_by_role("combobox", name="Questions").click()
    page.get_by_role("option", name=answer_type).hover()
    started = time.perf_counter()
    page.mouse.down()
    page.mouse.up()
    page.wait_for_function(_IS_DRAWN, arg=f"ood_test, {answer_type}")
    return time.perf_counter() - started


def every_page(study: Path) -> None:
    """Time each page just after the study has changed, so that none profits from a cache."""
    root = StoredStudy.open(study).root
    with dashboard(study) as (page, server):
        page.goto("/")
        page.wait_for_function(_IS_SETTLED, arg=_FIRST_PAGE)
        for title in _PAGES:
            _launch_again(root, root.info.planned_trials)
            root.note_finished()
            with timed(title, server):
                page.get_by_role("link", name=title).click()
                page.wait_for_function(_IS_SETTLED, arg=title)


def memory(study: Path) -> None:
    """Print the server's memory while it follows a study that keeps changing."""
    stored = StoredStudy.open(study)
    with dashboard(study) as (page, server), stored.folder.locked():
        page.goto("/")
        page.wait_for_function(_IS_SETTLED, arg=_FIRST_PAGE)
        for count in range(1, _REFRESHES + 1):
            planned_trials = 1000 + count
            _launch_again(stored.root, planned_trials)
            page.keyboard.press("r")  # The page would rerun by itself within five seconds.
            page.get_by_text(f"of {planned_trials} trials").first.wait_for()
            page.wait_for_function(_IS_SETTLED, arg=_FIRST_PAGE)
            if count == 1 or count % 10 == 0:
                megabytes = server.memory_info().rss / 1e6
                print(f"After refresh {count}: {megabytes:.0f} MB", flush=True)


def _launch_again(root: OpenRoot, planned_trials: int) -> None:
    """Change the record as another `goodhart run` would, which leaves the study unfinished."""
    launches = [*root.info.launches, Launch(uuid.uuid4().hex[:8], now(), __version__)]
    root.configure(root.info.replace(launches=launches, planned_trials=planned_trials))


def report(study: Path) -> None:
    """Print the cost of the report, without figures and with them."""
    for format in ("json", "html"):
        cost = goodhart("report", study, "--format", format)
        print(f"report --format {format}: {cost}", flush=True)


_MANY_METHODS = Size(trials=288, questions=10_000, methods=24)
_READERS = {
    "report": (report, Size(trials=200, questions=220_000)),
    "dashboard": (first_chart, Size(trials=1000, questions=10_000)),
    "pages": (every_page, _MANY_METHODS),
    "memory": (memory, _MANY_METHODS),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("readers", nargs="+", choices=_READERS)
    names = parser.parse_args().readers

    studies: dict[Size, Path] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            read, size = _READERS[name]
            if size not in studies:
                folder = Path(tempfile.mkdtemp(dir=scratch))
                studies[size] = made_up_study(folder, *size)
            read(studies[size])


if __name__ == "__main__":
    main()
