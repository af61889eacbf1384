"""This restates BUTD for one question at a time, and shares no code with the product."""

import torch


def linear(layer, inputs):
    weight = layer.gain * layer.direction / layer.direction.norm()
    return weight @ inputs + layer.bias


def fully_connected(layers, inputs):
    return linear(layers[0], inputs).relu()


def encode(encoder, embeddings):
    state = torch.zeros(encoder.gru.hidden_size, dtype=torch.float64)
    for embedding in embeddings:
        state = encoder.gru(embedding, state)
    return state


def attention_logit(head, question, region):
    joint = linear(head.region, region).relu() * fully_connected(head.question, question)
    if head.layer:
        joint = fully_connected(head.layer, joint)
    return linear(head.score, joint)


def attend(model, question, regions):
    attended = torch.zeros(regions.shape[1], dtype=torch.float64)
    if len(regions) == 0:
        return attended
    for head in model.heads:
        logits = torch.cat([attention_logit(head, question, region) for region in regions])
        attended = attended + logits.softmax(0) @ regions
    return attended


def join(model, question, regions):
    from_question = fully_connected(model.question_layer, question)
    from_image = fully_connected(model.image_layer, attend(model, question, regions))
    return from_question * from_image


def classify(model, joint):
    return linear(model.output, fully_connected(model.classifier, joint))


class Example:
    """An example is one question, taken through the model on its own."""

    def __init__(self, trainer, questions, index):
        self.model = trainer.model
        self.row = int(questions.rows[index])
        self.image = int(questions.images[index])
        self.type = int(questions.types[index])
        self.type_length = int(questions.type_lengths[index])
        self.tokens = [int(token) for token in questions.tokens[index] if token]

        store = trainer.data.dataset.regions
        features = store.features[store.span(self.image)]
        self.regions = torch.tensor(features).double().requires_grad_()
        self.targets = torch.tensor(questions.targets[[index]].toarray()[0]).double()
        self.top_answer = int(self.targets.argmax()) if self.targets.any() else None
        cue = trainer.data.labels.cues("attention").get(self.row)
        self.cue = None if cue is None else cue.tolist()

        self.words = self.embed(self.tokens)
        self.question = encode(self.model.encoder, self.words)
        self.joint = join(self.model, self.question, self.regions)
        self.logits = classify(self.model, self.joint)

    def embed(self, tokens):
        return self.model.encoder.embedding.weight[tokens]

    def logits_with_regions(self, regions):
        return classify(self.model, join(self.model, self.question, regions))

    def logits_with_question(self, question):
        return classify(self.model, join(self.model, question, self.regions))

    def sensitivity(self, answers=None):
        """Return each region's effect on some answers' logits, by default the right answers'."""
        if answers is None:
            answers = self.targets > 0
        total = self.logits[answers].sum()
        (gradient,) = torch.autograd.grad(total, self.regions, create_graph=True)
        return gradient.sum(dim=1)


def examples_of(trainer, questions):
    return [Example(trainer, questions, index) for index in range(len(questions))]
