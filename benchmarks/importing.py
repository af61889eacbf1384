"""How fast runs are imported.

python -m benchmarks.importing scores        4,000 checkpoints
python -m benchmarks.importing predictions   200 files of 220,000 test answers, and 16,000 in-domain ones
"""

import argparse
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from benchmarks.measuring import goodhart
from vqa_data.dataset import DataSet

_TESTED, _TRAINED, _ANSWERS = 220_000, 80_000, 3000


def _checkpoints(count: int) -> pd.DataFrame:
    rows = np.arange(count)
    trials = rows // 20
    return pd.DataFrame(
        {
            "method": trials % 5,
            "seed": trials // 5 % 2,
            "trial": trials,
            "epoch": rows % 20,
            "lr": trials,
        }
    )


def time_scores(folder: Path) -> None:
    scores = {
        name: np.random.default_rng(len(name)).uniform(30, 60, 4000)
        for name in ("val_all", "ood_test_all")
    }
    _checkpoints(4000).assign(**scores).to_csv(folder / "runs.csv", index=False)
    print(goodhart("import", folder / "out", "--runs", folder / "runs.csv"))


def time_predictions(folder: Path, files: int) -> None:
    rng = np.random.default_rng(0)
    votes = rng.zipf(1.3, (_TESTED + _TRAINED, 10)) % _ANSWERS
    records = [
        {
            "question_id": row,
            "question": f"Is it {row}?",
            "image_id": row // 3,
            "answers": [f"a{vote}" for vote in own],
        }
        for row, own in enumerate(votes.tolist())
    ]
    for name, part in (("test", records[:_TESTED]), ("train", records[_TESTED:])):
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(part))
    goodhart(
        "prepare",
        folder / "data",
        "--questions",
        folder / "train.json",
        "--test-questions",
        folder / "test.json",
    )
    data = DataSet(folder / "data")
    ids = [
        int(key) for split in ("val", "id_test", "ood_test") for key in data.questions(split)["id"]
    ]
    for number in range(files):
        answers = (rng.zipf(1.3, len(ids)) % _ANSWERS).tolist()
        results = [
            {"question_id": key, "answer": f"a{answer}"}
            for key, answer in zip(ids, answers, strict=True)
        ]
        (folder / f"{number}.json").write_bytes(msgspec.json.encode(results))
    table = _checkpoints(files).assign(predictions=[f"{number}.json" for number in range(files)])
    table.to_csv(folder / "runs.csv", index=False)
    print(
        goodhart("import", folder / "out", "--runs", folder / "runs.csv", "--data", folder / "data")
    )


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
