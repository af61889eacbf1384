"""How fast a large study is reported and shown.

python -m benchmarks.reading report      200 trials × 20 epochs × 220,000 test questions
python -m benchmarks.reading dashboard   1,000 trials × 20 epochs, in Chromium
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.made_up import made_up_study
from benchmarks.measuring import goodhart
from vqa_data.accuracy import USUAL_TYPES


def time_dashboard(study: Path) -> None:
    from playwright.sync_api import sync_playwright

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        [sys.executable, "-m", "study", "dashboard", str(study), f"--port={port}"], stdout=subprocess.DEVNULL
    )
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            time.sleep(10)  # As long as it takes someone to follow the link.
            for visit in ("first visit", "second visit"):
                page, started = browser.new_page(), time.perf_counter()
                page.goto(f"http://127.0.0.1:{port}")
                page.wait_for_function(_DRAWN, arg="ood_test, all")
                print(f"First chart, {visit}: {time.perf_counter() - started:.2f} s")
            waits = []
            for kind in reversed(USUAL_TYPES):
                page.wait_for_selector("[data-test-script-state=notRunning]")
                page.get_by_role("combobox", name="Questions").click()
                page.get_by_role("option", name=kind).hover()
                started = time.perf_counter()
                page.mouse.down()
                page.mouse.up()
                page.wait_for_function(_DRAWN, arg=f"ood_test, {kind}")
                waits.append(time.perf_counter() - started)
            print(f"A filter: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")
    finally:
        server.terminate()


_DRAWN = "title => document.querySelector('[data-testid=stVegaLiteChart]')?.textContent.includes(title)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reader", choices=["report", "dashboard"])
    with tempfile.TemporaryDirectory() as scratch:
        if parser.parse_args().reader == "dashboard":
            time_dashboard(made_up_study(Path(scratch), trials=1000, questions=10_000))
            return
        study = made_up_study(Path(scratch), trials=200, questions=220_000)
        for kind in ("json", "html"):
            print(f"report --format {kind}: {goodhart('report', study, '--format', kind)}", flush=True)


if __name__ == "__main__":
    main()
