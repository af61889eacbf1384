"""These functions read or derive cue sets.

A question's cue says how much each region of its image matters, from 0 to 1.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from study.errors import DamagedRows, InputError, some_of, warn
from study.files.records import read_records
from study.files.text import cell_text
from vqa_data.cues import relevance, words_of
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.readers.names import EXPLANATIONS
from vqa_data.readers.pickles import read_mapping
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.regions import RegionStore
from vqa_data.text import id_text, spaced

CueSet = dict[str, NDArray[np.float32]]  # The cues by question id.

_ROUNDING_ERROR = 1e-4  # Scores that are cosines overshoot 1 by up to this much.


def read_cue_sets(
    recipe: Recipe, questions: Sequence[Question], store: RegionStore, damage: DamagedRows
) -> dict[str, CueSet]:
    """Read the sets that `--cues` names, and warn if they may be for other regions."""
    cue_sets = {
        name: _read_cue_set(paths, questions, store, damage) for name, paths in recipe.cues.items()
    }
    doubt = _reason_to_doubt_positions(recipe, store)
    if cue_sets and doubt:
        warn(
            f"Cues go by position, and those of {some_of(cue_sets)} may belong to other features. "
            f"{doubt}. Use the very features that the cues were made for, or --explanations."
        )
    return cue_sets


def read_explanations(paths: Sequence[Path]) -> dict[str, list[str]]:
    """Return the words of all of each question's explanations, by question id."""
    words_by_id: dict[str, list[str]] = {}
    for path in paths:
        records = read_records(path, EXPLANATIONS)
        for row, (question_id, cell) in enumerate(records.rows("id", "explanation")):
            sentences = cell if isinstance(cell, list) else [cell]
            are_text = all(isinstance(sentence, str | None) for sentence in sentences)
            if not (isinstance(question_id, str | int | float) and are_text):
                raise InputError(
                    f"{records.place(row)}: expected a question id and its sentences. Fix it there."
                )
            text = " ".join(map(cell_text, sentences))
            words = words_by_id.setdefault(id_text(question_id), [])
            words.extend(words_of(spaced(text)))
    return words_by_id


class NamedRegions:
    """These regions' classes have names, so that words can point at them."""

    def __init__(
        self, store: RegionStore, class_names: Sequence[str], vectors: WordVectors | None
    ) -> None:
        highest_class = store.classes.max()
        if not class_names or highest_class < 0:
            raise InputError(
                "--explanations and --derive-cues need each region's class name. Use --objects, or "
                "features with class ids (LXMERT's TSV files) together with --class-names."
            )
        if highest_class >= len(class_names):
            raise InputError(
                f"--class-names lists {len(class_names)} classes, "
                f"and the features use id {highest_class}."
            )
        self._store = store
        self._vectors = vectors
        self._names = [spaced(cell_text(name)) for name in class_names]

    def mentioned(
        self, questions: Sequence[Question], words_for: Callable[[Question], list[str]]
    ) -> CueSet:
        """Return a cue for each question whose words point at some region of its image."""
        cues = {}
        for question in questions:
            span = self._store.span(self._store.rows[question.image])
            classes = self._store.classes[span]
            scores = relevance(words_for(question), classes, self._names, self._vectors)
            if scores.any():
                cues[question.id] = scores
        return cues


def cues_from_explanations(
    explanations: Mapping[str, list[str]], questions: Sequence[Question], regions: NamedRegions
) -> CueSet:
    """Return cues that mark the objects that each question's explanations mention."""
    explained = _questions_with_ids(explanations, questions, "--explanations")
    cues = regions.mentioned(explained, lambda question: explanations[question.id])
    if not cues:
        raise InputError(
            "No explanation mentions a class in its image. Are its keys the question ids?"
        )
    return cues


def derived_cues(questions: Sequence[Question], regions: NamedRegions) -> CueSet:
    """Return cues that mark the objects that each question or its majority answer names."""

    def words_for(question: Question) -> list[str]:
        return words_of(spaced(f"{question.text} {question.answer}"))

    cues = regions.mentioned(questions, words_for)
    if not cues:
        raise InputError(
            "--derive-cues: no question or answer names a class in its image. "
            "Check the class names."
        )
    return cues


def _reason_to_doubt_positions(recipe: Recipe, store: RegionStore) -> str | None:
    """Return why a cue of the right length may still be for other regions, if it may."""
    if recipe.objects:
        return "These regions were made here, largest object first"
    if recipe.images:
        return "These regions were made here, as a grid"
    if store.counts.min() == store.counts.max():
        return f"Every image has {store.counts.max()} regions, so a cue's length proves nothing"
    return None


def _read_cue_set(
    paths: Sequence[Path], questions: Sequence[Question], store: RegionStore, damage: DamagedRows
) -> CueSet:
    cues: CueSet = {}
    for path in paths:
        mapping = read_mapping(path, "scores by id")
        scores_by_id = {str(key).removesuffix(".0"): scores for key, scores in mapping.items()}
        cued_questions = _questions_with_ids(scores_by_id, questions, str(path))
        if not cued_questions:
            raise InputError(
                f"{path} has a cue for none of the questions. Its keys should be question ids."
            )
        for question in cued_questions:
            regions = store.counts[store.rows[question.image]]
            try:
                cue = _checked_cue(scores_by_id[question.id], regions)
                first_cue = cues.setdefault(question.id, cue)
                if not np.array_equal(first_cue, cue):
                    raise ValueError("an earlier file of the same set gives it another cue")
            except (ValueError, TypeError) as error:
                damage.report(f"{path}, question {question.id}", error)
    return cues


def _questions_with_ids(
    ids: Collection[str], questions: Sequence[Question], source: str
) -> list[Question]:
    """Return the questions that a file's ids name, and warn of ids that name none."""
    by_id: dict[str, Question] = {}
    for question in questions:
        if question.id not in ids:
            continue
        first = by_id.setdefault(question.id, question)
        if first.image != question.image or first.text != question.text:
            raise InputError(
                f"{source}: id {question.id} is a different question in two splits, so its cue "
                "could be for either. Give every question its own id."
            )
    if 0 < len(by_id) < len(ids):
        warn(
            f"{source}: {len(ids) - len(by_id):,} of its {len(ids):,} ids are of no question here, "
            "and are left out."
        )
    return list(by_id.values())


def _checked_cue(value: object, regions: int) -> NDArray[np.float32]:
    """Return a cue as an array, or raise `ValueError` if it is not a score for each region."""
    is_flat_list = isinstance(value, list | tuple | np.ndarray) and not any(
        isinstance(score, list | tuple) for score in value
    )
    if not is_flat_list:
        raise ValueError("its cue is not a flat list of scores")
    scores = np.array(value, np.float32)
    if scores.shape != (regions,):
        raise ValueError(f"it has {scores.size} scores, and its image has {regions} regions")
    in_range = (scores >= -_ROUNDING_ERROR) & (scores <= 1 + _ROUNDING_ERROR)
    if not in_range.all():
        raise ValueError("it has a score that is not a number from 0 to 1")
    return scores.clip(0, 1)
