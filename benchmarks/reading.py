"""How fast a large study is reported and shown.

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
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import psutil

from benchmarks.made_up import made_up_study
from benchmarks.measuring import goodhart
from study.store.folder import StudyFolder
from vqa_data.accuracy import USUAL_TYPES

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync"]
_DRAWN = (
    "title => document.querySelector('[data-testid=stVegaLiteChart]')?.textContent.includes(title)"
)
_SETTLED = """title => document.querySelector('h2')?.textContent === title
    && document.querySelector('[data-test-script-state=notRunning]')
    && [...document.querySelectorAll('[data-testid=stVegaLiteChart]')].every(own => own.querySelector('.marks'))"""
_PAGES = (
    "Selection",
    "Is the gain real?",
    "Paper's layout",
    "Search",
    "Compare",
    "Studies",
    "Pareto fronts",
)
_REFRESHES = 100


@contextmanager
def dashboard(study: Path) -> Iterator[tuple[Any, psutil.Process]]:
    """A browser's page and the server, as soon as that listens."""
    from playwright.sync_api import sync_playwright

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(
            base_url=f"http://127.0.0.1:{port}", viewport={"width": 1366, "height": 768}
        )
        page.set_default_timeout(120_000)
        command, started = (
            [sys.executable, "-m", "study", "dashboard", str(study), f"--port={port}"],
            time.perf_counter(),
        )
        server = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            while server.poll() is None and not _listens(port):
                time.sleep(0.02)
            print(f"The server listens after {time.perf_counter() - started:.2f} s")
            yield page, server
        finally:
            server.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def timed(name: str, server: psutil.Process) -> Iterator[None]:
    started, used = time.perf_counter(), sum(server.cpu_times()[:2])
    yield
    seconds, used = time.perf_counter() - started, sum(server.cpu_times()[:2]) - used
    print(f"{name}: {seconds:.2f} s, with {used:.2f} s of the server's CPU", flush=True)


def first_chart(study: Path) -> None:
    with dashboard(study) as (page, server):
        for visit in ("an immediate first visit", "a second visit"):
            with timed(f"First chart, on {visit}", server):
                page.goto("/", wait_until="commit")
                page.wait_for_function(_DRAWN, arg="ood_test, all")
            with timed("The verdict and the rest of the page", server):
                page.wait_for_function(_SETTLED, arg="Pareto fronts")
        waits = []
        for kind in reversed(USUAL_TYPES):
            page.wait_for_function(_SETTLED, arg="Pareto fronts")
            page.get_by_role("combobox", name="Questions").click()
            page.get_by_role("option", name=kind).hover()
            started = time.perf_counter()
            page.mouse.down()
            page.mouse.up()
            page.wait_for_function(_DRAWN, arg=f"ood_test, {kind}")
            waits.append(time.perf_counter() - started)
        print(f"A filter: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")


def every_page(study: Path) -> None:
    folder = StudyFolder(study)
    with dashboard(study) as (page, server):
        page.goto("/")
        page.wait_for_function(_SETTLED, arg="Pareto fronts")
        for title in _PAGES:
            folder.write_progress(
                folder.progress()
            )  # So that no page profits from an earlier one's work.
            with timed(title, server):
                page.get_by_role("link", name=title).click()
                page.wait_for_function(_SETTLED, arg=title)


def memory(study: Path) -> None:
    folder = StudyFolder(study)
    with dashboard(study) as (page, server), folder.locked():
        page.goto("/")
        page.wait_for_function(_SETTLED, arg="Pareto fronts")
        for count in range(1, _REFRESHES + 1):
            folder.write_progress(
                msgspec.structs.replace(folder.progress(), finished=False, planned=1000 + count)
            )
            page.keyboard.press(
                "r"
            )  # The rerun that the page would start by itself within five seconds.
            page.get_by_text(f"of {1000 + count} trials").first.wait_for()
            page.wait_for_function(_SETTLED, arg="Pareto fronts")
            if count == 1 or count % 10 == 0:
                print(f"After refresh {count}: {server.memory_info().rss / 1e6:.0f} MB", flush=True)


def report(study: Path) -> None:
    for kind in ("json", "html"):
        print(f"report --format {kind}: {goodhart('report', study, '--format', kind)}", flush=True)


_MANY_METHODS = {"trials": 288, "questions": 10_000, "methods": 24}
_READERS = {
    "report": (report, {"trials": 200, "questions": 220_000}),
    "dashboard": (first_chart, {"trials": 1000, "questions": 10_000}),
    "pages": (every_page, _MANY_METHODS),
    "memory": (memory, _MANY_METHODS),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("readers", nargs="+", choices=_READERS)
    with tempfile.TemporaryDirectory() as scratch:
        studies: dict[str, Path] = {}
        for read, size in map(_READERS.__getitem__, parser.parse_args().readers):
            if str(size) not in studies:
                studies[str(size)] = made_up_study(Path(tempfile.mkdtemp(dir=scratch)), **size)
            read(studies[str(size)])


if __name__ == "__main__":
    main()
