"""Each method's loss is stated here once more, loop by loop.

A formula has its method's name, and takes the method, the model and a list of `Example`s.
"""

import numpy as np
import torch
from torch.nn import functional as F

from tests.trainables.kit import gradients
from tests.trainables.slow_butd import Example, attend, classify, encode, fully_connected, join
from trainables.data.questions import MASK, SPECIAL_TOKENS
from vqa_data.text import FUNCTION_WORDS


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else 0.0


def bce(logits, targets):
    """Return one question's binary cross-entropy, summed over the answers."""
    return sum(
        torch.log(1 + torch.exp(logit)) - target * logit
        for logit, target in zip(logits, targets, strict=True)
    )


def mean_cross_entropy(pairs):
    """Average the softmax loss over those pairs of logits and targets that have any target."""
    losses = []
    for logits, targets in pairs:
        if targets.any():
            losses.append(-(targets / targets.sum()) @ logits.log_softmax(0))
    return mean(losses)


class Reversal(torch.autograd.Function):
    @staticmethod
    def forward(context, inputs, factor):
        context.factor = factor
        return inputs.clone()

    @staticmethod
    def backward(context, gradient):
        return -context.factor * gradient, None


def butd(method, model, examples):
    return mean(bce(example.logits, example.targets) for example in examples)


def other_images(examples):
    """Map each image to the regions of the next one, in order of first appearance."""
    regions_of = {example.image: example.regions for example in examples}
    images = list(regions_of)
    next_images = images[1:] + images[:1]
    return {image: regions_of[other] for image, other in zip(images, next_images, strict=True)}


def random_image(method, model, examples):
    other_regions = other_images(examples)
    confidences = []
    for example in examples:
        if example.top_answer is not None:
            misled = example.logits_with_regions(other_regions[example.image])
            confidences.append(misled.softmax(0)[example.top_answer])
    return butd(method, model, examples) + 5 * mean(confidences)


def zero_out(method, model, examples):
    towards_zero = mean(bce(example.logits, 0 * example.targets) for example in examples)
    return butd(method, model, examples) + 2 * towards_zero


def hint(method, model, examples):
    def disorder(example):
        if not example.cue:
            return 0
        cue = example.cue
        if method.params.cues == "irrelevant":
            cue = [1 - score for score in cue]
        sensitivity = example.sensitivity()
        total = 0
        for i in range(len(cue)):
            for j in range(len(cue)):
                if cue[i] >= cue[j]:
                    total = total + (sensitivity[j] - sensitivity[i]).relu()
        return total / len(cue)

    return butd(method, model, examples) + 2 * mean(map(disorder, examples))


def regions_by_cue(example):
    """List an example's regions from the highest cue to the lowest."""
    return sorted(range(len(example.cue)), key=lambda region: -example.cue[region])


def scr_influential(example):
    """Return 1 for each influential region, and 0 for the others."""
    ranked = regions_by_cue(example)
    sixth_cue = example.cue[ranked[5]] if len(ranked) > 5 else 0
    threshold = sixth_cue - 1e-5
    if threshold < 0.2:
        threshold += 0.1
    return [int(score > threshold) for score in example.cue]


def scr_violation(proposal, influential, sensitivity):
    total = 0
    for other in range(len(influential)):
        side = influential[proposal] - influential[other]
        if side != 0:
            total = total + (side * (sensitivity[other] - sensitivity[proposal]) + 1e-4).relu()
    return total


def answer_distance(method, first, second):
    vectors = method.data.dataset.word_vectors
    if not vectors:
        return 1
    meanings = torch.tensor(vectors["answers"])
    return 1 - F.cosine_similarity(meanings[first], meanings[second], dim=0)


