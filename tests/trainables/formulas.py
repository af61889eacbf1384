"""A loop-by-loop statement of each method's loss."""

import numpy as np
import torch
from torch.nn import functional as F

from tests.trainables.kit import Example, attend, bce, ce, classify, fc, gradients, join, mean, read
from trainables.data.questions import MASK, SPECIAL_TOKENS
from vqa_data.text import FUNCTION_WORDS


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -ctx.factor * gradient, None


def butd(method, model, examples):
    return mean(bce(e.z, e.y) for e in examples)


def other_images(examples):
    images = list({e.image: e.v for e in examples}.items())
    return {image: images[(place + 1) % len(images)][1] for place, (image, _) in enumerate(images)}


def random_image(method, model, examples):
    other = other_images(examples)
    misled = mean(
        e.logits(v=other[e.image]).softmax(0)[e.top] for e in examples if e.top is not None
    )
    return butd(method, model, examples) + 5 * misled


def zero_out(method, model, examples):
    return mean(bce(e.z, e.y) + 2 * bce(e.z, 0 * e.y) for e in examples)


def hint(method, model, examples):
    def disorder(e):
        if not e.cue:
            return 0
        cue = [1 - score for score in e.cue] if method.params.cues == "irrelevant" else e.cue
        s, n = e.sensitivity(), len(cue)
        return sum((s[j] - s[i]).relu() for i in range(n) for j in range(n) if cue[i] >= cue[j]) / n

    return butd(method, model, examples) + 2 * mean(map(disorder, examples))


def scr(method, model, examples):
    influences, criticisms, leads = [], [], 0
    vectors = method.data.dataset.word_vectors
    for e in examples:
        if not e.cue or e.top is None:
            continue
        s, ranked = e.sensitivity(), sorted(range(len(e.cue)), key=lambda i, e=e: -e.cue[i])
        threshold = (e.cue[ranked[5]] if len(ranked) > 5 else 0) - 1e-5
        threshold += 0.1 if threshold < 0.2 else 0
        m = [int(score > threshold) for score in e.cue]
        losses = [
            sum(((m[j] - m[k]) * (s[k] - s[j]) + 1e-4).relu() for k in ranked if m[k] != m[j])
            for j in ranked[:5]
        ]
        rank = min(
            (rank for rank, loss in enumerate(losses) if loss > 0),
            key=losses.__getitem__,
            default=0,
        )
        if losses[rank] > 0:
            influences.append(losses[rank])
        region = rank if method.params.rank_as_region else ranked[rank]
        for a in e.z.topk(4).indices.tolist():
            lead = (e.z[a].sigmoid() - e.z[e.top].sigmoid()).relu()
            unlike = (
                1 - F.cosine_similarity(*torch.tensor(vectors["answers"][[a, e.top]]), dim=0)
                if vectors
                else 1
            )
            criticisms.append(
                lead * unlike * m[ranked[rank]] * (e.sensitivity(a)[region] - s[region])
            )
            leads += bool(lead > 0)
    assert influences and leads
    criticism = sum(criticisms) / (leads + 1e-4) if method.epoch > 2 else 0
    return butd(method, model, examples) + method.params.strength * (
        3 * mean(influences) + 1000 * criticism
    )


def adversarial(method, model, examples):
    def entropy(z):
        return -sum(p * p.log() for p in z.softmax(0))

    adversary = ce((method.adversary(Reversal.apply(e.q, 0.005)), e.y) for e in examples)
    reward = mean(entropy(method.adversary(e.q)) - entropy(e.z) for e in examples)
    encoder = list(model.encoder.parameters())
    on_encoder = sum(
        (slope * p).sum() for slope, p in zip(gradients(reward, encoder), encoder, strict=True)
    )
    reward = reward.detach() + on_encoder - on_encoder.detach()
    return butd(method, model, examples) + method.params.strength * (adversary - 0.05 * reward)


def gradient_reversal(method, model, examples):
    factor = np.clip((method.progress * 16_000 - 2000) / 4000, 0, 1)
    adversary = mean(bce(method.adversary(Reversal.apply(e.q, factor)), e.y) for e in examples)
    return butd(method, model, examples) + method.params.strength * 0.005 * adversary


def rubi(method, model, examples):
    u = [method.question.layers(e.q.detach()) for e in examples]
    masked = ce((e.z * u.sigmoid(), e.y) for e, u in zip(examples, u, strict=True))
    return masked + ce((method.question.head(u), e.y) for e, u in zip(examples, u, strict=True))


def bias(method, e):
    train = method.data.train
    return torch.tensor(train.targets.toarray()[train.types == e.type].mean(axis=0)).double()


def beta(method, e):
    b, epsilon = bias(method, e), method.smoothing.sigmoid()
    return (b + epsilon).log() - (1 - b + epsilon).log()


def reweight(method, model, examples):
    pairs = [
        (1 - b, bce([z], [y]))
        for e in examples
        for b, z, y in zip(bias(method, e), e.z, e.y, strict=True)
    ]
    return sum(weight * loss for weight, loss in pairs) / sum(weight for weight, _ in pairs)


