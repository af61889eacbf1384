"""A study of the method in watched.py, and what its log says."""

import shutil
from pathlib import Path
from typing import NamedTuple

from tests.studies import study_file


class Start(NamedTuple):
    pid: int
    node: str
    strength: float
    epoch: int


class WatchedStudy:
    def __init__(self, folder, data, ladder=(1,), **settings):
        self.folder, self.code, self.out = folder, folder / "code", folder / "out"
        # Ray's workers outlive a test, so each has a module of its own.
        module = f"watched_{abs(hash(folder))}"
        entry = {
            "method": f"{module}:Watched",
            "params": {"signals": str(folder)},
            "ladder": ladder,
            "epochs": 2,
        }
        self.file = study_file(self.code, data, methods={"watched": entry}, **settings)
        shutil.copy(Path(__file__).with_name("watched.py"), self.code / f"{module}.py")
        self.command = "run", self.file, "--out", self.out

    def starts(self):
        log = self.folder / "started"
        lines = [line.split() for line in log.read_text().splitlines()] if log.exists() else []
        return [
            Start(int(pid), node, float(strength), int(epoch))
            for pid, node, strength, epoch in lines
        ]

    def held(self):
        """Each start of the epoch that can be told to wait."""
        return [start for start in self.starts() if (start.strength, start.epoch) == (1, 2)]

    def tell(self, signal):
        (self.folder / signal).touch()

    def relent(self):
        (self.folder / "wait").unlink(missing_ok=True)
