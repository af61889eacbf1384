"""Time and memory of `goodhart prepare` and of scoring: questions at VQA's size, and features at two sizes.

python -m benchmarks.preparation
"""

import base64
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import goodhart
from benchmarks.synthetic import ANSWERS, FEATURES, REGIONS, wordings
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import DataSet
from vqa_data.scoring import score_files
from vqa_data.sealed import SealedAnswers

QUESTIONS, IMAGES, ROWS = 660_000, 120_000, 500


def write_questions(folder: Path, count: int, images: int) -> list[str]:
    """In VQA's layout, with ten answers each. Returns the options that name the files."""
    rng = np.random.default_rng(0)
    majorities, strays = rng.zipf(1.2, count) % ANSWERS, rng.zipf(1.1, (count, 3)) % 150_000
    texts = wordings(count, rng)
    asked = [
        {"question_id": row, "image_id": row % images, "question": text}
        for row, text in enumerate(texts)
    ]
    (folder / "questions.json").write_text(json.dumps({"questions": asked}))
    with (folder / "annotations.json").open("w") as file:
        for row in range(count):
            votes = [f"answer {vote}" for vote in [majorities[row]] * 7 + list(strays[row])]
            record = {
                "question_id": row,
                "image_id": row % images,
                "answer_type": ("yes/no", "number", "other")[majorities[row] % 3],
                "multiple_choice_answer": votes[0],
                "answers": [
                    {"answer": vote, "answer_confidence": "yes", "answer_id": n}
                    for n, vote in enumerate(votes)
                ],
            }
            file.write(("," if row else '{"annotations": [') + json.dumps(record))
        file.write("]}")
    return [f"--{kind}={folder / kind}.json" for kind in ("questions", "annotations")]


def write_features(path: Path, rows: int, regions: int, width: int) -> str:
    boxes, features = (
        base64.b64encode(np.random.default_rng(0).random((regions, size), np.float32).tobytes())
        for size in (4, width)
    )
    with path.open("wb") as file:
        for image in range(rows):
            file.write(b"%d\t640\t480\t%d\t%s\t%s\n" % (image, regions, boxes, features))
    return f"--features={path}"


def seconds_to_score(data: DataSet, folder: Path, files: int = 5) -> list[float]:
    """Processor time for each of several files that answer all of ood_test, as `goodhart import` scores them."""
    key, rng, seconds = (
        AnswerKey.of_split(data, "ood_test", SealedAnswers(data).labels["ood_test"]),
        np.random.default_rng(0),
        [],
    )
    for _ in range(files):
        answers = rng.zipf(1.2, len(key.ids)) % ANSWERS
        records = [
            {"question_id": int(q), "answer": f"answer {a}"}
            for q, a in zip(key.ids, answers, strict=True)
        ]
        (folder / "predictions.json").write_text(json.dumps(records))
        start = time.process_time()
        score_files([folder / "predictions.json"], {"ood_test": key})
        seconds.append(time.process_time() - start)
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        options = (
            *write_questions(folder, QUESTIONS, IMAGES),
            write_features(folder / "tiny.tsv", IMAGES, 1, 4),
        )
        print(
            f"{QUESTIONS:,} questions: {goodhart('prepare', folder / 'all', *options, '--shift=1')}",
            flush=True,
        )
        data = DataSet(folder / "all")
        first, *later = seconds_to_score(data, folder)
        tested = data.manifest.sizes["ood_test"]
        print(
            f"{tested:,} predictions: {first:.1f} s for the first file, then {np.median(later):.2f} s each",
            flush=True,
        )
        few = write_questions(folder, 200, 50)
        for rows in (ROWS, 10 * ROWS):
            features = write_features(folder / "features.tsv", rows, REGIONS, FEATURES)
            cost = goodhart("prepare", folder / str(rows), *few, features, "--shift=0")
            megabytes = (folder / "features.tsv").stat().st_size / 1e6
            print(
                f"{rows:,} rows of features: {cost}; {megabytes / cost.seconds:.0f} MB/s, start-up included",
                flush=True,
            )


if __name__ == "__main__":
    main()
