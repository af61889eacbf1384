"""Arrange questions for prediction so that each image and wording is worked on only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trainables.backbones.protocol import Backbone
from trainables.data.batch import Batch
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import TrainingData, cut

_BATCH_SIZE = 512
_WORDINGS_AT_ONCE = 4096


def dense_cuts(questions: Questions) -> list[Indices]:
    """Cut questions into batches of one size, sorted by image so that each is streamed once."""
    order = np.argsort(questions.images, kind="stable")
    return cut(order, _BATCH_SIZE)


def compact_cuts(questions: Questions) -> list[Indices]:
    """Cut questions into batches that never separate the questions about one image.

    Images with equally many questions go together, since that needs the least padding.
    """
    images = questions.images
    questions_about_image = np.bincount(images)[images]
    order = np.lexsort((images, questions_about_image))
    image_changes = np.flatnonzero(np.diff(images[order])) + 1
    image_ends = np.append(image_changes, len(order))

    # A batch ends with the image that reaches the next multiple of the batch size.
    multiples = np.arange(_BATCH_SIZE, len(order), _BATCH_SIZE)
    batch_ends = np.unique(image_ends[np.searchsorted(image_ends, multiples)])
    return [rows for rows in np.split(order, batch_ends) if len(rows)]


def compact_batches(
    model: Backbone, data: TrainingData, questions: Questions, cuts: Sequence[Indices]
) -> Iterator[Batch]:
    """Make the batches, with each distinct wording encoded once if the backbone can do that."""
    batches = data.batches(questions, cuts)
    wordings, wording_of = np.unique(questions.tokens, axis=0, return_inverse=True)
    encoded = _encode_wordings(model, wordings)
    if encoded is None:
        return batches
    return (
        replace(batch, encoded={model: encoded[wording_of[rows]]})
        for rows, batch in zip(cuts, batches, strict=True)
    )


def _encode_wordings(model: Backbone, wordings: Indices) -> Tensor | None:
    encoded = None
    for rows in cut(np.arange(len(wordings)), _WORDINGS_AT_ONCE):
        part = model.encode_wordings(torch.from_numpy(wordings[rows]))
        if part is None:
            return None
        if encoded is None:
            encoded = part.new_empty(len(wordings), *part.shape[1:])
        encoded[rows] = part
    return encoded
