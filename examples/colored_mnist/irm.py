"""Invariant risk minimisation (IRM; Arjovsky et al., 2019) against plain training (ERM).

    python irm.py mnist.npz     # Writes inputs.npz and labels.csv.
    goodhart run study.yaml

A digit's label is whether it is under 5, and is wrong a quarter of the time. In training, its
colour predicts the label better than its shape does. On the test set the colours are reversed.
"""

import sys

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional as F

import goodhart

HELD_OUT = ("val", "id_test", "ood_test")


def prepare(mnist: str) -> None:
    """Colour the digits. The held-out labels go into a file that `train` never opens."""
    with np.load(mnist) as arrays:
        digits, classes = arrays["x_train"][:, ::2, ::2], arrays["y_train"]
    rng = np.random.default_rng(0)
    count = len(digits)
    is_test = np.arange(count) >= count * 5 // 6
    environments = rng.permutation(count) % 2  # MNIST's own order alternates two sets of writers.

    labels = (classes < 5) ^ (rng.random(count) < 0.25)
    colours = labels ^ (rng.random(count) < np.where(is_test, 0.9, 0.2 - 0.1 * environments))
    pictures = np.stack([digits * ~colours[:, None, None], digits * colours[:, None, None]], axis=1)
    pixels = pictures.reshape(count, -1)

    splits = rng.choice(["train", "val", "id_test"], count, p=[0.9, 0.05, 0.05])
    splits = np.where(is_test, "ood_test", splits)
    inputs = {split: pixels[splits == split] for split in HELD_OUT}
    for environment in (0, 1):
        rows = (splits == "train") & (environments == environment)
        inputs[f"x{environment}"], inputs[f"y{environment}"] = pixels[rows], labels[rows]
    np.savez_compressed("inputs.npz", allow_pickle=False, **inputs)

    table = pd.DataFrame({"split": splits, "id": range(count), "label": labels.astype(int)})
    table[splits != "train"].to_csv("labels.csv", index=False)


def train(trial: goodhart.Trial) -> None:
    params = trial.params
    torch.set_num_threads(1)
    torch.manual_seed(trial.seed)
    with np.load("inputs.npz") as arrays:
        data = {name: torch.tensor(arrays[name], dtype=torch.float32) for name in arrays}
    model = perceptron(data["x0"].shape[1], params["hidden"])
    optimizer = torch.optim.Adam(model.parameters(), params["lr"])

    strength = params.get("strength", 0)
    for step in range(params["steps"]):
        logits = [model(data[f"x{environment}"] / 255).squeeze(1) for environment in (0, 1)]
        pairs = list(zip(logits, [data["y0"], data["y1"]], strict=True))
        risk = sum(F.binary_cross_entropy_with_logits(*pair) for pair in pairs) / 2
        penalty = sum(squared_slope(*pair) for pair in pairs) / 2
        norm = sum(weights.square().sum() for weights in model.parameters())
        weight = strength if step >= params.get("anneal", 0) else min(strength, 1)
        loss = (risk + params["l2"] * norm + weight * penalty) / max(weight, 1)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()

        if (step + 1) % params["report_every"] == 0:
            with torch.no_grad():
                predictions = {split: model(data[split] / 255) > 0 for split in HELD_OUT}
            trial.report(step + 1, predictions=predictions, loss=risk, penalty=penalty)


def perceptron(inputs: int, hidden: int) -> nn.Module:
    layers = [nn.Linear(inputs, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 1)]
    for layer in layers:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])


def squared_slope(logits: Tensor, labels: Tensor) -> Tensor:
    """Return IRM's penalty: the square of the risk's derivative by a factor on the logits, at 1."""
    return ((logits.sigmoid() - labels) * logits).mean().square()


if __name__ == "__main__":
    prepare(sys.argv[1])