def scr(method, model, examples):
    influences = []
    criticisms = []
    leading_rivals = 0
    for example in examples:
        if not example.cue or example.top_answer is None:
            continue
        sensitivity = example.sensitivity()
        influential = scr_influential(example)
        proposals = regions_by_cue(example)[:5]
        violations = [scr_violation(proposal, influential, sensitivity) for proposal in proposals]
        violated_ranks = [rank for rank, violation in enumerate(violations) if violation > 0]
        rank = min(violated_ranks, key=violations.__getitem__, default=0)
        if violated_ranks:
            influences.append(violations[rank])

        region = rank if method.params.rank_as_region else proposals[rank]
        scores = example.logits.sigmoid()
        for rival in example.logits.topk(4).indices.tolist():
            lead = (scores[rival] - scores[example.top_answer]).relu()
            distance = answer_distance(method, rival, example.top_answer)
            leaning = example.sensitivity(rival)[region] - sensitivity[region]
            criticisms.append(lead * distance * influential[region] * leaning)
            if lead > 0:
                leading_rivals += 1

    assert influences and leading_rivals, "The examples should exercise both terms."
    added = 3 * mean(influences)
    if method.epoch > 2:
        added = added + 1000 * sum(criticisms) / (leading_rivals + 1e-4)
    return butd(method, model, examples) + method.params.strength * added


def adversarial(method, model, examples):
    def entropy(logits):
        return -sum(probability * probability.log() for probability in logits.softmax(0))

    guesses = []
    entropy_drops = []
    for example in examples:
        guess = method.adversary(Reversal.apply(example.question, 0.005))
        guesses.append((guess, example.targets))
        entropy_drops.append(entropy(method.adversary(example.question)) - entropy(example.logits))

    # The reward keeps its value, but its gradient reaches only the question encoder.
    reward = mean(entropy_drops)
    encoder = list(model.encoder.parameters())
    on_encoder = 0
    for gradient, parameter in zip(gradients(reward, encoder), encoder, strict=True):
        on_encoder = on_encoder + (gradient * parameter).sum()
    reward = reward.detach() + on_encoder - on_encoder.detach()

    added = mean_cross_entropy(guesses) - 0.05 * reward
    return butd(method, model, examples) + method.params.strength * added


def gradient_reversal(method, model, examples):
    step = method.progress * 16_000
    factor = np.clip((step - 2000) / 4000, 0, 1)
    adversary_losses = []
    for example in examples:
        guess = method.adversary(Reversal.apply(example.question, factor))
        adversary_losses.append(bce(guess, example.targets))
    return butd(method, model, examples) + method.params.strength * 0.005 * mean(adversary_losses)


def rubi(method, model, examples):
    masked = []
    question_only = []
    for example in examples:
        guess = method.question.layers(example.question.detach())
        is_early = method.epoch == 1 and method.params.unmasked  # The first of four epochs.
        mask = 1 if is_early else guess.sigmoid()
        masked.append((example.logits * mask, example.targets))
        question_only.append((method.question.head(guess), example.targets))
    return mean_cross_entropy(masked) + mean_cross_entropy(question_only)


def prior_of(method, example):
    """Return the mean training target of the example's question type."""
    train = method.data.train
    targets_of_type = train.targets.toarray()[train.types == example.type]
    return torch.tensor(targets_of_type.mean(axis=0)).double()


def prior_logits(method, example):
    prior = prior_of(method, example)
    smoothing = method.smoothing.sigmoid()
    return (prior + smoothing).log() - (1 - prior + smoothing).log()


def reweight(method, model, examples):
    total_loss = 0
    total_weight = 0
    for example in examples:
        priors = prior_of(method, example)
        for prior, logit, target in zip(priors, example.logits, example.targets, strict=True):
            total_loss = total_loss + (1 - prior) * bce([logit], [target])
            total_weight = total_weight + (1 - prior)
    return total_loss / total_weight


def bias_product(method, model, examples):
    return mean(
        bce(example.logits + prior_logits(method, example), example.targets) for example in examples
    )


def mixin_loss(method, example, joint, targets, entropy_weight):
    trusted = F.softplus(method.gate(joint)) * prior_logits(method, example)
    entropy = mean(-p * p.log() - (1 - p) * (1 - p).log() for p in trusted.sigmoid())
    return bce(classify(example.model, joint) + trusted, targets) + entropy_weight * entropy


