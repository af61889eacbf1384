"""Small made-up inputs in the formats that users bring."""

import base64
import json
import warnings

import numpy as np

from study.errors import InputWarning
from vqa_data.prepare import scenes
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import Recipe

# Among the objects and cues, these images keep only so many regions.
_FEW_REGIONS = {"1": 0, "2": 1}


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def tsv_row(image, features, boxes=None, classes=None, size=(640, 480)):
    """Return an image's line of a TSV file. It has six columns or, with classes, LXMERT's ten."""
    width, height = size
    count = len(features)
    if boxes is None:
        boxes = np.tile([0, 0, 10, 10], (count, 1))
    regions = [count, _in_base64(boxes), _in_base64(features)]

    if classes is None:
        cells = [image, width, height, *regions]
    else:
        ids_and_confidences = [_in_base64(classes, "<i8"), _in_base64(np.ones(count))]
        # They come once for the objects, and once for their attributes.
        cells = [image, height, width, *ids_and_confidences, *ids_and_confidences, *regions]
    return "\t".join(map(str, cells)) + "\n"


def _in_base64(values, dtype="<f4"):
    return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()


def official(questions):
    """Return the records that VQA's files of questions and of annotations would hold."""
    asked = []
    annotations = []
    for question in questions:
        ids = {"question_id": int(question.id), "image_id": int(question.image)}
        answer_type = question.answer_type.replace("_", "/")
        answers = [{"answer": answer} for answer in question.answers]
        asked.append(ids | {"question": question.text})
        annotations.append(ids | {"answer_type": answer_type, "answers": answers})
    return asked, annotations


def write_inputs(folder, images=60):
    """Write generated scenes as a user's files, and return their folder."""
    folder.mkdir(exist_ok=True)
    generated = scenes.generate(0, images)
    asked, annotations = official(generated.questions)
    write_json(folder / "questions.json", {"questions": asked})
    write_json(folder / "annotations.json", {"annotations": annotations})

    regions = [load() for _, load in generated.source.rows()]
    write_json(folder / "instances.json", _instances(regions, generated.source.class_names))
    rows = [tsv_row(each.image, each.features, each.boxes, each.classes) for each in regions]
    (folder / "features.tsv").write_text("".join(rows))

    rng = np.random.default_rng(0)
    write_json(folder / "cues.json", _noisy_cues(generated, rng))
    (folder / "glove.txt").write_text(_word_vectors(generated.questions, rng))
    return folder


def _instances(regions_by_image, class_names):
    """Return the regions as COCO's object instances."""
    images = []
    objects = []
    for regions in regions_by_image:
        image_id = int(regions.image)
        images.append({"id": image_id, "width": 1000, "height": 1000})
        kept = slice(_FEW_REGIONS.get(regions.image))
        for class_id, box in zip(regions.classes[kept], regions.boxes[kept], strict=True):
            left, top, right, bottom = box
            bbox = [left, top, right - left, bottom - top]
            objects.append({"image_id": image_id, "category_id": int(class_id), "bbox": bbox})
    categories = [{"id": class_id, "name": name} for class_id, name in enumerate(class_names)]
    return {"images": images, "annotations": objects, "categories": categories}


def _noisy_cues(generated, rng):
    """Return cues for two questions in three, by question id."""
    cues = {}
    for question in generated.questions:
        if int(question.id) % 3 == 0:
            continue
        exact = generated.cues[question.id]
        noisy = 0.6 * exact + 0.4 * rng.random(len(exact))
        cues[question.id] = noisy[: _FEW_REGIONS.get(question.image)].tolist()
    return cues


def _word_vectors(questions, rng):
    """Return a random vector for every word and answer, in GloVe's text format."""
    words = set()
    for question in questions:
        words.update(question.text.lower().rstrip("?").split())
        words.add(question.answer)

    lines = []
    for word in sorted(words):
        numbers = " ".join(map(str, rng.normal(size=6)))
        lines.append(f"{word} {numbers}\n")
    return "".join(lines)


def recipe(inputs, **changes):
    """Return the recipe for a shifted data set from the files that `write_inputs` wrote."""
    usual = {
        "questions": [inputs / "questions.json"],
        "annotations": [inputs / "annotations.json"],
        "objects": [inputs / "instances.json"],
        "shift": 0.8,
    }
    return Recipe(**usual | changes)


def tiny_data(folder, images=60, **changes):
    """Write inputs into a folder, and return the data set with cues that is prepared from them."""
    inputs = write_inputs(folder / "inputs", images)
    cues = {"cues": {"attention": [inputs / "cues.json"]}}
    # The warning is of cues that may not suit the regions, and these were made for them.
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        return prepare(folder / "data", recipe(inputs, **cues | changes))
