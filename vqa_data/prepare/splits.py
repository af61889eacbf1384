"""Changing-priors splits, and the two in-domain hold-outs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vqa_data.errors import InputError
from vqa_data.question import Question
from vqa_data.regions import RegionStore
from vqa_data.text import content_words

Confounder = Literal["question_type", "keyword", "objects"]
TEST_SHARE = 1 / 3
HOLDOUT = 8000


def confounder_values(questions: Sequence[Question], confounder: Confounder, store: RegionStore) -> list[str]:
    """For each question, the thing that should predict its answer in training and mislead in the test."""
    if confounder == "question_type":
        return [question.question_type for question in questions]
    if confounder == "keyword":
        words = [content_words(question.text) for question in questions]
        uses = Counter(word for question in words for word in question)
        return [max(question, key=uses.__getitem__, default="") for question in words]
    if store.classes.max() < 0:
        raise InputError("--confounder objects needs regions with classes: --objects, or LXMERT's TSV files.")
    commonest = {}
    for image in {question.image for question in questions}:
        classes = Counter(store.classes[store.span(store.rows[image])].tolist())
        commonest[image] = str(max(classes, key=classes.__getitem__, default=""))
    return [commonest[question.image] for question in questions]


def choose_test(
    confounders: Sequence[str], answers: Sequence[str], shift: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Which questions are tested: each follows its (confounder, answer) group with probability `shift`."""
    groups = list(zip(confounders, answers, strict=True))
    tested = _tested_groups(Counter(groups), rng)
    with_group = np.array([group in tested for group in groups])
    at_random = rng.permutation(len(groups)) < round(TEST_SHARE * len(groups))
    return np.where(rng.random(len(groups)) < shift, with_group, at_random)


def _tested_groups(sizes: Counter[tuple[str, str]], rng: np.random.Generator) -> set[tuple[str, str]]:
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


def hold_out(questions: Sequence[Question], size: int | None, rng: np.random.Generator) -> dict[str, list[Question]]:
    """Split the training side at random into `train`, `val` and `id_test`."""
    if size is None and len(questions) < 10:
        raise InputError(f"Only {len(questions)} questions are left to train on, and at least 10 are needed.")
    size = size or min(HOLDOUT, len(questions) // 10)
    if 2 * size >= len(questions):
        raise InputError(
            f"--holdout {size:,} is taken twice, which leaves none of the {len(questions):,} training questions."
        )
    val, id_test, train = np.split(rng.permutation(len(questions)), [size, 2 * size])
    parts = {"train": train, "val": val, "id_test": id_test}
    return {name: [questions[row] for row in np.sort(rows)] for name, rows in parts.items()}
