"""Made-up data of the papers' shape, for timing. Nothing can be learned from it."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np

from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import QuestionFiles, Recipe

REGIONS, FEATURES, ANSWERS, WORDS = 36, 2048, 3129, 15_000
_OPENINGS = (
    "how many; is the; what; what color is the; what is the; is this; is this a; what is; are the; what kind of; "
    "is there a; what type of; is it; what are the; where is the; is there; does the; are these; which; is"
)
_LINKS = ["the", "in", "on", "of", "a", "this", "to"]


def wordings(count: int, rng: np.random.Generator) -> list[str]:
    """Like VQA's: a common opening, and about six words in all, of which the rest follow Zipf's law."""
    openings = _OPENINGS.split("; ")

    def zipf(options: int, size: int, offset: int) -> list[int]:
        odds = 1 / (np.arange(options) + offset)
        return list(rng.choice(options, size, p=odds / odds.sum()))

    lengths = 1 + rng.negative_binomial(4, 0.585, count)
    words = iter(
        _LINKS[word % len(_LINKS)] if linking else f"w{word}"
        for word, linking in zip(
            zipf(WORDS, lengths.sum(), 5), rng.random(lengths.sum()) < 0.25, strict=True
        )
    )
    return [
        " ".join([openings[opening], *(next(words) for _ in range(length))]) + "?"
        for opening, length in zip(zipf(len(openings), count, 3), lengths, strict=True)
    ]


def paper_sized(
    folder: Path, images: int, questions: int, tested: int = 100, cued: bool = True
) -> DataSet:
    """36 × 2048 features, 3,129 answers, and if `cued` a cue for every question. `tested` are held out."""
    rng = np.random.default_rng(0)
    with h5py.File(folder / "features.hdf5", "w") as file:
        features = file.create_dataset("image_features", (images, REGIONS, FEATURES), np.float16)
        block = (
            rng.standard_normal((min(images, 256), REGIONS, FEATURES), np.float32)
            .clip(0)
            .astype(np.float16)
        )
        for start in range(0, images, len(block)):
            features[start : start + len(block)] = block[: images - start]
    (folder / "features_imgid2idx.json").write_text(
        json.dumps({image: image for image in range(images)})
    )
    rows = [
        {
            "qid": number,
            "question": text,
            "image": number % images,
            "answer": f"answer{number % ANSWERS}",
        }
        for number, text in enumerate(wordings(questions, rng))
    ]
    for name, part in (("train", rows[:-tested]), ("test", rows[-tested:])):
        (folder / f"{name}.json").write_text(json.dumps(part))
    cues = rng.random((questions * cued, REGIONS)).round(3)
    (folder / "cues.json").write_text(json.dumps(dict(enumerate(cues.tolist()))))
    recipe = Recipe(
        main=QuestionFiles([folder / "train.json"]),
        test=QuestionFiles([folder / "test.json"]),
        features=[folder / "features.hdf5"],
        cues={"attention": folder / "cues.json"} if cued else {},
        holdout=100,
        least_answer_count=1,
    )
    with warnings.catch_warnings(
        action="ignore"
    ):  # That cues by position may not fit the features.
        return prepare(folder / "data", recipe)
