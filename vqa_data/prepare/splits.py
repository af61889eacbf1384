"""These functions make a changing-priors split, and the two in-domain hold-outs.

A data set must come out the same from the same seed, so the order of the random draws must stay.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from study.errors import InputError
from vqa_data import text
from vqa_data.confounders import commonest_objects, keywords
from vqa_data.prepare.recipe import HoldoutBy, Recipe
from vqa_data.question import Question
from vqa_data.regions import RegionStore

TEST_SHARE = 1 / 3
HOLDOUT = 8000
HOLDOUTS = ("val", "id_test")

_Group = tuple[str, str]  # A value of the confounder, and a majority answer.


def confounder_values(
    questions: Sequence[Question], recipe: Recipe, store: RegionStore | None, shift: float
) -> list[str]:
    """Return each question's value of the confounder, and refuse to shift on a single value."""
    confounder = recipe.confounder or "question_type"
    if confounder == "keyword":
        values = keywords([question.text for question in questions], text.TOKENISING)
    elif confounder == "objects":
        values = commonest_objects([question.image for question in questions], store)
    else:
        values = [question.question_type for question in questions]
    if shift and len(set(values)) == 1:
        raise _single_value_error(confounder, values[0], questions)
    return values


def _single_value_error(confounder: str, value: str, questions: Sequence[Question]) -> InputError:
    other_confounder = "question_type" if confounder == "keyword" else "keyword"
    remedies = [f"--confounder {other_confounder}"]
    if confounder == "question_type":
        derived_types = {text.question_type(question.text) for question in questions}
        if len(derived_types) > 1:
            remedies.append(
                "--column question_type= "
                f"(which derives {len(derived_types)} types from the wording)"
            )
    remedies.append("--test-questions")
    return InputError(
        f"The confounder {confounder} has 1 value, '{value}', so --shift would change no prior and "
        f"only keep whole answers out of training. Pass {', '.join(remedies)} or, for a random "
        "split, --shift 0."
    )


def choose_test(
    confounders: Sequence[str], answers: Sequence[str], shift: float, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Return which questions go to the test set.

    Each question follows its group of (confounder, answer) with probability `shift`, and is
    otherwise placed at random.
    """
    groups = list(zip(confounders, answers, strict=True))
    tested_groups = _choose_test_groups(Counter(groups), rng)
    tested_with_group = np.array([group in tested_groups for group in groups])
    tested_at_random = rng.permutation(len(groups)) < round(TEST_SHARE * len(groups))
    follows_group = rng.random(len(groups)) < shift
    return np.where(follows_group, tested_with_group, tested_at_random)


def _choose_test_groups(sizes: Counter[_Group], rng: np.random.Generator) -> set[_Group]:
    """Choose groups that hold about `TEST_SHARE` of the questions of each confounder value."""
    groups_by_value = defaultdict(list)
    for value, answer in sorted(sizes, key=lambda group: (-sizes[group], group)):
        groups_by_value[value].append((value, answer))
    groups_in_training = Counter(answer for _, answer in sizes)
    recurring_answers = {answer for answer, count in groups_in_training.items() if count > 1}

    tested = set()
    for groups in groups_by_value.values():
        # The two commonest answers go to opposite sides, so that the prior always changes.
        leaders = _shuffled(groups[:2], rng)
        others = _shuffled(groups[2:], rng)
        needs_leader = len(groups) > 1
        room = TEST_SHARE * sum(sizes[group] for group in groups)
        for group in leaders + others:
            _, answer = group
            # As in VQA-CP, an answer is still trained on under some other value where it can be.
            if answer in recurring_answers and groups_in_training[answer] == 1:
                continue
            if group in leaders:
                if not needs_leader:
                    continue
                needs_leader = False
            elif sizes[group] / 2 > room:
                continue
            tested.add(group)
            room -= sizes[group]
            groups_in_training[answer] -= 1
    return tested


def _shuffled(groups: list[_Group], rng: np.random.Generator) -> list[_Group]:
    return [groups[index] for index in rng.permutation(len(groups))]


def hold_out(
    questions: Sequence[Question],
    size: int | None,
    rng: np.random.Generator,
    names: Sequence[str] = HOLDOUTS,
    by: HoldoutBy = "question",
) -> dict[str, list[Question]]:
    """Take each of the named splits out of the questions at random, and leave the rest as `train`.

    When whole images are held out, each split is filled to `size` or just past it.
    """
    if names and size is None and len(questions) < 10:
        raise InputError(
            f"Only {len(questions)} questions are left to train on, and at least 10 are needed."
        )
    size = size or min(HOLDOUT, len(questions) // 10)
    if names and len(names) * size >= len(questions):
        raise InputError(
            f"--holdout {size:,} for {' and for '.join(names)} leaves none of the "
            f"{len(questions):,} to train on."
        )

    # A unit is what is held out whole: an image, or a single question.
    if by == "image":
        _, units = np.unique([question.image for question in questions], return_inverse=True)
    else:
        units = np.arange(len(questions))
    unit_sizes = np.bincount(units)
    remaining = rng.permutation(len(unit_sizes))
    held_out = {}
    for name in names:
        units_needed = np.searchsorted(np.cumsum(unit_sizes[remaining]), size) + 1
        held_out[name] = remaining[:units_needed]
        remaining = remaining[units_needed:]

    units_by_split = {"train": remaining, **held_out}
    return {
        split: list(compress(questions, np.isin(units, split_units)))
        for split, split_units in units_by_split.items()
    }
