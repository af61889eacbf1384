"""How much each region of an image matters to a sentence, from 0 to 1, judged by the regions' class names."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vqa_data.readers.word_vectors import WordVectors
from vqa_data.text import FUNCTION_WORDS

LEAST_SIMILARITY = 0.6
_PERSON = "man men woman women people boy girl child children kid guy lady player"
_ALSO_CALLED = {
    "person": _PERSON.split()
}  # COCO's commonest class, which sentences rarely call by name.


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def relevance(
    words: list[str],
    classes: NDArray[np.int32],
    class_names: Sequence[str],
    vectors: WordVectors | None = None,
) -> NDArray[np.float32]:
    """1 for a region whose class is mentioned or else, with word vectors, its similarity to the closest word."""
    scores = {
        kind: _relevance(class_names[kind], words, vectors)
        for kind in set(classes.tolist())
        if kind >= 0
    }
    return np.array([scores.get(kind, 0) for kind in classes.tolist()], np.float32)


def _relevance(class_name: str, words: list[str], vectors: WordVectors | None) -> float:
    names = [" ".join(words_of(name)) for name in class_name.split(",") if words_of(name)]
    sentence = f" {' '.join(words)} "
    spellings = names + _ALSO_CALLED.get(class_name, [])
    if any(f" {name}{ending} " in sentence for name in spellings for ending in ("", "s", "es")):
        return 1.0
    if vectors is None:
        return 0.0
    named, said = (
        vectors.of(names),
        vectors.of([word for word in words if word not in FUNCTION_WORDS]),
    )
    lengths = np.outer(np.linalg.norm(named, axis=1), np.linalg.norm(said, axis=1))
    closest = float((named @ said.T / lengths.clip(min=1e-9)).max(initial=0))
    return min(closest, 1.0) if closest > LEAST_SIMILARITY else 0.0