def learned_mixin(method, model, examples, entropy_weight=0):
    return mean(
        mixin_loss(method, example, example.joint, example.targets, entropy_weight)
        for example in examples
    )


def learned_mixin_h(method, model, examples):
    return learned_mixin(method, model, examples, entropy_weight=0.36)


def without_favourites(example, logits):
    targets = example.targets.clone()
    targets[logits.topk(5).indices] = 0
    return targets


def css_without_regions(model, example):
    """Return the joint representation and the targets with the critical regions masked."""
    if not example.cue:
        return example.joint, example.targets
    sensitivity = example.sensitivity().detach()
    proposals = regions_by_cue(example)[:9]
    proposals.sort(key=lambda region: (-sensitivity[region].item(), region))
    masses = (10 * sensitivity[proposals]).softmax(0).cumsum(0)
    critical_count = max(int((masses <= 0.65).sum()), 1)
    critical = proposals[:critical_count]
    others = [region for region in range(len(example.cue)) if region not in critical]

    joint = join(model, example.question, example.regions[others])
    critical_logits = example.logits_with_regions(example.regions[critical])
    return joint, without_favourites(example, critical_logits)


def css_without_word(model, example):
    """Return the joint representation and the targets with the critical word masked."""

    def encode_masking(masked_places):
        tokens = list(example.tokens)
        for place in masked_places:
            tokens[place] = MASK
        return encode(model.encoder, example.embed(tokens))

    right_logits = example.logits[example.targets > 0].sum()
    (gradient,) = torch.autograd.grad(right_logits, example.words, retain_graph=True)
    sensitivity = gradient.sum(dim=1)
    maskable = range(example.type_length, len(example.tokens))
    critical = max(maskable, key=lambda place: sensitivity[place])
    others = [place for place in maskable if place != critical]

    joint = join(model, encode_masking([critical]), example.regions)
    critical_logits = example.logits_with_question(encode_masking(others))
    return joint, without_favourites(example, critical_logits)


def css(method, model, examples):
    """Return the loss of the second step. The first step is Learned-Mixin+H's."""
    counterfactual = css_without_regions if method.params.visual_share else css_without_word
    losses = []
    for example in examples:
        joint, targets = counterfactual(model, example)
        losses.append(mixin_loss(method, example, joint, targets, entropy_weight=0.36))
    return mean(losses)


def unshuffling(method, model, examples):
    losses_by_environment = {}
    for example in examples:
        environment = int(method.environment[example.row])
        hidden = fully_connected(model.classifier, example.joint)
        logits = method.weights[environment] @ hidden + method.biases[environment]
        losses_by_environment.setdefault(environment, []).append(bce(logits, example.targets))

    loss = mean(mean(losses) for losses in losses_by_environment.values())
    centre = mean(method.weights)
    variance = mean((weights - centre).norm() ** 2 for weights in method.weights)
    return loss + method.params.strength * variance


def gradient_supervision(method, model, examples):
    def added(example):
        if not example.cue or max(example.cue) <= 0.5:
            return 0
        masked = example.regions.detach().clone()
        for region, score in enumerate(example.cue):
            if score > 0.5:
                masked[region] = 0
        no_answer_loss = bce(example.logits_with_regions(masked), 0 * example.targets)
        if example.top_answer is None:
            return no_answer_loss

        top_logit = example.logits[example.top_answer]
        (gradient,) = torch.autograd.grad(top_logit, example.regions, create_graph=True)
        gradient = gradient.flatten()
        difference = (example.regions.detach() - masked).flatten()
        cosine = gradient @ difference / (gradient.norm() * difference.norm())
        return no_answer_loss + 3 * (1 - cosine)

    return butd(method, model, examples) + method.params.strength * mean(map(added, examples))


def cf_vqa_effects(method, example):
    """Return the total effect, the direct effect, and the logits of the two branches."""
    mean_region = example.regions.detach().sum(dim=0) / max(len(example.regions), 1)
    from_question = method.question.layers(example.question.detach())
    from_image = method.image.layers(mean_region)
    total = (example.logits + from_question + from_image).sigmoid()
    direct = (from_question.detach() + 2 * method.constant).sigmoid()
    return (total + 1e-12).log(), (direct + 1e-12).log(), from_question, from_image


