"""Small made-up inputs in the formats that users bring."""

import base64
import json
import warnings

import numpy as np

from study.errors import InputWarning
from vqa_data.prepare import scenes
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import Recipe


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def tsv_row(image, features, boxes=None, classes=None, size=(640, 480)):
    """Six columns or, with classes, LXMERT's ten."""

    def encoded(values, dtype="<f4"):
        return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()

    count = len(features)
    boxes = np.tile([0, 0, 10, 10], (count, 1)) if boxes is None else boxes
    tail = [count, encoded(boxes), encoded(features)]
    if classes is None:
        return "\t".join(map(str, [image, *size, *tail])) + "\n"
    detections = [encoded(classes, "<i8"), encoded(np.ones(count))] * 2
    return "\t".join(map(str, [image, *size[::-1], *detections, *tail])) + "\n"


def official(questions):
    asked = [
        {"question_id": int(q.id), "image_id": int(q.image), "question": q.text} for q in questions
    ]
    annotations = [
        {
            "question_id": int(q.id),
            "image_id": int(q.image),
            "answer_type": q.answer_type.replace("_", "/"),
            "answers": [{"answer": answer} for answer in q.answers],
        }
        for q in questions
    ]
    return asked, annotations


def write_inputs(folder, images=60):
    """Scenes as a user's files, with an image that has one region (2) and one that has none (1)."""
    folder.mkdir(exist_ok=True)
    generated = scenes.generate(0, images)
    asked, annotations = official(generated.questions)
    write_json(folder / "questions.json", {"questions": asked})
    write_json(folder / "annotations.json", {"annotations": annotations})
    regions = [load() for _, load in generated.source.rows()]
    kept = {"1": 0, "2": 1}
    objects = [
        {
            "image_id": int(image.image),
            "category_id": int(kind),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
        }
        for image in regions
        for kind, box in list(zip(image.classes, image.boxes, strict=True))[: kept.get(image.image)]
    ]
    instances = {
        "images": [{"id": int(image.image), "width": 1000, "height": 1000} for image in regions],
        "annotations": objects,
        "categories": [
            {"id": index, "name": name} for index, name in enumerate(generated.source.class_names)
        ],
    }
    write_json(folder / "instances.json", instances)
    (folder / "features.tsv").write_text(
        "".join(tsv_row(r.image, r.features, r.boxes, r.classes) for r in regions)
    )
    rng = np.random.default_rng(0)
    cues = {
        q.id: (0.6 * generated.cues[q.id] + 0.4 * rng.random(len(generated.cues[q.id])))[
            : kept.get(q.image)
        ].tolist()
        for q in generated.questions
        if int(q.id) % 3
    }
    write_json(folder / "cues.json", cues)
    words = sorted(
        {
            word
            for q in generated.questions
            for word in (*q.text.lower().rstrip("?").split(), q.answer)
        }
    )
    (folder / "glove.txt").write_text(
        "".join(f"{word} {' '.join(map(str, rng.normal(size=6)))}\n" for word in words)
    )
    return folder


def recipe(inputs, **changes):
    usual = {
        "questions": [inputs / "questions.json"],
        "annotations": [inputs / "annotations.json"],
        "objects": [inputs / "instances.json"],
        "shift": 0.8,
    }
    return Recipe(**usual | changes)


def tiny_data(folder, images=60, **changes):
    inputs = write_inputs(folder / "inputs", images)
    cues = {"cues": {"attention": [inputs / "cues.json"]}}
    # The warning is of cues that may not suit the regions, and these were made for them.
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        return prepare(folder / "data", recipe(inputs, **cues | changes))
