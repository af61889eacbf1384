"""Finds the training questions most like a given one, in wording and image."""

import numpy as np
import torch
from numpy.typing import NDArray

from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData


class Retriever:
    def __init__(self, data: TrainingData, count: int) -> None:
        self._data, self._count = data, max(min(count, len(data.train) - 1), 1)
        store = data.dataset.regions
        sums = np.stack(
            [store.features[store.span(row)].sum(axis=0, dtype=np.float32) for row in range(len(store.counts))]
        )
        self._looks = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
        self._bags = data.train.bags_of_words(data.words)
        self._found: dict[tuple[int, bytes], NDArray[np.int32]] = {}

    def nearest(self, questions: Questions) -> Indices:
        """Questions × count positions in `train`, never the question itself."""
        keys = [(int(image), row.tobytes()) for image, row in zip(questions.images, questions.tokens, strict=True)]
        if new := [place for place, key in enumerate(keys) if key not in self._found]:
            found = self._search(questions[np.array(new)]).astype(np.int32)
            self._found.update(zip((keys[place] for place in new), found, strict=True))
        return np.stack([self._found[key] for key in keys]).astype(np.int64)

    def _search(self, questions: Questions) -> Indices:
        train = self._data.train
        overlap = (self._bags @ questions.bags_of_words(self._data.words).T.toarray()).T
        # In double precision, or near ties would depend on which questions are searched together.
        cosines = (self._looks[questions.images].astype(np.float64) @ self._looks.T).astype(np.float32)
        likeness = overlap * cosines[:, train.images]
        asked, stored = np.nonzero(questions.images[:, None] == train.images)
        same = (questions.tokens[asked] == train.tokens[stored]).all(axis=1)
        likeness[asked[same], stored[same]] = -np.inf
        return torch.from_numpy(likeness).topk(self._count).indices.numpy()
