"""Measure what grouped batches and the shared dropout mask cost the small model on val.

python -m benchmarks.shortcuts DATA [--seeds 5]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy import stats

from benchmarks.on_val import best_epoch
from trainables.data.training_data import TrainingData
from trainables.settings import MODELS
from vqa_data.dataset import DataSet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a prepared data set")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    data = TrainingData(DataSet(options.data))

    runs = {}
    for used in (True, False):
        changes = {"grouped_batches": used, "shared_dropout": used}
        model = MODELS["small"].model_copy(update=changes)
        runs[used] = [best_epoch("butd", model, data, seed).scores for seed in range(options.seeds)]

    for answer_type in runs[True][0]:
        with_them = [scores[answer_type] for scores in runs[True]]
        without = [scores[answer_type] for scores in runs[False]]
        low, high = stats.ttest_ind(with_them, without, equal_var=False).confidence_interval()
        print(
            f"{answer_type:8} with {np.mean(with_them):.2f}, without {np.mean(without):.2f}, "
            f"difference {(low + high) / 2:+.2f} [{low:+.2f}, {high:+.2f}]"
        )


if __name__ == "__main__":
    main()
