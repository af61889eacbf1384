"""Phrases that several sections share."""

import re

from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.splits import ID_TEST, OOD_TEST, TRAIN, VAL

PICKS = {HONEST: "honest pick", TEST_SET: "test-set pick"}  # By rule.
_SPLITS = {TRAIN: "training", VAL: "validation", ID_TEST: "in-domain", OOD_TEST: "OOD"}


def pick_name(rule: str) -> str:
    return PICKS.get(rule, f"{rule} pick")


def with_pick_names(rules: str) -> str:
    """Return a list of rules with the two main ones called as their picks are."""
    return re.sub(r"\w+", lambda rule: PICKS.get(rule[0], rule[0]).removesuffix(" pick"), rules)


def split_name(split: str) -> str:
    """Return what a heading calls a split. A user's own keeps its name."""
    return _SPLITS.get(split, split)


def capitalised(text: str) -> str:
    """Return the text with a capital at its start. Unlike `str.capitalize`, it keeps the rest."""
    return text[:1].upper() + text[1:]


def has_groups(study: Study) -> bool:
    """Return whether the study scores groups of examples, and not only each split as a whole."""
    return len(study.groups) > 1


def score_heading(study: Study, split: str, group: str) -> str:
    """Return a score's name for people, such as "OOD, other"."""
    name = capitalised(_SPLITS[split]) if split in _SPLITS else split
    return f"{name}, {study.words.name_of(group)}" if has_groups(study) else name


def in_domain_title(study: Study, group: str) -> str:
    """Return the title of an axis of in-domain scores."""
    return f"In-domain {study.in_domain_scale.metric} ({_where(study, ID_TEST, group)})"


def ood_title(study: Study, group: str) -> str:
    """Return the title of an axis of scores on the test set."""
    return f"OOD {study.metric} ({_where(study, study.test, group)})"


def _where(study: Study, split: str, group: str) -> str:
    if not has_groups(study):
        return split
    return f"{split}, {study.words.name_of(group)}"