def bias_product(method, model, examples):
    return mean(bce(e.z + beta(method, e), e.y) for e in examples)


def mixin(method, model, e, h, y, weight):
    mixed = F.softplus(method.gate(h)) * beta(method, e)
    entropy = mean(-p * p.log() - (1 - p) * (1 - p).log() for p in mixed.sigmoid())
    return bce(classify(model, h) + mixed, y) + weight * entropy


def learned_mixin(method, model, examples):
    return mean(mixin(method, model, e, e.h, e.y, 0) for e in examples)


def learned_mixin_h(method, model, examples):
    return mean(mixin(method, model, e, e.h, e.y, 0.36) for e in examples)


def css(method, model, examples):
    """The second step. The first is Learned-Mixin+H."""

    def without_favourites(e, z):
        favourites = z.topk(5).indices.tolist()
        return torch.tensor(
            [0 if k in favourites else y for k, y in enumerate(e.y)], dtype=torch.float64
        )

    def visual(e):
        if not e.cue:
            return e.h, e.y
        s = e.sensitivity().detach()
        proposals = sorted(range(len(e.cue)), key=lambda i: -e.cue[i])[:9]
        proposals = sorted(sorted(proposals), key=lambda i: -s[i])
        masses = (10 * s[proposals]).softmax(0).cumsum(0)
        critical = proposals[: max(int((masses <= 0.65).sum()), 1)]
        rest = [i for i in range(len(e.cue)) if i not in critical]
        return join(model, e.q, e.v[rest]), without_favourites(e, e.logits(v=e.v[critical]))

    def verbal(e):
        s = torch.autograd.grad(e.z[e.y > 0].sum(), e.words, retain_graph=True)[0].sum(dim=1)
        critical = max(range(e.type_length, len(e.tokens)), key=lambda place: s[place])
        only = [
            token if place < e.type_length or place == critical else MASK
            for place, token in enumerate(e.tokens)
        ]
        without = [MASK if place == critical else token for place, token in enumerate(e.tokens)]
        y = without_favourites(e, e.logits(q=read(model.encoder, e.embed(only))))
        return join(model, read(model.encoder, e.embed(without)), e.v), y

    counterfactual = visual if method.params.visual_share else verbal
    return mean(mixin(method, model, e, *counterfactual(e), 0.36) for e in examples)


def unshuffling(method, model, examples):
    def environment_loss(n):
        members = [e for e in examples if method.environment[e.row] == n]
        return mean(
            bce(method.weights[n] @ fc(model.classifier, e.h) + method.biases[n], e.y)
            for e in members
        )

    variance = mean((w - mean(method.weights)).norm() ** 2 for w in method.weights)
    return (
        mean(map(environment_loss, {int(method.environment[e.row]) for e in examples}))
        + method.params.strength * variance
    )


def gradient_supervision(method, model, examples):
    def added(e):
        if not e.cue or max(e.cue) <= 0.5:
            return 0
        masked = torch.stack(
            [
                0 * region if score > 0.5 else region
                for region, score in zip(e.v, e.cue, strict=True)
            ]
        ).detach()
        loss = bce(e.logits(v=masked), 0 * e.y)
        if e.top is not None:
            slope = torch.autograd.grad(e.z[e.top], e.v, create_graph=True)[0].flatten()
            difference = (e.v.detach() - masked).flatten()
            loss = loss + 3 * (1 - slope @ difference / (slope.norm() * difference.norm()))
        return loss

    return butd(method, model, examples) + method.params.strength * mean(map(added, examples))


def cf_vqa_parts(method, e):
    u = method.question.layers(e.q.detach())
    from_image = method.image.layers(e.v.detach().sum(dim=0) / max(len(e.v), 1))
    total, direct = (e.z + u + from_image).sigmoid(), (u.detach() + 2 * method.constant).sigmoid()
    return (total + 1e-12).log(), (direct + 1e-12).log(), u, from_image


def cf_vqa(method, model, examples):
    parts = [(*cf_vqa_parts(method, e), e.y) for e in examples]
    return (
        ce((total, y) for total, _, _, _, y in parts)
        + ce((method.question.head(u), y) for _, _, u, _, y in parts)
        + ce((method.image.head(u), y) for _, _, _, u, y in parts)
        - mean(total.detach().softmax(0) @ direct.log_softmax(0) for total, direct, *_ in parts)
    )


def ssl(method, model, examples):
    def logits(joints):
        centre = mean(joints)
        spread = (mean((h - centre) ** 2 for h in joints) + 1e-5).sqrt()
        return [classify(model, (h - centre) / spread) for h in joints]

    other = other_images(examples)
    own, misled = (
        logits([e.h for e in examples]),
        logits([join(model, e.q, other[e.image]) for e in examples]),
    )
    confidence = mean(
        z.softmax(0)[e.top] for z, e in zip(misled, examples, strict=True) if e.top is not None
    )
    return mean(bce(z, e.y) for z, e in zip(own, examples, strict=True)) + (
        method.params.strength * confidence if method.epoch > 1 else 0
    )


