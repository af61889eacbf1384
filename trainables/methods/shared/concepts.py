"""Mine the concepts that GVQA recognises from the training questions and answers."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional as F

from trainables.data.batch import Batch
from trainables.data.questions import PAD, SPECIAL_TOKENS, UNKNOWN, Indices
from trainables.data.training_data import TrainingData
from vqa_data.accuracy import normalise
from vqa_data.text import FUNCTION_WORDS

CONCEPTS = 1958


class Concepts(nn.Module):
    """The concepts are all answers but yes and no, then the questions' commonest content words.

    `of_word` and `of_answer` have a row for each word or answer, with a 1 at the concept it names.
    """

    def __init__(self, data: TrainingData) -> None:
        super().__init__()
        self._data = data
        words = [""] * SPECIAL_TOKENS + data.dataset.vocabulary.words
        answers = [normalise(answer) for answer in data.answers]
        is_content = np.array([bool(word) and word not in FUNCTION_WORDS for word in words])

        tokens = torch.tensor(data.train.tokens)
        type_lengths = torch.tensor(data.train.type_lengths)
        self._subjects = after_type(tokens, type_lengths).numpy()
        word_uses = np.bincount(self._subjects.ravel(), minlength=len(words)) * is_content

        concept_ids = _choose_concepts(answers, words, word_uses)
        self.count = len(concept_ids)
        self.of_word = _concept_matrix(words, concept_ids)
        self.of_answer = _concept_matrix(answers, concept_ids)

        # A word or answer that names no concept gets the id after the last.
        word_concepts = [concept_ids.get(word, self.count) for word in words]
        answer_concepts = [concept_ids.get(answer, self.count) for answer in answers]
        self._is_content = nn.Buffer(torch.tensor(is_content), persistent=False)
        self._word_concept = nn.Buffer(torch.tensor(word_concepts), persistent=False)
        self._answer_concept = nn.Buffer(torch.tensor(answer_concepts), persistent=False)

    def mentions(self, batch: Batch) -> Tensor:
        """Mark the concepts that each question names, after its type or in one of its answers.

        The result is B × concepts, with 1 for a mention and 0 elsewhere.
        """
        in_question = self._word_concept[after_type(batch.tokens, batch.type_lengths)]
        in_answers = torch.where(batch.targets > 0, self._answer_concept, self.count)
        named = torch.cat([in_question, in_answers], dim=1)
        marks = batch.targets.new_zeros(len(batch), self.count + 1).scatter_(1, named, 1)
        return marks[:, :-1]  # The last column collects whatever names no concept.

    def last_content_word(self, tokens: Tensor) -> Tensor:
        """Return each question's last content word, or the unknown word if it has none."""
        is_content = self._is_content[tokens]
        # Places count from 1 here, and the unknown word is put at place 0.
        places = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
        last_place = (is_content * places).amax(dim=1)
        padded = F.pad(tokens, (1, 0), value=UNKNOWN)
        return padded.gather(1, last_place[:, None])[:, 0]

    def descriptions(self) -> NDArray[np.float32]:
        """Describe each concept by a unit vector, so that the concepts can be clustered.

        The vectors come from the word vectors if the data set has them, or from question types.
        """
        vectors = self._data.dataset.word_vectors
        if vectors:
            word_vectors = np.pad(vectors["words"], ((SPECIAL_TOKENS, 0), (0, 0)))
            points = self.of_word.T @ word_vectors + self.of_answer.T @ vectors["answers"]
        else:
            points = np.sqrt(self._counts_by_question_type())
        lengths = np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-9)
        return np.asarray(points / lengths, np.float32)

    def _counts_by_question_type(self) -> NDArray[np.float64]:
        """Count how often each concept answers each question type, or else appears in it."""
        train = self._data.train
        types = sparse.eye_array(self._data.question_types, format="csr")[train.types]
        in_answers = train.targets @ self.of_answer
        as_answer = (in_answers.T @ types).toarray()

        subject_words = replace(train, tokens=self._subjects).bags_of_words(self._data.words)
        in_questions = (subject_words @ self.of_word).sign()
        never_answers = ~as_answer.any(axis=1, keepdims=True)
        as_subject = (in_questions.T @ types).toarray() * never_answers
        return np.hstack([as_answer, as_subject])


def after_type(tokens: Tensor, type_lengths: Tensor) -> Tensor:
    """Return the tokens that follow each question's type, or its last token if none follows."""
    last_place = (tokens != PAD).sum(dim=1) - 1
    start = torch.minimum(type_lengths, last_place)
    width = tokens.shape[1]
    padded = F.pad(tokens, (0, width), value=PAD)
    places = start[:, None] + torch.arange(width, device=tokens.device)
    return padded.gather(1, places)


def _choose_concepts(answers: list[str], words: list[str], word_uses: Indices) -> dict[str, int]:
    """Return the id of each concept, by its name. There is always at least one."""
    # The dictionary serves as an ordered set.
    names = dict.fromkeys(answer for answer in answers if answer not in ("yes", "no"))
    commonest_first = np.argsort(-word_uses, kind="stable")
    for token in commonest_first[: np.count_nonzero(word_uses)]:
        if len(names) < CONCEPTS:
            names.setdefault(words[token])
    return {name: place for place, name in enumerate(names or [""])}


def _concept_matrix(names: list[str], concept_ids: dict[str, int]) -> sparse.csr_array:
    rows = [row for row, name in enumerate(names) if name in concept_ids]
    columns = [concept_ids[names[row]] for row in rows]
    ones = np.ones(len(rows), np.float32)
    return sparse.csr_array((ones, (rows, columns)), shape=(len(names), len(concept_ids)))
