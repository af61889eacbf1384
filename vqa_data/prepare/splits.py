"""Changing-priors splits, and the two in-domain hold-outs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from vqa_data import text
from vqa_data.confounders import commonest_objects, keywords
from vqa_data.dataset import HoldoutBy
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.regions import RegionStore

TEST_SHARE = 1 / 3
HOLDOUT = 8000
HOLDOUTS = ("val", "id_test")


def confounder_values(
    questions: Sequence[Question], recipe: Recipe, store: RegionStore | None, shift: float
) -> list[str]:
    """For each question, the thing that should predict its answer in training and mislead in the test."""
    confounder = recipe.confounder or "question_type"
    if confounder == "keyword":
        values = keywords([question.text for question in questions], recipe.tokenising)
    elif confounder == "objects":
        values = commonest_objects([question.image for question in questions], store)
    else:
        values = [question.question_type for question in questions]
    if shift and len(set(values)) == 1:
        remedies = [
            f"--confounder {'question_type' if confounder == 'keyword' else 'keyword'}",
            "--test-questions",
        ]
        if (
            confounder == "question_type"
            and (types := len({text.question_type(q.text) for q in questions})) > 1
        ):
            remedies.insert(
                1, f"--column question_type= (which derives {types} types from the wording)"
            )
        raise InputError(
            f"The confounder {confounder} has 1 value, '{values[0]}', so --shift would change no prior and only keep "
            f"whole answers out of training. Pass {', '.join(remedies)} or, for a random split, --shift 0."
        )
    return values


def choose_test(
    confounders: Sequence[str], answers: Sequence[str], shift: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Which questions are tested: each follows its (confounder, answer) group with probability `shift`."""
    groups = list(zip(confounders, answers, strict=True))
    tested = _tested_groups(Counter(groups), rng)
    with_group = np.array([group in tested for group in groups])
    at_random = rng.permutation(len(groups)) < round(TEST_SHARE * len(groups))
    return np.where(rng.random(len(groups)) < shift, with_group, at_random)


def _tested_groups(
    sizes: Counter[tuple[str, str]], rng: np.random.Generator
) -> set[tuple[str, str]]:
    by_confounder = defaultdict(list)
    for group, _ in sorted(sizes.items(), key=lambda item: (-item[1], item[0])):
        by_confounder[group[0]].append(group)
    groups_left = Counter(answer for _, answer in sizes)
    recurring = {answer for answer, count in groups_left.items() if count > 1}
    tested = set()
    for groups in by_confounder.values():
        # The two commonest answers part ways, so that the prior always changes.
        leaders = [groups[index] for index in rng.permutation(min(2, len(groups)))]
        others = [groups[2 + index] for index in rng.permutation(len(groups[2:]))]
        room, leader_tested = TEST_SHARE * sum(sizes[group] for group in groups), len(groups) == 1
        for group in leaders + others:
            # As in VQA-CP, an answer is still trained on under some other confounder where it can be.
            spare = group[1] not in recurring or groups_left[group[1]] > 1
            if spare and (not leader_tested if group in leaders else sizes[group] / 2 <= room):
                tested.add(group)
                leader_tested = leader_tested or group in leaders
                room -= sizes[group]
                groups_left[group[1]] -= 1
    return tested


def hold_out(
    questions: Sequence[Question],
    size: int | None,
    rng: np.random.Generator,
    names: Sequence[str] = HOLDOUTS,
    by: HoldoutBy = "question",
) -> dict[str, list[Question]]:
    """Takes each of `names` out of the training side at random. By image, each is filled to `size` or just past it."""
    if names and size is None and len(questions) < 10:
        raise InputError(
            f"Only {len(questions)} questions are left to train on, and at least 10 are needed."
        )
    size = size or min(HOLDOUT, len(questions) // 10)
    if names and len(names) * size >= len(questions):
        raise InputError(
            f"--holdout {size:,} for {' and for '.join(names)} leaves none of the {len(questions):,} to train on."
        )
    groups = (
        np.unique([q.image for q in questions], return_inverse=True)[1]
        if by == "image"
        else np.arange(len(questions))
    )
    sizes = np.bincount(groups)
    left, parts = rng.permutation(len(sizes)), {}
    for name in names:
        parts[name], left = np.split(left, [np.searchsorted(np.cumsum(sizes[left]), size) + 1])
    return {
        name: list(compress(questions, np.isin(groups, taken)))
        for name, taken in {"train": left, **parts}.items()
    }
