"""Measure how fast runs are imported.

python -m benchmarks.importing scores        4,000 checkpoints
python -m benchmarks.importing predictions   200 files of 220,000 test and 16,000 in-domain answers
"""

import argparse
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.measuring import goodhart
from vqa_data.dataset import DataSet

_CHECKPOINTS = 4000
_TEST_QUESTIONS = 220_000
_TRAIN_QUESTIONS = 80_000
_ANSWERS = 3000


def _checkpoints(count: int) -> pd.DataFrame:
    """Return a table of runs with five methods, two seeds and 20 epochs a trial."""
    rows = np.arange(count)
    trials = rows // 20
    columns = {
        "method": trials % 5,
        "seed": trials // 5 % 2,
        "trial": trials,
        "epoch": rows % 20,
        "lr": trials,
    }
    return pd.DataFrame(columns)


def time_scores(folder: Path) -> None:
    """Print the cost of importing a table of scores."""
    rng = np.random.default_rng(0)
    runs = _checkpoints(_CHECKPOINTS)
    runs["val_all"] = rng.uniform(30, 60, _CHECKPOINTS)
    runs["ood_test_all"] = rng.uniform(30, 60, _CHECKPOINTS)
    runs.to_csv(folder / "runs.csv", index=False)
    print(goodhart("import", folder / "out", "--runs", folder / "runs.csv"))


def time_predictions(folder: Path, files: int) -> None:
    """Print the cost of importing so many files of predictions."""
    rng = np.random.default_rng(0)
    data = _prepare_data(folder, rng)
    question_ids = []
    for split in ("val", "id_test", "ood_test"):
        question_ids += data.questions(split)["id"].astype(int).tolist()

    names = [f"{number}.json" for number in range(files)]
    for name in names:
        answers = rng.zipf(1.3, len(question_ids)) % _ANSWERS
        results = [
            {"question_id": question_id, "answer": f"a{answer}"}
            for question_id, answer in zip(question_ids, answers.tolist(), strict=True)
        ]
        (folder / name).write_bytes(msgspec.json.encode(results))

    runs = _checkpoints(files).assign(predictions=names)
    runs.to_csv(folder / "runs.csv", index=False)
    print(goodhart("import", folder / "out", "--runs", folder / "runs.csv", "--data", data.path))


def _prepare_data(folder: Path, rng: np.random.Generator) -> DataSet:
    """Prepare a data set for scoring only, with ten answers to each question."""
    all_votes = rng.zipf(1.3, (_TEST_QUESTIONS + _TRAIN_QUESTIONS, 10)) % _ANSWERS
    records = [
        {
            "question_id": row,
            "question": f"Is it {row}?",
            "image_id": row // 3,
            "answers": [f"a{vote}" for vote in votes],
        }
        for row, votes in enumerate(all_votes.tolist())
    ]
    test = folder / "test.json"
    train = folder / "train.json"
    test.write_bytes(msgspec.json.encode(records[:_TEST_QUESTIONS]))
    train.write_bytes(msgspec.json.encode(records[_TEST_QUESTIONS:]))
    goodhart("prepare", folder / "data", "--questions", train, "--test-questions", test)
    return DataSet(folder / "data")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("route", choices=["scores", "predictions"])
    parser.add_argument("--files", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.route == "scores":
            time_scores(Path(scratch))
        else:
            time_predictions(Path(scratch), options.files)


if __name__ == "__main__":
    main()
