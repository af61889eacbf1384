"""Cues: for some questions, how much each region of the image matters, from 0 to 1."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vqa_data.errors import DamagedRows, InputError
from vqa_data.question import Question
from vqa_data.readers.files import read_json, read_text
from vqa_data.readers.pickles import read_mapping
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.regions import RegionStore
from vqa_data.text import FUNCTION_WORDS

CueSet = dict[str, NDArray[np.float32]]
LEAST_SIMILARITY = 0.6
_PERSON = "man men woman women people boy girl child children kid guy lady player"
_ALSO_CALLED = {"person": _PERSON.split()}  # COCO's commonest class, which sentences rarely call by name.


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


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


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


def relevance(
    words: list[str], classes: NDArray[np.int32], class_names: Sequence[str], vectors: WordVectors | None = None
) -> NDArray[np.float32]:
    """1 for a region whose class is mentioned or else, with word vectors, its similarity to the closest word."""
    scores = {kind: _relevance(class_names[kind], words, vectors) for kind in set(classes.tolist()) if kind >= 0}
    return np.array([scores.get(kind, 0) for kind in classes.tolist()], np.float32)


def _relevance(class_name: str, words: list[str], vectors: WordVectors | None) -> float:
    names = [" ".join(words_of(name)) for name in class_name.split(",") if words_of(name)]
    sentence = f" {' '.join(words)} "
    spellings = names + _ALSO_CALLED.get(class_name, [])
    if any(f" {name}{ending} " in sentence for name in spellings for ending in ("", "s", "es")):
        return 1.0
    if vectors is None:
        return 0.0
    named, said = vectors.of(names), vectors.of([word for word in words if word not in FUNCTION_WORDS])
    lengths = np.outer(np.linalg.norm(named, axis=1), np.linalg.norm(said, axis=1))
    closest = float((named @ said.T / lengths.clip(min=1e-9)).max(initial=0))
    return min(closest, 1.0) if closest > LEAST_SIMILARITY else 0.0
