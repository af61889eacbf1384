"""Check that each method learns: train it with its defaults, and set its val score against BUTD's.

python -m benchmarks.learning DATA [METHOD ...] [--params '{"unmasked": 0}']

A method with a strength is trained at its published one alone, so its zero rung cannot stand in
for it. The comparison is on other questions, which a prior cannot answer.
"""

import argparse
import json
from pathlib import Path

import torch

from benchmarks.on_val import best_epoch
from search_spaces.catalog import builtin_methods
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import MODELS
from vqa_data.dataset import DataSet


def main() -> None:
    trained = [
        name for name, space in builtin_methods().items() if load_method(space.method).trains
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a prepared data set with cues")
    parser.add_argument("methods", nargs="*", default=trained, help="built in, or module:Class")
    parser.add_argument("--params", type=json.loads, default={})
    options = parser.parse_args()
    torch.set_num_threads(1)
    data = TrainingData(DataSet(options.data))
    model = MODELS["small"]

    plain = best_epoch("butd", model, data)
    print("| Method | Best epoch | `val` | `val`, other questions | Share of BUTD's |")
    for name in options.methods:
        best = plain
        if name != "butd":
            best = best_epoch(name, model, data, params=options.params, pretrained=plain.weights)
        other = best.scores["other"]
        share = other / plain.scores["other"]
        cells = [
            f"`{name}`",
            best.epoch,
            f"{best.scores['all']:.1f}",
            f"{other:.1f}",
            f"{share:.0%}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
