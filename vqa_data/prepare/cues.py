"""Cue sets from a user's files: for some questions, how much each region of the image matters, from 0 to 1."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vqa_data.cues import relevance, words_of
from vqa_data.errors import DamagedRows, InputError
from vqa_data.question import Question
from vqa_data.readers.files import read_json, read_text
from vqa_data.readers.pickles import read_mapping
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.regions import RegionStore

CueSet = dict[str, NDArray[np.float32]]


def read_cues(path: Path, questions: Sequence[Question], store: RegionStore, damage: DamagedRows) -> CueSet:
    given = {str(key): value for key, value in read_mapping(path, "scores by question id").items()}
    cues = {}
    for question in questions:
        if question.id in given:
            try:
                cues[question.id] = _checked(given[question.id], store.counts[store.rows[question.image]])
            except (ValueError, TypeError) as error:
                damage.report(f"{path}, question {question.id}", error)
    if not cues:
        raise InputError(f"{path} has a cue for none of the questions. Its keys should be question ids.")
    return cues


def _checked(value: object, regions: int) -> NDArray[np.float32]:
    if not isinstance(value, list | tuple | np.ndarray) or any(isinstance(score, list | tuple) for score in value):
        raise ValueError("its cue is not a flat list of scores")
    scores = np.array(value, np.float32)
    if scores.shape != (regions,):
        raise ValueError(f"it has {scores.size} scores, and its image has {regions} regions")
    if not (np.abs(scores - 0.5) <= 0.5 + 1e-4).all():  # Cosines overshoot 1 by rounding.
        raise ValueError("it has a score that is not a number from 0 to 1")
    return scores.clip(0, 1)


def read_class_names(path: Path) -> list[str]:
    """One class a line, in the order of the ids. Commas separate a class's synonyms."""
    if not (lines := read_text(path).rstrip().splitlines()):
        raise InputError(f"{path} is empty. It should name one class a line.")
    return [line.strip() for line in lines]


def read_explanations(path: Path) -> dict[str, list[str]]:
    """The words of each question's explanations."""
    given = read_json(path, dict[str, str | list[str]], "sentences by question id")
    return {key: words_of(text if isinstance(text, str) else " ".join(text)) for key, text in given.items()}


def cues_from_explanations(
    explanations: Mapping[str, list[str]],
    questions: Sequence[Question],
    store: RegionStore,
    class_names: Sequence[str],
    vectors: WordVectors | None,
) -> CueSet:
    """A question has no cue if its explanation points at no region."""
    if not class_names or store.classes.max() < 0:
        raise InputError(
            "--explanations needs each region's class name. Use --objects, or features with class ids "
            "(LXMERT's TSV files) together with --class-names."
        )
    if store.classes.max() >= len(class_names):
        raise InputError(
            f"--class-names lists {len(class_names)} classes, and the features use id {store.classes.max()}."
        )
    cues = {}
    for question in questions:
        if question.id in explanations:
            classes = store.classes[store.span(store.rows[question.image])]
            if (scores := relevance(explanations[question.id], classes, class_names, vectors)).any():
                cues[question.id] = scores
    if not cues:
        raise InputError("No explanation mentions a class in its image. Are its keys the question ids?")
    return cues
