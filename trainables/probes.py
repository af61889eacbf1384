"""The probes of a checkpoint that need no answers, and that a worker can therefore make."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse

from study.record.blobs import encode_arrays
from study.record.splits import OOD_TEST, WHOLE
from trainables.data.questions import Indices, Questions
from trainables.data.training_data import cut
from trainables.training.compute import flushing_denormals
from trainables.training.saved_model import SavedModel
from trainables.training.trainer import Trainer
from vqa_data.dataset import DataSet

_EXAMPLES = 256
_USUAL_ANSWER_TYPES = 3
_BATCH_SIZE = 128


class BlindProbe(msgspec.Struct):
    shuffled_answers: bytes  # The encoded predictions of each sealed split.
    most_sensitive: dict[int, int]  # The region behind the prediction, by an example's row.


class Sensitivity(NamedTuple):
    row: int
    by_region: NDArray[np.float32]
    answer: int  # The one that the model gives.


def probe(encoded_model: bytes) -> bytes:
    """Make the `BlindProbe` of a `SavedModel`."""
    trainer = msgspec.msgpack.decode(encoded_model, type=SavedModel).load()
    dataset = trainer.data.dataset
    splits = {name: trainer.data.split(name) for name in dataset.manifest.sealed_splits}
    answers = {name: _with_shuffled_images(trainer, split) for name, split in splits.items()}

    examples = splits[OOD_TEST][example_rows(dataset, trainer.data.answer_type)]
    most_sensitive = {
        each.row: int(each.by_region.argmax()) for each in sensitivities(trainer, examples)
    }
    return msgspec.msgpack.encode(BlindProbe(encode_arrays(answers), most_sensitive))


def shuffled_rows(count: int) -> Indices:
    """Return the random order in which every probe takes a split's questions."""
    return np.random.default_rng(0).permutation(count)


def example_rows(dataset: DataSet, answer_type: str) -> Indices:
    """Return the test questions that are probed one by one. Their images have regions.

    A question's answer type is sealed. So a study of one type probes more, and then keeps its own.
    """
    count = _EXAMPLES if answer_type == WHOLE else _EXAMPLES * _USUAL_ANSWER_TYPES
    images = dataset.questions(OOD_TEST)["image"].map(dataset.regions.rows).to_numpy()
    rows = shuffled_rows(len(images))
    with_regions: Indices = rows[dataset.regions.counts[images[rows]] > 0]
    return with_regions[:count]


@flushing_denormals()
def sensitivities(
    trainer: Trainer, questions: Questions, credits: sparse.csr_array | None = None
) -> list[Sensitivity]:
    """Return the gradients by each region, of the answers with `credits` or else the prediction.

    They are plain gradients of the method's own `predict`, and so suit any architecture. A method
    whose answer does not depend on the image has none.
    """
    trainer.modules.eval()
    return [
        sensitivity
        for places in cut(np.arange(len(questions)), _BATCH_SIZE)
        for sensitivity in _of_one_batch(trainer, questions[places], credits)
    ]


def _of_one_batch(
    trainer: Trainer, questions: Questions, credits: sparse.csr_array | None
) -> Iterator[Sensitivity]:
    batch = trainer.data.batch(questions).with_own_images()
    scores = trainer.method.predict(trainer.model, batch)
    predicted = scores.argmax(dim=1, keepdim=True)
    if credits is None:
        chosen = scores.gather(1, predicted)
    else:
        chosen = scores[batch.send(credits[questions.rows].toarray() > 0)]
    total = chosen[chosen.isfinite()].sum()
    if not total.requires_grad:
        return
    (slopes,) = torch.autograd.grad(total, batch.features, allow_unused=True)
    if slopes is None:
        return

    by_region = slopes.sum(dim=2).cpu().numpy()
    counts = trainer.data.dataset.regions.counts[questions.images]
    answers = predicted.flatten().tolist()
    for place, row in enumerate(questions.rows.tolist()):
        if counts[place]:
            yield Sensitivity(row, by_region[place, : counts[place]], answers[place])


def _with_shuffled_images(trainer: Trainer, questions: Questions) -> Indices:
    """Answer every question about another's image. A sample of them would warn by chance."""
    answers = np.zeros(len(questions), np.int64)
    if len(questions):
        rows = shuffled_rows(len(questions))
        asked = questions[rows]
        answers[rows] = trainer.predict(replace(asked, images=np.roll(asked.images, 1)))
    return answers
