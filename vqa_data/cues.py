"""These functions judge by class names how much each region of an image matters to a sentence."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqa_data.readers.word_vectors import WordVectors
from vqa_data.text import FUNCTION_WORDS

LEAST_SIMILARITY = 0.6
_WORDS_FOR_PERSON = "man men woman women people boy girl child children kid guy lady player"
# This is COCO's commonest class, and sentences rarely call it by its name.
_ALSO_CALLED = {"person": _WORDS_FOR_PERSON.split()}


def words_of(text: str) -> list[str]:
    """Return the runs of letters and digits in a text, in lower case."""
    return re.findall(r"[^\W_]+", text.lower())


def relevance(
    words: list[str],
    classes: NDArray[np.int32],
    class_names: Sequence[str],
    vectors: WordVectors | None = None,
) -> NDArray[np.float32]:
    """Score each region from 0 to 1 by how much the words speak of its class.

    A region whose class is mentioned scores 1. With word vectors, any other region scores its
    class's similarity to the closest word, if that is above `LEAST_SIMILARITY`.
    """
    class_ids = classes.tolist()
    scores = {
        class_id: _class_relevance(class_names[class_id], words, vectors)
        for class_id in set(class_ids)
        if class_id >= 0
    }
    return np.array([scores.get(class_id, 0) for class_id in class_ids], np.float32)


def _class_relevance(class_name: str, words: list[str], vectors: WordVectors | None) -> float:
    synonyms = [" ".join(words_of(name)) for name in class_name.split(",") if words_of(name)]
    sentence = f" {' '.join(words)} "
    for name in synonyms + _ALSO_CALLED.get(class_name, []):
        if any(f" {name}{ending} " in sentence for ending in ("", "s", "es")):
            return 1.0
    if vectors is None:
        return 0.0

    name_vectors = vectors.of(synonyms)
    word_vectors = vectors.of([word for word in words if word not in FUNCTION_WORDS])
    norms = np.outer(np.linalg.norm(name_vectors, axis=1), np.linalg.norm(word_vectors, axis=1))
    cosines = name_vectors @ word_vectors.T / norms.clip(min=1e-9)
    closest = float(cosines.max(initial=0))
    return min(closest, 1.0) if closest > LEAST_SIMILARITY else 0.0