def cf_vqa(method, model, examples):
    fused = []
    question_only = []
    image_only = []
    sharpness_losses = []
    for example in examples:
        total, direct, from_question, from_image = cf_vqa_effects(method, example)
        fused.append((total, example.targets))
        question_only.append((method.question.head(from_question), example.targets))
        image_only.append((method.image.head(from_image), example.targets))
        sharpness_losses.append(-total.detach().softmax(0) @ direct.log_softmax(0))
    return (
        mean_cross_entropy(fused)
        + mean_cross_entropy(question_only)
        + mean_cross_entropy(image_only)
        + mean(sharpness_losses)
    )


def ssl(method, model, examples):
    def normalised_logits(joints):
        centre = mean(joints)
        variance = mean((joint - centre) ** 2 for joint in joints)
        spread = (variance + 1e-5).sqrt()
        return [classify(model, (joint - centre) / spread) for joint in joints]

    other_regions = other_images(examples)
    misled_joints = [
        join(model, example.question, other_regions[example.image]) for example in examples
    ]
    all_logits = normalised_logits([example.joint for example in examples])
    all_misled = normalised_logits(misled_joints)

    losses = []
    confidences = []
    for example, logits, misled in zip(examples, all_logits, all_misled, strict=True):
        losses.append(bce(logits, example.targets))
        if example.top_answer is not None:
            confidences.append(misled.softmax(0)[example.top_answer])
    if method.epoch == 1:
        return mean(losses)
    return mean(losses) + method.params.strength * mean(confidences)


def gge(method, model, examples):
    def loss(example):
        def unexplained_by(explained):
            return 2 * example.targets * torch.sigmoid(-2 * example.targets * explained)

        guess = method.question.head(method.question.layers(example.question.detach()))
        prior = prior_of(method, example)
        branch_loss = bce(guess, unexplained_by(prior))
        backbone_loss = bce(example.logits, unexplained_by(guess.sigmoid() + prior))
        return branch_loss + backbone_loss

    return mean(map(loss, examples))


def routes(method):
    """Return the ids of no and yes, and the ids of all other answers."""
    answers = method.data.answers
    polar = [answers.index("no"), answers.index("yes")]
    others = [answer for answer in range(len(answers)) if answer not in polar]
    return polar, others


def concept_by_row(matrix):
    rows, concepts = matrix.nonzero()
    return dict(zip(rows, concepts, strict=True))


def gvqa(method, model, examples):
    polar, others = routes(method)
    words = [""] * SPECIAL_TOKENS + method.data.dataset.vocabulary.words
    cluster_of = method.membership.argmax(dim=1).tolist()
    concept_of_word = concept_by_row(method.lexicon.of_word)
    concept_of_answer = concept_by_row(method.lexicon.of_answer)

    routing_losses = []
    concept_losses = []
    cluster_losses = []
    answer_pairs = []
    for example in examples:
        wording = encode(method.reader, method.reader.embedding.weight[example.tokens])
        is_polar = example.top_answer in polar
        routing_losses.append(bce(method.router(wording), [is_polar]))

        subject_tokens = example.tokens[example.type_length :]
        subject = encode(model.encoder, example.embed(subject_tokens))
        first_hop = join(model, subject, example.regions)
        second_hop = join(model, subject + first_hop, example.regions)
        hidden = fully_connected(model.classifier, first_hop + second_hop)
        concept_logits = method.concept_head(hidden)

        asked = {concept_of_word[token] for token in subject_tokens if token in concept_of_word}
        answered = {concept_of_answer[answer] for answer in others if example.targets[answer] > 0}
        mentioned = asked | answered
        judged_clusters = {cluster_of[concept] for concept in mentioned}
        judged = [
            concept for concept, cluster in enumerate(cluster_of) if cluster in judged_clusters
        ]
        concept_targets = [concept in mentioned for concept in judged]
        concept_losses.append(bce(concept_logits[judged], concept_targets))

        cluster_logits = method.cluster_head(wording)
        seen = concept_logits.detach().sigmoid()
        if is_polar:
            content = [token for token in example.tokens if words[token] not in FUNCTION_WORDS]
            claimed = method.extractor(example.embed(content[-1]).detach())
            answer_pairs.append((method.verifier(seen * claimed), example.targets[polar]))
        elif example.top_answer is not None:
            right_cluster = cluster_of[concept_of_answer[example.top_answer]]
            cluster_losses.append(-cluster_logits.log_softmax(0)[right_cluster])
            wanted = cluster_logits.detach().softmax(0)[cluster_of]
            answer_pairs.append((method.answerer(seen * wanted)[others], example.targets[others]))

    return (
        mean(routing_losses)
        + mean(concept_losses)
        + mean(cluster_losses)
        + mean_cross_entropy(answer_pairs)
    )


