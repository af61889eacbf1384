"""Time and memory of `goodhart prepare`: questions at VQA's size, and features at two sizes.

python -m benchmarks.preparation
"""

import base64
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import goodhart
from benchmarks.synthetic import ANSWERS, FEATURES, REGIONS, wordings

QUESTIONS, IMAGES, ROWS = 660_000, 120_000, 500


def write_questions(folder: Path, count: int, images: int) -> list[str]:
    """In VQA's layout, with ten answers each. Returns the options that name the files."""
    rng = np.random.default_rng(0)
    majorities, strays = rng.zipf(1.2, count) % ANSWERS, rng.zipf(1.1, (count, 3)) % 150_000
    texts = wordings(count, rng)
    asked = [{"question_id": row, "image_id": row % images, "question": text} for row, text in enumerate(texts)]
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
                    {"answer": vote, "answer_confidence": "yes", "answer_id": n} for n, vote in enumerate(votes)
                ],
            }
            file.write(("," if row else '{"annotations": [') + json.dumps(record))
        file.write("]}")
    return [f"--{kind}={folder / kind}.json" for kind in ("questions", "annotations")]


def write_features(path: Path, rows: int, regions: int, width: int) -> str:
    boxes, features = (
        base64.b64encode(np.random.default_rng(0).random((regions, size), np.float32).tobytes()) for size in (4, width)
    )
    with path.open("wb") as file:
        for image in range(rows):
            file.write(b"%d\t640\t480\t%d\t%s\t%s\n" % (image, regions, boxes, features))
    return f"--features={path}"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        options = (*write_questions(folder, QUESTIONS, IMAGES), write_features(folder / "tiny.tsv", IMAGES, 1, 4))
        print(f"{QUESTIONS:,} questions: {goodhart('prepare', folder / 'all', *options, '--shift=1')}", flush=True)
        few = write_questions(folder, 200, 50)
        for rows in (ROWS, 10 * ROWS):
            features = write_features(folder / "features.tsv", rows, REGIONS, FEATURES)
            cost = goodhart("prepare", folder / str(rows), *few, features, "--shift=0")
            megabytes = (folder / "features.tsv").stat().st_size / 1e6
            print(
                f"{rows:,} rows of features: {cost}; {megabytes / cost.seconds:.0f} MB/s, start-up included", flush=True
            )


if __name__ == "__main__":
    main()
