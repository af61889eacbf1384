"""These functions make up data of the papers' shape, for timing. Nothing can be learned from it."""

import json
import warnings
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import Recipe

REGIONS = 36
FEATURES = 2048
ANSWERS = 3129
WORDS = 15_000
_OPENINGS = [
    "how many",
    "is the",
    "what",
    "what color is the",
    "what is the",
    "is this",
    "is this a",
    "what is",
    "are the",
    "what kind of",
    "is there a",
    "what type of",
    "is it",
    "what are the",
    "where is the",
    "is there",
    "does the",
    "are these",
    "which",
    "is",
]
_LINKING_WORDS = ["the", "in", "on", "of", "a", "this", "to"]


def wordings(count: int, rng: np.random.Generator) -> list[str]:
    """Make up questions like VQA's, of about six words: a common opening, then words by Zipf."""
    lengths = 1 + rng.negative_binomial(4, 0.585, count)
    ranks = _draw_ranks(WORDS, lengths.sum(), offset=5, rng=rng)
    are_linking = rng.random(lengths.sum()) < 0.25
    openings = _draw_ranks(len(_OPENINGS), count, offset=3, rng=rng)

    words = (
        _LINKING_WORDS[rank % len(_LINKING_WORDS)] if is_linking else f"w{rank}"
        for rank, is_linking in zip(ranks, are_linking, strict=True)
    )
    questions = []
    for opening, length in zip(openings, lengths, strict=True):
        rest = " ".join(islice(words, length))
        questions.append(f"{_OPENINGS[opening]} {rest}?")
    return questions


def _draw_ranks(options: int, size: int, offset: int, rng: np.random.Generator) -> list[int]:
    """Draw ranks by Zipf's law. A larger offset makes the first ranks less dominant."""
    odds = 1 / (np.arange(options) + offset)
    return list(rng.choice(options, size, p=odds / odds.sum()))


def paper_sized(
    folder: Path, images: int, questions: int, tested: int = 100, cued: bool = True
) -> DataSet:
    """Prepare a data set with 36 × 2048 features an image, and 3,129 answers.

    The last `tested` questions are its test set. If `cued` is set, every question has a cue.
    """
    rng = np.random.default_rng(0)
    _write_features(folder, images, rng)

    rows = [
        {
            "qid": number,
            "question": text,
            "image": number % images,
            "answer": f"answer{number % ANSWERS}",
        }
        for number, text in enumerate(wordings(questions, rng))
    ]
    (folder / "train.json").write_text(json.dumps(rows[:-tested]))
    (folder / "test.json").write_text(json.dumps(rows[-tested:]))

    cue_files = {}
    if cued:
        cues = rng.random((questions, REGIONS)).round(3)
        cues_by_id = dict(enumerate(cues.tolist()))
        (folder / "cues.json").write_text(json.dumps(cues_by_id))
        cue_files["attention"] = [folder / "cues.json"]

    recipe = Recipe(
        questions=[folder / "train.json"],
        test_questions=[folder / "test.json"],
        features=[folder / "features.hdf5"],
        cues=cue_files,
        holdout=100,
        min_answer_count=1,
    )
    # `prepare` would warn that cues go by position, and so may not fit the features.
    with warnings.catch_warnings(action="ignore"):
        return prepare(folder / "data", recipe)


def _write_features(folder: Path, images: int, rng: np.random.Generator) -> None:
    """Write an HDF5 file that repeats one block of random features, and its index."""
    block_shape = (min(images, 256), REGIONS, FEATURES)
    block = rng.standard_normal(block_shape, np.float32).clip(0).astype(np.float16)
    with h5py.File(folder / "features.hdf5", "w") as file:
        features = file.create_dataset("image_features", (images, REGIONS, FEATURES), np.float16)
        for start in range(0, images, len(block)):
            features[start : start + len(block)] = block[: images - start]
    index = {image: image for image in range(images)}
    (folder / "features_imgid2idx.json").write_text(json.dumps(index))
