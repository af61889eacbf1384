"""A user's folder, with a training function, a file of labels and a study file."""

import textwrap

import pandas as pd

from study.places.address import place_at
from study.record.stored import StoredStudy
from tests.commands import goodhart
from tests.samples import write_json
from tests.studies import trials

SIZE = 20
SPLITS = ("val", "id_test", "ood_test")
TEST_SET_RULES = ("oracle", "published_oracle")

# The example with the id i has the label i % 2, in every split.
HEADER = f"""\
import os, random
import numpy as np, pandas as pd
LABELS = np.arange({SIZE}) % 2
def right(count):
    return np.where(np.arange({SIZE}) < count, LABELS, 1 - LABELS)
def each(val, test=10):
    return dict(val=val, id_test=right(10), ood_test=right(test))
def train(trial):
"""
FIRST_LINE = HEADER.count("\n") + 1  # Of a function's body.

# How many it gets right is a matter of chance, which depends on the trial alone.
NOISY = """
    rng = random.Random(repr((trial.method, trial.seed, sorted(trial.params.items()))))
    for epoch in range(1, 5):
        trial.report(epoch, predictions=each(right(rng.randint(0, 20)), rng.randint(0, 20)))
"""


class OwnStudy:
    def __init__(self, folder, out=None):
        self.folder = folder
        self.module = f"mine_{abs(hash(folder))}"  # Ray's workers outlive a test.
        self.source = folder / f"{self.module}.py"
        self.file = folder / "study.yaml"
        self.out = out or folder / "studies/out"
        self.labels = folder / "labels.csv"
        folder.mkdir(exist_ok=True)
        rows = [(split, number, number % 2) for split in SPLITS for number in range(SIZE)]
        pd.DataFrame(rows, columns=["split", "id", "label"]).to_csv(self.labels, index=False)
        self.settings()

    def function(self, body):
        self.source.write_text(HEADER + textwrap.indent(textwrap.dedent(body).strip("\n"), "    "))

    def settings(self, **settings):
        usual = {
            "name": "mine",
            "train": f"{self.module}:train",
            "labels": "labels.csv",
            "methods": {"erm": {}},
        }
        given = {key: value for key, value in (usual | settings).items() if value is not None}
        write_json(self.file, given)

    def relabel(self, change):
        table = pd.read_csv(self.labels)
        change(table).to_csv(self.labels, index=False)

    def run(self, *arguments, code=0):
        return goodhart("run", self.file, "--out", self.out, *arguments, code=code)

    def failure(self):
        """Run a study of one trial, and return why that fails."""
        self.run(code=1)
        (run,) = StoredStudy.open(place_at(self.out)).root.trials
        return run.error

    def column(self, name):
        return [row[name] for row in trials(self.out)]

    def blind_results(self):
        """Return the trials and the honest rules' picks, without their test scores."""
        picks = goodhart("report", self.out, "--format", "json").json["picks"]
        honest_picks = [pick for pick in picks if pick["rule"] not in TEST_SET_RULES]
        return [
            {key: value for key, value in row.items() if "_test_" not in key}
            for row in trials(self.out) + honest_picks
        ]
