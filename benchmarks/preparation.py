"""This benchmark measures the time and memory of `goodhart prepare`, and the time of scoring.

It prepares questions at VQA's size, and features at two sizes. Run it with:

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

QUESTIONS = 660_000
IMAGES = 120_000
ROWS = 500


def write_questions(folder: Path, count: int, images: int) -> list[str]:
    """Write questions with ten answers each in VQA's layout. Return the options that name them."""
    rng = np.random.default_rng(0)
    majorities = rng.zipf(1.2, count) % ANSWERS
    stray_answers = rng.zipf(1.1, (count, 3)) % 150_000
    questions = [
        {"question_id": row, "image_id": row % images, "question": text}
        for row, text in enumerate(wordings(count, rng))
    ]
    questions_path = folder / "questions.json"
    questions_path.write_text(json.dumps({"questions": questions}))

    # The annotations are written one at a time, since together they would take gigabytes.
    annotations_path = folder / "annotations.json"
    with annotations_path.open("w") as file:
        file.write('{"annotations": [')
        for row in range(count):
            answer_numbers = [majorities[row]] * 7 + list(stray_answers[row])
            votes = [f"answer {number}" for number in answer_numbers]
            record = {
                "question_id": row,
                "image_id": row % images,
                "answer_type": ("yes/no", "number", "other")[majorities[row] % 3],
                "multiple_choice_answer": votes[0],
                "answers": [
                    {"answer": vote, "answer_confidence": "yes", "answer_id": answer_id}
                    for answer_id, vote in enumerate(votes)
                ],
            }
            if row > 0:
                file.write(",")
            file.write(json.dumps(record))
        file.write("]}")
    return [f"--questions={questions_path}", f"--annotations={annotations_path}"]


def write_features(path: Path, rows: int, regions: int, width: int) -> str:
    """Write a TSV file with the same features for every image. Return the option that names it."""
    boxes = _random_base64(regions, 4)
    features = _random_base64(regions, width)
    with path.open("wb") as file:
        for image in range(rows):
            file.write(b"%d\t640\t480\t%d\t%s\t%s\n" % (image, regions, boxes, features))
    return f"--features={path}"


def _random_base64(rows: int, columns: int) -> bytes:
    values = np.random.default_rng(0).random((rows, columns), np.float32)
    return base64.b64encode(values.tobytes())


def seconds_to_score(data: DataSet, folder: Path, files: int = 5) -> list[float]:
    """Return the processor time to score each of several files that answer all of `ood_test`.

    They share one key, as in `goodhart import`.
    """
    key = AnswerKey.of_split(data, "ood_test", SealedAnswers(data).labels["ood_test"])
    rng = np.random.default_rng(0)
    path = folder / "predictions.json"
    seconds = []
    for _ in range(files):
        answer_numbers = rng.zipf(1.2, len(key.ids)) % ANSWERS
        records = [
            {"question_id": int(question_id), "answer": f"answer {number}"}
            for question_id, number in zip(key.ids, answer_numbers, strict=True)
        ]
        path.write_text(json.dumps(records))
        start = time.process_time()
        score_files([path], {"ood_test": key})
        seconds.append(time.process_time() - start)
    return seconds


def measure_questions(folder: Path) -> None:
    """Print the cost of preparing and scoring as many questions as VQA has, with tiny features."""
    question_options = write_questions(folder, QUESTIONS, IMAGES)
    feature_option = write_features(folder / "tiny.tsv", IMAGES, regions=1, width=4)
    cost = goodhart("prepare", folder / "all", *question_options, feature_option, "--shift=1")
    print(f"{QUESTIONS:,} questions: {cost}", flush=True)

    data = DataSet(folder / "all")
    first, *later = seconds_to_score(data, folder)
    print(
        f"{data.manifest.sizes['ood_test']:,} predictions: {first:.1f} s for the first file, "
        f"then {np.median(later):.2f} s each",
        flush=True,
    )


def measure_features(folder: Path) -> None:
    """Print the cost of converting features of the papers' shape, with few questions."""
    question_options = write_questions(folder, count=200, images=50)
    path = folder / "features.tsv"
    for rows in (ROWS, 10 * ROWS):
        feature_option = write_features(path, rows, REGIONS, FEATURES)
        out = folder / str(rows)
        cost = goodhart("prepare", out, *question_options, feature_option, "--shift=0")
        megabytes = path.stat().st_size / 1e6
        print(
            f"{rows:,} rows of features: {cost}; "
            f"{megabytes / cost.seconds:.0f} MB/s, start-up included",
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        measure_questions(Path(scratch))
        measure_features(Path(scratch))


if __name__ == "__main__":
    main()
