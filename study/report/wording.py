"""Phrases that several sections share."""

from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.record.splits import ID_TEST

PICKS = {HONEST: "honest pick", TEST_SET: "test-set pick"}  # By rule.


def capitalised(text: str) -> str:
    """Return the text with a capital at its start. Unlike `str.capitalize`, it keeps the rest."""
    return text[:1].upper() + text[1:]


def has_groups(study: Study) -> bool:
    """Return whether the study scores groups of examples, and not only each split as a whole."""
    return len(study.groups) > 1


def score_heading(study: Study, split: str, group: str) -> str:
    """Return a score's name for people, such as "ood_test all"."""
    if not has_groups(study):
        return split
    return f"{split} {study.words.name_of(group)}"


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
