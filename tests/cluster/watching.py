"""A study of the method in watched.py, and what its log says."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.commands import wait_for
from tests.studies import study_file


class Start(NamedTuple):
    pid: int
    node: str
    strength: float
    epoch: int


class WatchedStudy:
    """Its trial with strength 1 can be told what to do in the epoch `held_epoch`."""

    held_epoch = 2

    def __init__(self, folder, data, entry=None, out=None, **settings):
        self.folder = folder
        self.code = folder / "code"
        self.out = out or folder / "out"

        module = f"watched_{abs(hash(folder))}"  # Ray's workers outlive a test.
        usual_entry = {
            "method": f"{module}:Watched",
            "params": {"signals": str(folder), "in_epoch": self.held_epoch},
            "ladder": [1],
            "epochs": 2,
        }
        methods = {"watched": usual_entry | (entry or {})}
        self.file = study_file(self.code, data, methods=methods, **settings)
        shutil.copy(Path(__file__).with_name("watched.py"), self.code / f"{module}.py")
        self.command = "run", self.file, "--out", self.out

    def starts(self):
        log = self.folder / "started"
        lines = log.read_text().splitlines() if log.exists() else []
        return [
            Start(int(pid), node, float(strength), int(epoch))
            for pid, node, strength, epoch in map(str.split, lines)
        ]

    def held(self):
        """Return each start of the epoch that can be told what to do."""
        return [
            start
            for start in self.starts()
            if (start.strength, start.epoch) == (1, self.held_epoch)
        ]

    def tell(self, signal):
        (self.folder / signal).touch()

    def relent(self):
        for signal in ("wait", "raise", "nan"):
            (self.folder / signal).unlink(missing_ok=True)

    @contextmanager
    def once_it_waits(self, strike):
        """During the block, hold the trial until `strike` has been called with its start."""

        def wait_and_strike():
            try:
                strike(wait_for(self.held)[0])
            finally:
                self.relent()

        self.tell("wait")
        with ThreadPoolExecutor(1) as pool:
            striking = pool.submit(wait_and_strike)
            yield
            striking.result()
