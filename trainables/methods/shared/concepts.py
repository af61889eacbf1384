"""The concepts that GVQA recognises, mined from the training questions and answers."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from trainables.data.questions import SPECIAL_TOKENS, UNKNOWN, Indices, Questions
from trainables.data.training_data import TrainingData
from vqa_data.accuracy import normalise
from vqa_data.text import FUNCTION_WORDS

CONCEPTS = 1958


class Concepts:
    """Every answer but yes and no, then the commonest content words of the questions."""

    def __init__(self, data: TrainingData) -> None:
        self._data = data
        words = [""] * SPECIAL_TOKENS + data.dataset.vocabulary.words
        answers = [normalise(answer) for answer in data.answers]
        self._content = np.array([bool(word) and word not in FUNCTION_WORDS for word in words])
        uses = np.bincount(data.train.without_openings().tokens.ravel(), minlength=len(words)) * self._content
        names = dict.fromkeys(answer for answer in answers if answer not in ("yes", "no"))
        for token in np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]:
            if len(names) < CONCEPTS:
                names.setdefault(words[token])
        index = {name: place for place, name in enumerate(names or [""])}
        self.of_word, self.of_answer = _lookup(words, index), _lookup(answers, index)

    def mentions(self, questions: Questions) -> sparse.csr_array:
        """Questions × concepts: 1 where the question, after its opening, or an answer names the concept."""
        asked = questions.without_openings().bags_of_words(self._data.words) @ self.of_word
        return (asked + questions.targets @ self.of_answer).sign()

    def last_content_word(self, tokens: Indices) -> Indices:
        places = np.where(self._content[tokens], np.arange(tokens.shape[1]), -1).max(axis=1)
        return np.where(places >= 0, tokens[np.arange(len(tokens)), places], UNKNOWN)

    def descriptions(self) -> NDArray[np.float32]:
        """Word vectors or, without them, the question types that each concept answers and appears in."""
        train = self._data.train
        if vectors := self._data.dataset.word_vectors:
            words = np.pad(vectors["words"], ((SPECIAL_TOKENS, 0), (0, 0)))
            points = self.of_word.T @ words + self.of_answer.T @ vectors["answers"]
        else:
            types = sparse.eye_array(self._data.question_types, format="csr")[train.types]
            answered = ((train.targets @ self.of_answer).T @ types).toarray()
            asked = (self.mentions(train).T @ types).toarray() * ~answered.any(axis=1, keepdims=True)
            points = np.sqrt(np.hstack([answered, asked]))
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9), np.float32)


def _lookup(names: list[str], index: dict[str, int]) -> sparse.csr_array:
    rows = [row for row, name in enumerate(names) if name in index]
    places = rows, [index[names[row]] for row in rows]
    return sparse.csr_array((np.ones(len(rows), np.float32), places), (len(names), len(index)))
