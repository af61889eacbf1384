"""Measure how fast runs are imported.

python -m benchmarks.importing scores [--against FOLDER]
    400,000 checkpoints. FOLDER is another copy of this project, such as an earlier release.
python -m benchmarks.importing answers
    200 files of VQA answers to 220,000 test and 16,000 in-domain questions.
python -m benchmarks.importing labels
    The same files as any task's predictions, with a file of labels.

The files' import is set against the time that Python's `json` takes only to parse them.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.measuring import goodhart
from vqa_data.dataset import DataSet

_CHECKPOINTS = 400_000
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


def time_scores(folder: Path, other_copy: Path | None) -> None:
    """Print the cost of importing a table of scores."""
    rng = np.random.default_rng(0)
    runs = _checkpoints(_CHECKPOINTS)
    runs["val_all"] = rng.uniform(30, 60, _CHECKPOINTS)
    runs["ood_test_all"] = rng.uniform(30, 60, _CHECKPOINTS)
    runs.to_csv(folder / "runs.csv", index=False)
    ours = goodhart("import", folder / "out", "--runs", folder / "runs.csv")
    print(ours)
    if other_copy:
        theirs = goodhart(
            "import", folder / "other", "--runs", folder / "runs.csv", code=other_copy
        )
        print(f"{other_copy}: {theirs}. Ours takes {ours.seconds / theirs.seconds:.2f} of that.")


def time_predictions(folder: Path, files: int, with_labels: bool) -> None:
    """Print the cost of importing so many files of predictions."""
    rng = np.random.default_rng(0)
    data = _prepare_data(folder, rng)
    splits = ("val", "id_test", "ood_test")
    examples = pd.concat(data.questions(split)[["id"]].assign(split=split) for split in splits)
    question_ids = examples["id"].astype(int).tolist()

    def random_answers() -> list[str]:
        return [f"a{answer}" for answer in (rng.zipf(1.3, len(examples)) % _ANSWERS).tolist()]

    names = [f"{number}.json" for number in range(files)]
    for name in names:
        results = [
            {"question_id": question_id, "answer": answer}
            for question_id, answer in zip(question_ids, random_answers(), strict=True)
        ]
        (folder / name).write_bytes(msgspec.json.encode(results))
    _checkpoints(files).assign(predictions=names).to_csv(folder / "runs.csv", index=False)

    options = ["--data", data.path]
    if with_labels:
        examples = examples.rename(columns={"id": "question_id"}).assign(label=random_answers())
        examples.to_csv(folder / "labels.csv", index=False)
        options = ["--labels", folder / "labels.csv", "--column", "id=question_id"]
        options += ["--column", "prediction=answer"]
    cost = goodhart("import", folder / "out", "--runs", folder / "runs.csv", *options)

    started = time.perf_counter()
    for name in names:
        json.loads((folder / name).read_bytes())
    parsing = time.perf_counter() - started
    print(f"{cost}. That is {cost.seconds / parsing:.1f} times the {parsing:.1f} s of parsing.")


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
    parser.add_argument("route", choices=["scores", "answers", "labels"])
    parser.add_argument("--against", type=Path)
    parser.add_argument("--files", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.route == "scores":
            time_scores(Path(scratch), options.against)
        else:
            time_predictions(Path(scratch), options.files, options.route == "labels")


if __name__ == "__main__":
    main()
