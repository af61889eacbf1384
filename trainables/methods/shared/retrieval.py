"""Finds the training questions most like a given one, in wording and image."""

import numpy as np
import torch
from numpy.typing import NDArray

from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from vqa_data.regions import RegionStore


class Retriever:
    def __init__(self, data: TrainingData, count: int) -> None:
        self._data, self._count = data, max(min(count, len(data.train) - 1), 1)
        self._looks: dict[str, NDArray[np.float32]] = {}
        self._bags = data.train.bags_of_words(data.words)
        self._found: dict[tuple[str, int, bytes], NDArray[np.int32]] = {}

    def nearest(self, questions: Questions, store: RegionStore) -> Indices:
        """Questions × count positions in `train`, never the question itself. `store` holds the questions' images."""
        pairs = zip(questions.images.tolist(), questions.tokens, strict=True)
        keys = [(store.manifest.fingerprint, image, tokens.tobytes()) for image, tokens in pairs]
        if new := [place for place, key in enumerate(keys) if key not in self._found]:
            found = self._search(questions[np.array(new)], store).astype(np.int32)
            self._found.update(zip((keys[place] for place in new), found, strict=True))
        return np.stack([self._found[key] for key in keys]).astype(np.int64)

    def _looks_of(self, store: RegionStore) -> NDArray[np.float32]:
        """The direction of each image's mean region."""
        if (key := store.manifest.fingerprint) not in self._looks:
            spans = map(store.span, range(len(store.counts)))
            sums = np.stack([store.features[span].sum(axis=0, dtype=np.float32) for span in spans])
            self._looks[key] = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
        return self._looks[key]

    def _search(self, questions: Questions, store: RegionStore) -> Indices:
        looks, trained_looks = self._looks_of(store), self._looks_of(self._data.dataset.regions)
        train = self._data.train
        overlap = (self._bags @ questions.bags_of_words(self._data.words).T.toarray()).T
        # In double precision, or near ties would depend on which questions are searched together.
        cosines = (looks[questions.images].astype(np.float64) @ trained_looks.T).astype(np.float32)
        likeness = overlap * cosines[:, train.images]
        if looks is trained_looks:
            asked, stored = np.nonzero(questions.images[:, None] == train.images)
            same = (questions.tokens[asked] == train.tokens[stored]).all(axis=1)
            likeness[asked[same], stored[same]] = -np.inf
        return torch.from_numpy(likeness).topk(self._count).indices.numpy()
