"""A user's method that logs its epochs, and waits or fails where a file beside the study says so."""

import os
import time
from pathlib import Path

from trainables.methods import Method


class Faulty(Method):
    class Params(Method.Params):
        strength: float = 1.0
        signals: str

    def start_epoch(self):
        with Path(self.params.signals, "started").open("a") as log:
            print(os.getpid(), self.params.strength, self.epoch, file=log)
        while self.told("wait"):
            time.sleep(0.05)
        if self.told("raise"):
            raise RuntimeError("told to")

    def loss(self, model, batch):
        return super().loss(model, batch) * (float("nan") if self.told("nan") else 1 + self.params.strength)

    def told(self, signal):
        return (self.params.strength, self.epoch) == (1, 3) and Path(self.params.signals, signal).exists()
