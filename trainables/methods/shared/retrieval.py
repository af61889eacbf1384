"""Find the training questions that are most like a given one, in wording and image."""

import numpy as np
import torch
from numpy.typing import NDArray

from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData
from vqa_data.regions import RegionStore


class Retriever:
    """A retriever finds each question's nearest training questions, and remembers them.

    Two questions' similarity is the number of words that they share, times the cosine between the
    mean regions of their images.
    """

    def __init__(self, data: TrainingData, count: int) -> None:
        self._data = data
        self._count = max(min(count, len(data.train) - 1), 1)
        self._train_bags = data.train.bags_of_words(data.words)
        # By the fingerprint of the region store.
        self._directions: dict[str, NDArray[np.float32]] = {}
        # By the fingerprint of the region store, the image and the tokens.
        self._neighbours: dict[tuple[str, int, bytes], NDArray[np.int32]] = {}

    def nearest(self, questions: Questions, store: RegionStore) -> Indices:
        """Return the positions in `train` of each question's neighbours, as questions × count.

        A question is never its own neighbour. `store` holds the questions' images.
        """
        keys = [
            (store.manifest.fingerprint, image, tokens.tobytes())
            for image, tokens in zip(questions.images.tolist(), questions.tokens, strict=True)
        ]
        new_places = [place for place, key in enumerate(keys) if key not in self._neighbours]
        if new_places:
            new_neighbours = self._search(questions[np.array(new_places)], store).astype(np.int32)
            for place, neighbours in zip(new_places, new_neighbours, strict=True):
                self._neighbours[keys[place]] = neighbours
        return np.stack([self._neighbours[key] for key in keys]).astype(np.int64)

    def _image_directions(self, store: RegionStore) -> NDArray[np.float32]:
        """Return the direction of each image's mean region, as a unit vector."""
        key = store.manifest.fingerprint
        if key not in self._directions:
            spans = [store.span(image) for image in range(len(store.counts))]
            sums = np.stack([store.features[span].sum(axis=0, dtype=np.float32) for span in spans])
            lengths = np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-9)
            self._directions[key] = sums / lengths
        return self._directions[key]

    def _search(self, questions: Questions, store: RegionStore) -> Indices:
        train = self._data.train
        directions = self._image_directions(store)
        train_directions = self._image_directions(self._data.dataset.regions)

        bags = questions.bags_of_words(self._data.words)
        shared_words = (self._train_bags @ bags.T.toarray()).T
        # In double precision, or near ties would depend on which questions are searched together.
        asked_directions = directions[questions.images].astype(np.float64)
        cosines = (asked_directions @ train_directions.T).astype(np.float32)
        similarity = shared_words * cosines[:, train.images]

        # Only with the same images can a question be in train itself.
        if directions is train_directions:
            asked, stored = np.nonzero(questions.images[:, None] == train.images)
            same_wording = (questions.tokens[asked] == train.tokens[stored]).all(axis=1)
            similarity[asked[same_wording], stored[same_wording]] = -np.inf
        return torch.from_numpy(similarity).topk(self._count).indices.numpy()
