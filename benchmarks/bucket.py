"""Measure what a bucket costs, against a real S3 server whose every reply is held up by 30 ms.

python -m benchmarks.bucket study    A study of real questions, in a folder and in a bucket.
python -m benchmarks.bucket demo     The same for the demo, whose epochs take under a second.
python -m benchmarks.bucket opening  Opening a finished study of 40,000 epochs in each.
python -m benchmarks.bucket outage   A study during which the server is away for a minute.

The server is that of the tests. It needs root, and SeaweedFS's `weed` on the path.
`study` reads the sample of VQA v2 under GOODHART_REAL_DATA.
"""

import argparse
import json
import os
import tempfile
import threading
import time
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import MagicMock, patch

from rich.console import Console

import goodhart
from benchmarks import measuring
from goodhart.driver import drive
from goodhart.functions.request import make_request
from goodhart.planning.wish import read_wish
from study.execution.trial import Trial
from study.places.address import map_at, place_at
from study.record.store import store_at
from study.search.search import Search

if TYPE_CHECKING:
    from study.record.facts import ReportedEpoch

_DELAY = 0.03
_OUTAGE_SECONDS = 60
_FUNCTION = "benchmarks.bucket:train"


def train(trial: Trial) -> None:
    """Report epochs, and count in the trial's folder how many have been trained."""
    for epoch in range(trial.last_epoch + 1, trial.params["epochs"] + 1):
        time.sleep(0.5)
        count = trial.folder / "count"
        trained = int(count.read_text()) + 1 if count.exists() else 1
        count.write_text(str(trained))
        trial.report(epoch, scores={"val": epoch, "ood_test": epoch}, trained=trained)


def demo(server: Any, scratch: Path) -> None:
    _in_both_places(scratch, {"scenes": True}, "demo")


def study(server: Any, scratch: Path) -> None:
    sample = Path(os.environ["GOODHART_REAL_DATA"], "vqa-v2-sample")
    files = {
        "questions": sample / "questions.zip",
        "annotations": sample / "annotations.zip",
        "objects": sample / "instances.zip",
    }
    _in_both_places(scratch, files, "teney-2020-small", "--set", "seeds=0")


def _in_both_places(scratch: Path, data: dict[str, Any], *run: str) -> None:
    """Time `goodhart run` in a folder and in a bucket, each with its own copy of the data set."""
    seconds: list[float] = []
    for home in (str(scratch), "s3://shared"):
        goodhart.prepare(f"{home}/data", **data)
        # Each starts with an empty cache, and with a new store of MLflow.
        os.environ["GOODHART_CACHE"] = str(scratch / f"cache-{len(seconds)}")
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow-{len(seconds)}.db"
        cost = measuring.goodhart("run", *run, "--data", f"{home}/data", "--out", f"{home}/study")
        seconds.append(cost.seconds)
    epochs = goodhart.load(scratch / "study").trials
    print(f"{epochs['trial'].nunique()} trials, {len(epochs)} epochs")
    print(
        f"Folder {seconds[0]:.1f} s, bucket {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.2f} times"
    )


def opening(server: Any, scratch: Path) -> None:
    folder = scratch / "study"
    _make_up(folder, trials=2000, epochs=20)
    store = store_at(place_at("s3://shared/study"))
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    list(map_at(store.path, lambda name: store.put(name, (folder / name).read_bytes()), names))

    goodhart.load(folder)  # This pays for the imports.
    for place in (folder, store.path):
        started = time.perf_counter()
        table = goodhart.load(place).trials
        seconds = time.perf_counter() - started
        print(f"{place}: {table['ood_test_all'].count():,} scored epochs in {seconds:.1f} s")


def outage(server: Any, scratch: Path) -> None:
    out = "s3://shared/study"
    settings = {"name": "outage", "train": _FUNCTION, "seeds": [0, 1]}
    file = scratch / "study.yaml"
    file.write_text(json.dumps(settings | {"methods": {"erm": {"epochs": 20}}}))

    def go_away() -> None:
        while not any("-reported." in name for name in server.names("shared", "study")):
            time.sleep(0.5)
        server.relay.close()
        time.sleep(_OUTAGE_SECONDS)
        server.relay.open()

    threading.Thread(target=go_away, daemon=True).start()
    cost = measuring.goodhart("run", file, "--out", out)
    table = goodhart.load(out).trials
    trained = table.groupby("trial")["logged/trained"].max().sum()
    print(f"In {cost.seconds:.0f} s, {trained:.0f} epochs were trained, and {len(table)} are kept.")
    print(f"The record is intact: {goodhart.verify(out).is_intact}")


def _make_up(folder: Path, trials: int, epochs: int) -> None:
    """Let the real driver store a study whose trials only report."""

    def report_all(search: Search, _: object) -> None:
        for name in iter(search.next_trial, None):

            def send(reported: "list[ReportedEpoch]", name: str = name) -> None:
                search.report(name, reported)

            trial = Trial(search.assignment(name), send)
            for epoch in range(1, epochs + 1):
                trial.report(epoch, scores={"val": trial.params["x"] + epoch, "ood_test": epoch})
            search.end(name, None)

    entry = {"trials": trials - 1, "space": {"x": {"low": 0, "high": 1}}}
    settings = {"name": "large", "train": _FUNCTION, "sampler": "random", "methods": {"erm": entry}}
    console = Console(quiet=True)
    request = make_request(read_wish(settings, out=folder), None, console)
    with patch("goodhart.driver.Mirroring"), patch("os.fsync"):
        drive(request, None, MagicMock(run=report_all), console)


def main() -> None:
    parts = {part.__name__: part for part in (study, demo, opening, outage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]

    object_store = import_module("tests.object_store").object_store  # The tests have no types.
    with object_store() as server, tempfile.TemporaryDirectory() as scratch:
        server.relay.delay = _DELAY
        os.environ |= server.keys_of("driver")
        os.environ["GOODHART_CACHE"] = f"{scratch}/cache"
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        part(server, Path(scratch))


if __name__ == "__main__":
    main()
