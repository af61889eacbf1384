"""The concepts that GVQA recognises, mined from the training questions and answers."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.data.batch import Batch
from trainables.data.questions import PAD, SPECIAL_TOKENS, UNKNOWN
from trainables.data.training_data import TrainingData
from vqa_data.accuracy import normalise
from vqa_data.text import FUNCTION_WORDS

CONCEPTS = 1958


class Concepts(nn.Module):
    """Every answer but yes and no, then the commonest content words of the questions."""

    def __init__(self, data: TrainingData) -> None:
        super().__init__()
        self._data, train = data, data.train
        words = [""] * SPECIAL_TOKENS + data.dataset.vocabulary.words
        answers = [normalise(answer) for answer in data.answers]
        content = np.array([bool(word) and word not in FUNCTION_WORDS for word in words])
        self._subjects = after_type(
            torch.tensor(train.tokens), torch.tensor(train.type_lengths)
        ).numpy()
        uses = np.bincount(self._subjects.ravel(), minlength=len(words)) * content
        names = dict.fromkeys(answer for answer in answers if answer not in ("yes", "no"))
        for token in np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]:
            if len(names) < CONCEPTS:
                names.setdefault(words[token])
        index = {name: place for place, name in enumerate(names or [""])}
        self.count, self.of_word, self.of_answer = (
            len(index),
            _lookup(words, index),
            _lookup(answers, index),
        )
        self._is_content = nn.Buffer(torch.tensor(content), persistent=False)
        # Whatever names no concept points one past the last.
        self._word_concept, self._answer_concept = (
            nn.Buffer(
                torch.tensor([index.get(name, self.count) for name in each]), persistent=False
            )
            for each in (words, answers)
        )

    def mentions(self, batch: Batch) -> Tensor:
        """B × concepts: 1 where the question, after its type, or an answer names the concept."""
        asked = self._word_concept[after_type(batch.tokens, batch.type_lengths)]
        named = torch.cat(
            [asked, torch.where(batch.targets > 0, self._answer_concept, self.count)], dim=1
        )
        return batch.targets.new_zeros(len(batch), self.count + 1).scatter_(1, named, 1)[:, :-1]

    def last_content_word(self, tokens: Tensor) -> Tensor:
        places = (
            self._is_content[tokens] * torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
        ).amax(dim=1)
        return F.pad(tokens, (1, 0), value=UNKNOWN).gather(1, places[:, None])[:, 0]

    def descriptions(self) -> NDArray[np.float32]:
        """Word vectors or, without them, the question types that each concept answers or else appears in."""
        train = self._data.train
        if vectors := self._data.dataset.word_vectors:
            words = np.pad(vectors["words"], ((SPECIAL_TOKENS, 0), (0, 0)))
            points = self.of_word.T @ words + self.of_answer.T @ vectors["answers"]
        else:
            types = sparse.eye_array(self._data.question_types, format="csr")[train.types]
            answered = ((train.targets @ self.of_answer).T @ types).toarray()
            named = (
                replace(train, tokens=self._subjects).bags_of_words(self._data.words) @ self.of_word
            )
            asked = (named.sign().T @ types).toarray() * ~answered.any(axis=1, keepdims=True)
            points = np.sqrt(np.hstack([answered, asked]))
        return np.asarray(
            points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9), np.float32
        )


def after_type(tokens: Tensor, type_lengths: Tensor) -> Tensor:
    """The tokens that follow each question's type, or its last if there are no more."""
    start, width = torch.minimum(type_lengths, (tokens != PAD).sum(dim=1) - 1), tokens.shape[1]
    return F.pad(tokens, (0, width), value=PAD).gather(
        1, start[:, None] + torch.arange(width, device=tokens.device)
    )


def _lookup(names: list[str], index: dict[str, int]) -> sparse.csr_array:
    rows = [row for row, name in enumerate(names) if name in index]
    places = rows, [index[names[row]] for row in rows]
    return sparse.csr_array((np.ones(len(rows), np.float32), places), (len(names), len(index)))
