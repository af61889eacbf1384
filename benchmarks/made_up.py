"""A large study whose trials are made up. The scorer that scores it, and its folder, are real."""

import json
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.synthetic import ANSWERS
from search_spaces.loading import load_study
from study.commands.request import make_request
from study.scoring.scorer import Scorer
from study.search.search import Search
from trainables.training.trial_files import Epoch, TrialFiles
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import DataSet
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import QuestionFiles, Recipe
from vqa_data.sealed import SealedAnswers

EPOCHS = 20
_METHODS = ["butd", "adversarial", "gradient_reversal", "learned_mixin_h", "ssl"]


def _data(folder: Path, questions: int) -> DataSet:
    images, rng = questions * 4 // 9, np.random.default_rng(0)
    for name, count in (("train", 80_000 if questions > 20_000 else 10_000), ("test", questions)):
        answers = (rng.zipf(1.1, count) % ANSWERS).tolist()
        rows = (
            f"Is it {row}?,a{answer},{row % images},type {row % 65},{USUAL_TYPES[1 + answer % 3]}\n"
            for row, answer in enumerate(answers)
        )
        (folder / f"{name}.csv").write_text(
            "question,answer,image,question_type,answer_type\n" + "".join(rows)
        )
    instances = {
        "images": [{"id": image, "width": 1, "height": 1} for image in range(images)],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [0, 0, 1, 1]}],
        "categories": [{"id": 0, "name": "thing"}],
    }
    (folder / "objects.json").write_text(json.dumps(instances))
    train, test = (QuestionFiles([folder / f"{name}.csv"]) for name in ("train", "test"))
    return prepare(
        folder / "data",
        Recipe(main=train, test=test, objects=[folder / "objects.json"], least_answer_count=1),
    )


def made_up_study(folder: Path, trials: int, questions: int, methods: int = 5) -> Path:
    data, rng = _data(folder, questions), np.random.default_rng(0)
    sealed, each = SealedAnswers(data), trials // (2 * methods)
    entries = {}
    for place, name in enumerate(["butd", *islice(cycle(_METHODS[1:]), methods - 1)]):
        entry = {"method": name, "epochs": EPOCHS, "trials": each - (1 if name == "butd" else 4)}
        entries[f"{name}_{place}" if name in entries else name] = entry
    settings = {
        "name": "made-up",
        "data": str(data.path),
        "seeds": [0, 1],
        "sampler": "random",
        "methods": entries,
    }
    (folder / "study.yaml").write_text(json.dumps(settings | {"layout": "leaderboard"}))
    request = make_request(*load_study(str(folder / "study.yaml")), folder / "study")
    request.lay_out()
    right = {
        split: labels.credits.argmax(axis=1).astype(np.uint16)
        for split, labels in sealed.labels.items()
    }
    luck = rng.random(2 * questions, np.float32)
    search = Search(request.plan, 0)
    while found := search.next_job():
        (name, job), trade = found, rng.random()
        for number in range(1, EPOCHS + 1):
            skill = {"id_test": 0.6 - 0.3 * trade, "ood_test": 0.3 + 0.3 * trade}
            skill = {
                split: level * number / (number + 3) + rng.normal(0, 0.01)
                for split, level in skill.items()
            }
            shift = rng.integers(questions)
            predictions = {
                split: ids * (luck[shift : shift + len(ids)] < skill[split])
                for split, ids in right.items()
            }
            val = 100 * float(skill["id_test"])
            scores = {f"{split}_{kind}": val for split in ("train", "val") for kind in USUAL_TYPES}
            TrialFiles(job.folder).write_epoch(
                Epoch(number, scores | {"val_balanced": val}, val, 1, 1, 0), predictions
            )
            search.report(name, {"epoch": number, "objective": val})
        search.end(name, None)
    Scorer(request.plan.folder, data, sealed).update()
    return request.plan.folder.path
