"""The official accuracy of prediction files, from any model."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from vqa_data import text
from vqa_data.accuracy import accuracy
from vqa_data.errors import InputError, some_of
from vqa_data.question import image_key
from vqa_data.readers.official import Annotation, read_predictions


def score_file(path: Path, annotations: Mapping[str, Annotation]) -> pd.DataFrame:
    """The `credit`, `answer_type` and `image` of each predicted question, by id."""
    predictions = read_predictions(path)
    if unknown := [key for key in predictions if key not in annotations or not annotations[key].answers]:
        raise InputError(
            f"{path}: there is no annotated answer for question {some_of(unknown)}. "
            "Pass the annotations of the split that was predicted."
        )
    rows = {}
    for key, prediction in predictions.items():
        annotation, humans = annotations[key], annotations[key].humans
        answer_type = annotation.answer_type or text.answer_type(max(humans, key=humans.count))
        image = f"question {key}" if annotation.image_id is None else image_key(annotation.image_id)
        rows[key] = accuracy(prediction, humans), text.answer_type_name(answer_type), image
    return pd.DataFrame.from_dict(rows, orient="index", columns=["credit", "answer_type", "image"])
