"""Keeps a study's sealed scores up to date with its predictions."""

import math
from collections.abc import Iterable

import numpy as np

from study.errors import DamagedError, InputError
from study.places.address import map_at_once
from study.record.blobs import Arrays
from study.record.facts import Scored
from study.record.info import Change, StudyInfo
from study.record.labelled import split_of
from study.record.open_root import OpenRoot
from study.record.outputs import Output, outputs_in
from study.record.root import Root
from study.record.sighted_root import SightedRoot
from study.record.splits import Scores, by_name
from study.scoring.scorer import Makers, Scorer

OUTCOME_ROUNDING = 0.25  # In points. Earlier formats rounded every outcome to a byte.
_SCORE_ROUNDING = 1e-6
_THREADS = 4


def attach_missing(root: Root, makers: Makers) -> None:
    for name, make in makers.items():
        if not root.has_intact(name):
            root.attach(name, make())


def require_same_labels(root: OpenRoot, sighted: SightedRoot, scorer: Scorer) -> None:
    """Raise InputError if the study has scores from other labels, since those must not mix."""
    seal = root.info.seal
    if seal and seal.labels != scorer.seal.labels and sighted.has_scores:
        raise InputError(
            f"{root.folder.path} was scored with other sealed labels than these. Name those with "
            f"--sealed, or delete {root.folder.sighted} to score everything anew."
        )


def with_seal(info: StudyInfo, sighted: SightedRoot, scorer: Scorer) -> StudyInfo:
    """Keep the scorer's labels in the sighted root, and return settings that name them.

    The seal is in the open root because that outlives the sighted one.
    """
    if info.seal == scorer.seal:
        attach_missing(sighted, scorer.attachments())
        return info
    for name, make in scorer.attachments().items():
        sighted.attach(name, make())
    if info.seal and info.seal.labels != scorer.seal.labels:
        change = Change("sealed labels", None, "other labels")
        info = info.with_changes([change], sealed_scores_existed=True)
    return info.replace(seal=scorer.seal)


def unscored(root: OpenRoot, sighted: SightedRoot, scorer: Scorer) -> list[Output]:
    scored = sighted.scored_with(scorer.seal)
    return [
        output
        for output in outputs_in(root)
        if output.checkpoint not in scored or scored[output.checkpoint].outcomes is None
    ]


def score(outputs: Iterable[Output], root: OpenRoot, sighted: SightedRoot, scorer: Scorer) -> None:
    """Score these outputs, and store whatever differs from what the sighted root has.

    If some predictions are damaged, this raises DamagedError after it has scored the rest.
    """
    scored = sighted.scored_with(scorer.seal)

    def new_fact(output: Output) -> Scored | DamagedError | None:
        try:
            predictions = output.read(root)
        except DamagedError as error:
            return error
        if not has_sealed_split(predictions, root.info):
            return None
        scores, outcomes = scorer.score(predictions)
        stored = scored.get(output.checkpoint)
        if stored and stored.outcomes and agrees(stored, scores, outcomes, sighted):
            return None
        return sighted.with_stored_outcomes(output.checkpoint, scorer.seal, scores, outcomes)

    damage = None
    for result in map_at_once(new_fact, outputs, _THREADS):
        if isinstance(result, Scored):
            sighted.add(result)
        else:
            damage = damage or result
    if damage:
        raise damage


def has_sealed_split(predictions: Arrays, info: StudyInfo) -> bool:
    """Return whether there is anything to score. An export may have left it out."""
    return not set(map(split_of, predictions)) <= set(info.open_splits)


def agrees(stored: Scored, scores: Scores, outcomes: Arrays, sighted: SightedRoot) -> bool:
    """Return whether stored scores, and any outcomes with them, are the ones just worked out."""
    if first_difference(stored.scores, scores):
        return False
    if stored.outcomes is None:
        return True
    try:
        kept = sighted.outcomes(stored.outcomes)
    except DamagedError:
        return False
    return all(
        split in kept and np.allclose(kept[split], points, rtol=0, atol=OUTCOME_ROUNDING)
        for split, points in outcomes.items()
    )


def first_difference(stored: Scores, expected: Scores) -> str | None:
    """Return the name of the first `expected` score that is stored otherwise, or not at all."""
    stored_by_name = by_name(stored)
    for name, value in by_name(expected).items():
        kept = stored_by_name.get(name, math.nan)
        if not math.isclose(kept, value, rel_tol=0, abs_tol=_SCORE_ROUNDING):
            return name
    return None
