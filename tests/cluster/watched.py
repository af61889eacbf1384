"""A user's method that logs where each epoch runs, and in one epoch does what it is told.

It is told by files that lie beside the log.
"""

import os
import sys
import time
from pathlib import Path

import ray

from trainables.methods import Method

if Path(__file__).with_name("uninstalled").exists():
    raise ImportError("its library is not installed here")


class Watched(Method):
    class Params(Method.Params):
        strength: float = 1.0
        signals: str
        in_epoch: int = 2

    def start_epoch(self):
        node = ray.get_runtime_context().get_node_id()
        with Path(self.params.signals, "started").open("a") as log:
            print(os.getpid(), node, self.params.strength, self.epoch, file=log)

        while self.told("wait"):
            time.sleep(0.05)
        if self.told("copy"):
            Path(self.params.signals, "copied").write_text(Path("reason.txt").read_text())
        if self.told("raise"):
            raise RuntimeError("told to")
        if self.told("exit"):
            sys.exit(Path("reason.txt").read_text())

    def loss(self, model, batch):
        factor = float("nan") if self.told("nan") else 1 + self.params.strength
        return factor * super().loss(model, batch)

    def told(self, signal):
        is_time = (self.params.strength, self.epoch) == (1, self.params.in_epoch)
        return is_time and Path(self.params.signals, signal).exists()
