"""A blind study around an ordinary training loop, on made-up data. It needs no download.

    python shortcut.py          # Writes labels.csv.
    goodhart run study.yaml

One input is a shortcut: it gives the label away in training, and says nothing on the test set. The
regularizer shrinks its weight. This is an illustration, and no evidence for any method.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import goodhart

SPLITS = {"train": 0.95, "val": 0.95, "id_test": 0.95, "ood_test": 0.5}  # How often it is right.
EXAMPLES = 2000


def examples(split: str) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    rng = np.random.default_rng(list(SPLITS).index(split))
    labels = rng.integers(2, size=EXAMPLES)
    shortcut = np.where(rng.random(EXAMPLES) < SPLITS[split], labels, 1 - labels)
    honest = labels[:, None] + rng.normal(0, 1.5, (EXAMPLES, 9))
    return np.column_stack([shortcut, honest]) - 0.5, labels


def train(trial: goodhart.Trial) -> None:
    inputs, labels = examples("train")
    held_out = {split: examples(split)[0] for split in SPLITS if split != "train"}
    rng = np.random.default_rng(trial.seed)
    weights = np.zeros(inputs.shape[1])
    for epoch in range(1, 6):
        for batch in rng.permutation(EXAMPLES).reshape(-1, 50):
            errors = 1 / (1 + np.exp(-inputs[batch] @ weights)) - labels[batch]
            weights -= trial.params["lr"] * errors @ inputs[batch] / len(batch)
            weights[0] /= 1 + trial.params.get("strength", 0)
        predictions = {split: own @ weights > 0 for split, own in held_out.items()}
        trial.report(epoch, predictions=predictions)


if __name__ == "__main__":
    tables = [
        pd.DataFrame({"split": split, "id": range(EXAMPLES), "label": examples(split)[1]})
        for split in SPLITS
        if split != "train"
    ]
    pd.concat(tables).to_csv("labels.csv", index=False)
