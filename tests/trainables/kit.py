"""Small trainers, and a slow restatement of BUTD that shares no code with the product."""

import numpy as np
import torch

from search_spaces.catalog import builtin_methods
from trainables.data.training_data import TrainingData
from trainables.methods.shared.lookup import load_method
from trainables.settings import MODELS
from trainables.training.trainer import Trainer

CLASSES = {name: load_method(space.method) for name, space in builtin_methods().items()}
NO_DROPOUT = dict.fromkeys(
    ["dropout", "attention_dropout", "joint_dropout", "embedding_dropout"], 0.0
)


def tiny_model(base="butd", **changes):
    sizes = {"embedding": 6, "hidden": 8 if base == "transformer" else 10, "batch_size": 64}
    return MODELS[base].model_copy(update=sizes | changes)


def trainer_for(
    method, data, base="butd", epochs=4, seed=0, model=None, dense=False, pretrained=None, **params
):
    """`method` is a class or a built-in name."""
    settings = tiny_model(base, **model or {})
    method = CLASSES.get(method, method)
    data = (
        data
        if isinstance(data, TrainingData)
        else TrainingData(data, settings.tokeniser, dense=dense)
    )
    return Trainer(
        method, method.resolve(params, settings), settings, data, seed, epochs, pretrained
    )


def exact_trainer(name, data, base="butd", epoch=4, **params):
    """In double precision, without dropout, and with every weight away from its special starting value."""
    trainer = trainer_for(name, data, base, model=NO_DROPOUT, **params)
    trainer.start_epoch(epoch)
    trainer.modules.double()
    for module in trainer.modules.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    with torch.no_grad():
        for parameter in trainer.modules.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
        trainer.model.encoder.embedding.weight[0] = 0
    batch, batches = trainer.data.batch, trainer.data.batches

    def in_double(batch):
        object.__setattr__(batch, "features", batch.features.double())
        batch.__dict__["targets"] = batch.targets.double()
        return batch

    trainer.data.batch = lambda questions: in_double(batch(questions))
    trainer.data.batches = lambda questions, cuts: map(in_double, batches(questions, cuts))
    return trainer


def mixed_questions(data):
    """Images with no, one and many regions, some shared; questions with and without cues; one unanswerable."""
    train = data.train
    counts = data.dataset.regions.counts[train.images]
    rows = np.concatenate(
        [
            np.flatnonzero(counts > 1)[:10],
            np.flatnonzero(counts == 0)[:1],
            np.flatnonzero(counts == 1)[:2],
        ]
    )
    questions = train[np.random.default_rng(0).permutation(rows)]
    questions.targets.data[: questions.targets.indptr[1]] = 0
    return questions


def linear(layer, x):
    return (layer.gain * layer.direction / layer.direction.norm()) @ x + layer.bias


def fc(layers, x):
    return linear(layers[0], x).relu()


def read(encoder, embeddings):
    state = torch.zeros(encoder.gru.hidden_size, dtype=torch.float64)
    for embedding in embeddings:
        state = encoder.gru(embedding, state)
    return state


def attend(model, q, v):
    seen = torch.zeros(v.shape[1], dtype=torch.float64)
    for head in model.heads if len(v) else ():
        products = [linear(head.region, region).relu() * fc(head.question, q) for region in v]
        logits = torch.cat(
            [linear(head.score, fc(head.layer, x) if head.layer else x) for x in products]
        )
        seen = seen + logits.softmax(0) @ v
    return seen


def join(model, q, v):
    return fc(model.question_layer, q) * fc(model.image_layer, attend(model, q, v))


def classify(model, h):
    return linear(model.output, fc(model.classifier, h))


class Example:
    """One question, taken through the model on its own."""

    def __init__(self, trainer, questions, index):
        self.model, store = trainer.model, trainer.data.dataset.regions
        self.row, self.image = int(questions.rows[index]), int(questions.images[index])
        self.type, self.type_length = (
            int(questions.types[index]),
            int(questions.type_lengths[index]),
        )
        self.tokens = [int(token) for token in questions.tokens[index] if token]
        self.v = torch.tensor(store.features[store.span(self.image)]).double().requires_grad_()
        self.y = torch.tensor(questions.targets[[index]].toarray()[0]).double()
        self.top = int(self.y.argmax()) if self.y.any() else None
        cue = trainer.data.labels.cues("attention").get(self.row)
        self.cue = None if cue is None else cue.tolist()
        self.words = self.embed(self.tokens)
        self.q = read(self.model.encoder, self.words)
        self.h = join(self.model, self.q, self.v)
        self.z = classify(self.model, self.h)

    def embed(self, tokens):
        return self.model.encoder.embedding.weight[tokens]

    def logits(self, q=None, v=None):
        return classify(
            self.model, join(self.model, self.q if q is None else q, self.v if v is None else v)
        )

    def sensitivity(self, answers=None):
        total = self.z[self.y > 0 if answers is None else answers].sum()
        return torch.autograd.grad(total, self.v, create_graph=True)[0].sum(dim=1)


def bce(z, y):
    return sum(torch.log(1 + torch.exp(z[k])) - y[k] * z[k] for k in range(len(z)))


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else 0.0


def ce(pairs):
    return mean(-(y / y.sum()) @ z.log_softmax(0) for z, y in pairs if y.any())


def gradients(loss, parameters):
    return torch.autograd.grad(
        loss, list(parameters), retain_graph=True, allow_unused=True, materialize_grads=True
    )