def decomposed(method, model, examples):
    (no, yes), others = routes(method)
    attention_losses = []
    routing_losses = []
    mask_losses = []
    answer_losses = []
    for example in examples:
        words = example.words
        word_logits = torch.stack(
            [method.word_attention(word + method.places[place]) for place, word in enumerate(words)]
        )
        on_type = word_logits[:, 0].softmax(0)
        rest = [place for place in range(len(words)) if on_type[place] <= method.params.threshold]
        type_phrase = on_type @ words
        object_phrase = word_logits[rest, 1].softmax(0) @ words[rest]
        concept_phrase = word_logits[rest, 2].softmax(0) @ words[rest]
        attention_losses.append(mean(-on_type[place].log() for place in range(example.type_length)))

        is_polar = example.top_answer in (yes, no)
        routing_losses.append(bce(method.router(type_phrase), [is_polar]))

        plausible = method.mask(type_phrase).sigmoid()
        shares = plausible / plausible.sum()
        answers_of_type = prior_of(method, example).nonzero()[:, 0]
        mask_losses.append(mean(-shares[answer].log() for answer in answers_of_type))

        attended = attend(model, method.object(object_phrase), example.regions)
        image = fully_connected(model.image_layer, attended)
        scores = {}
        if is_polar:
            scores[yes] = (image @ method.concept(concept_phrase)).sigmoid()
            scores[no] = 1 - scores[yes]
        else:
            for answer in others:
                match = (image @ method.answer(method.meanings[answer])).sigmoid()
                scores[answer] = plausible[answer].detach() * match

        loss = 0
        for answer, score in scores.items():
            probability = score.clamp(1e-6, 1 - 1e-6)
            target = example.targets[answer]
            loss = loss - target * probability.log() - (1 - target) * (1 - probability).log()
        answer_losses.append(loss)

    return mean(answer_losses) + mean(attention_losses) + mean(routing_losses) + mean(mask_losses)


def actively_seeking(method, model, examples):
    """Adapt a real copy of the last layer's weights to each question, with autograd's gradients."""
    train = method.data.train
    scale = torch.outer(method.answer_scale, method.unit_scale)
    layer = model.output

    def frozen_hidden(example):
        return fully_connected(model.classifier, example.joint).detach()

    def support_of(example):
        question = train[np.flatnonzero(train.rows == example.row)]
        (rows,) = method.retriever.nearest(question, method.data.dataset.regions)
        support = []
        for row in rows:
            neighbour = Example(method.trainer, train, row)
            # The method stores these in half precision.
            support.append((frozen_hidden(neighbour).half().double(), neighbour.targets))
        return support

    def loss(example):
        support = support_of(example)
        weights = layer.gain * layer.direction / layer.direction.norm()
        for _ in range(method.params.steps):
            current = weights.detach().requires_grad_()
            support_loss = mean(
                bce(current @ hidden + layer.bias, targets) for hidden, targets in support
            )
            (gradient,) = torch.autograd.grad(support_loss, current)
            weights = weights - method.params.step_size * scale * gradient
        return bce(weights @ frozen_hidden(example) + layer.bias, example.targets)

    return mean(map(loss, examples))