def gge(method, model, examples):
    def loss(e):
        def target(x):
            return 2 * e.y * torch.sigmoid(-2 * e.y * x)

        u, b = method.question.head(method.question.layers(e.q.detach())), bias(method, e)
        return bce(u, target(b)) + bce(e.z, target(u.sigmoid() + b))

    return mean(map(loss, examples))


def routes(method):
    answers = method.data.answers
    polar = [answers.index("no"), answers.index("yes")]
    return polar, [k for k in range(len(answers)) if k not in polar]


def gvqa(method, model, examples):
    polar, others = routes(method)
    words = [""] * SPECIAL_TOKENS + method.data.dataset.vocabulary.words
    cluster_of = method.membership.argmax(dim=1).tolist()
    of_word, of_answer = (
        dict(zip(*table.nonzero(), strict=True))
        for table in (method.lexicon.of_word, method.lexicon.of_answer)
    )
    routing, concepts, clusters, answers = [], [], [], []
    for e in examples:
        wording, rest = (
            read(method.reader, method.reader.embedding.weight[e.tokens]),
            e.tokens[e.type_length :],
        )
        routing.append(bce(method.router(wording), [e.top in polar]))
        subject = read(model.encoder, e.embed(rest))
        glance = join(model, subject, e.v)
        c = method.concept_head(fc(model.classifier, glance + join(model, subject + glance, e.v)))
        positive = {of_word[t] for t in rest if t in of_word} | {
            of_answer[k] for k in others if e.y[k] > 0
        }
        judged = [i for i in range(len(c)) if cluster_of[i] in {cluster_of[p] for p in positive}]
        concepts.append(bce(c[judged], [i in positive for i in judged]))
        wanted, seen = method.cluster_head(wording), c.detach().sigmoid()
        if e.top in polar:
            claim = [t for t in e.tokens if words[t] not in FUNCTION_WORDS][-1]
            answers.append(
                (method.verifier(seen * method.extractor(e.embed(claim).detach())), e.y[polar])
            )
        elif e.top is not None:
            clusters.append(-wanted.log_softmax(0)[cluster_of[of_answer[e.top]]])
            answers.append(
                (
                    method.answerer(seen * wanted.detach().softmax(0)[cluster_of])[others],
                    e.y[others],
                )
            )
    return mean(routing) + mean(concepts) + mean(clusters) + ce(answers)


def decomposed(method, model, examples):
    (no, yes), others = routes(method)
    attention, routing, masks, answers = [], [], [], []
    for e in examples:
        logits = torch.stack(
            [method.word_attention(word + method.places[t]) for t, word in enumerate(e.words)]
        )
        on_type = logits[:, 0].softmax(0)
        rest = [t for t in range(len(e.words)) if on_type[t] <= method.params.threshold]
        kind, thing, concept = (
            on_type @ e.words,
            *(logits[rest, part].softmax(0) @ e.words[rest] for part in (1, 2)),
        )
        seen, plausible = (
            fc(model.image_layer, attend(model, method.object(thing), e.v)),
            method.mask(kind).sigmoid(),
        )
        attention.append(mean(-on_type[t].log() for t in range(e.type_length)))
        routing.append(bce(method.router(kind), [e.top in (yes, no)]))
        masks.append(
            mean(-(plausible[k] / plausible.sum()).log() for k in bias(method, e).nonzero()[:, 0])
        )
        holds = (seen @ method.concept(concept)).sigmoid()
        scores = {yes: holds, no: 1 - holds}
        if e.top not in scores:
            scores = {
                k: plausible[k].detach() * (seen @ method.answer(method.meanings[k])).sigmoid()
                for k in others
            }
        scores = {k: p.clamp(1e-6, 1 - 1e-6) for k, p in scores.items()}
        answers.append(
            sum(-e.y[k] * p.log() - (1 - e.y[k]) * (1 - p).log() for k, p in scores.items())
        )
    return mean(answers) + mean(attention) + mean(routing) + mean(masks)


def actively_seeking(method, model, examples):
    """With a real copy of the weights for each question, stepped by autograd."""
    trainer, train = method.trainer, method.data.train
    scale, layer = torch.outer(method.answer_scale, method.unit_scale), model.output

    def loss(e):
        rows = method.retriever.nearest(
            train[np.flatnonzero(train.rows == e.row)], method.data.dataset.regions
        )[0]
        support = [Example(trainer, train, row) for row in rows]
        support = [(fc(model.classifier, s.h).detach().half().double(), s.y) for s in support]
        weights = layer.gain * layer.direction / layer.direction.norm()
        for _ in range(method.params.steps):
            now = weights.detach().requires_grad_()
            slope = torch.autograd.grad(
                mean(bce(now @ x + layer.bias, y) for x, y in support), now
            )[0]
            weights = weights - method.params.step_size * scale * slope
        return bce(weights @ fc(model.classifier, e.h).detach() + layer.bias, e.y)

    return mean(map(loss, examples))
