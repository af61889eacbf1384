"""Cue sets: for some questions, how much each region of the image matters, from 0 to 1."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from study.errors import DamagedRows, InputError, some_of, warn
from study.files.records import read_records
from vqa_data.cues import relevance, words_of
from vqa_data.prepare.recipe import Recipe, listed
from vqa_data.question import Question
from vqa_data.readers.names import EXPLANATIONS
from vqa_data.readers.pickles import read_mapping
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.regions import RegionStore
from vqa_data.text import cell_text, id_text, spaced

CueSet = dict[str, NDArray[np.float32]]


def read_cue_sets(
    recipe: Recipe, questions: Sequence[Question], store: RegionStore, damage: DamagedRows
) -> dict[str, CueSet]:
    cue_sets = {
        name: _read_cues(listed(paths), questions, store, damage)
        for name, paths in recipe.cues.items()
    }
    reason = ""
    if recipe.objects or recipe.images:
        reason = f"These regions were made here, {'largest object first' if recipe.objects else 'as a grid'}"
    elif store.counts.min() == store.counts.max():
        reason = f"Every image has {store.counts.max()} regions, so a cue's length proves nothing"
    if cue_sets and reason:
        warn(
            f"Cues go by position, and those of {some_of(cue_sets)} may belong to other features. {reason}. "
            "Use the very features that the cues were made for, or --explanations."
        )
    return cue_sets


def _read_cues(
    paths: Sequence[Path], questions: Sequence[Question], store: RegionStore, damage: DamagedRows
) -> CueSet:
    cues: CueSet = {}
    for path in paths:
        given = {
            str(key).removesuffix(".0"): value
            for key, value in read_mapping(path, "scores by id").items()
        }
        if not (cued := _named_in(given, questions, str(path))):
            raise InputError(
                f"{path} has a cue for none of the questions. Its keys should be question ids."
            )
        for question in cued:
            try:
                cue = _checked(given[question.id], store.counts[store.rows[question.image]])
                if not np.array_equal(cues.setdefault(question.id, cue), cue):
                    raise ValueError("an earlier file of the same set gives it another cue")
            except (ValueError, TypeError) as error:
                damage.report(f"{path}, question {question.id}", error)
    return cues


def _named_in(ids: Collection[str], questions: Sequence[Question], source: str) -> list[Question]:
    found: dict[str, Question] = {}
    for question in questions:
        if question.id in ids:
            other = found.setdefault(question.id, question)
            if (other.image, other.text) != (question.image, question.text):
                raise InputError(
                    f"{source}: id {question.id} is a different question in two splits, so its cue could be for "
                    "either. Give every question its own id."
                )
    if 0 < len(found) < len(ids):
        warn(
            f"{source}: {len(ids) - len(found):,} of its {len(ids):,} ids are of no question here, and are left out."
        )
    return list(found.values())


def _checked(value: object, regions: int) -> NDArray[np.float32]:
    if not isinstance(value, list | tuple | np.ndarray) or any(
        isinstance(score, list | tuple) for score in value
    ):
        raise ValueError("its cue is not a flat list of scores")
    scores = np.array(value, np.float32)
    if scores.shape != (regions,):
        raise ValueError(f"it has {scores.size} scores, and its image has {regions} regions")
    if not (np.abs(scores - 0.5) <= 0.5 + 1e-4).all():  # Cosines overshoot 1 by rounding.
        raise ValueError("it has a score that is not a number from 0 to 1")
    return scores.clip(0, 1)


def read_explanations(paths: Sequence[Path]) -> dict[str, list[str]]:
    """The words of all of each question's explanations."""
    words: dict[str, list[str]] = {}
    for records in (read_records(path, EXPLANATIONS) for path in paths):
        for row, (key, cell) in enumerate(records.rows("id", "explanation")):
            sentences = cell if isinstance(cell, list) else [cell]
            if not isinstance(key, str | int | float) or not all(
                isinstance(each, str | None) for each in sentences
            ):
                raise InputError(
                    f"{records.place(row)}: expected a question id and its sentences. Mend it there."
                )
            words.setdefault(id_text(key), []).extend(
                words_of(spaced(" ".join(map(cell_text, sentences))))
            )
    return words


class NamedRegions:
    """Regions whose classes have names, so that words can point at them."""

    def __init__(
        self, store: RegionStore, class_names: Sequence[str], vectors: WordVectors | None
    ) -> None:
        if not class_names or store.classes.max() < 0:
            raise InputError(
                "--explanations and --derive-cues need each region's class name. Use --objects, or features with "
                "class ids (LXMERT's TSV files) together with --class-names."
            )
        if store.classes.max() >= len(class_names):
            raise InputError(
                f"--class-names lists {len(class_names)} classes, and the features use id {store.classes.max()}."
            )
        self._store, self._vectors = store, vectors
        self._names = [spaced(cell_text(name)) for name in class_names]

    def mentioned(
        self, questions: Sequence[Question], words: Callable[[Question], list[str]]
    ) -> CueSet:
        """A question has no cue if its words point at no region."""
        cues = {}
        for question in questions:
            classes = self._store.classes[self._store.span(self._store.rows[question.image])]
            if (scores := relevance(words(question), classes, self._names, self._vectors)).any():
                cues[question.id] = scores
        return cues


def cues_from_explanations(
    explanations: Mapping[str, list[str]], questions: Sequence[Question], regions: NamedRegions
) -> CueSet:
    explained = _named_in(explanations, questions, "--explanations")
    if not (cues := regions.mentioned(explained, lambda question: explanations[question.id])):
        raise InputError(
            "No explanation mentions a class in its image. Are its keys the question ids?"
        )
    return cues


def derived_cues(questions: Sequence[Question], regions: NamedRegions) -> CueSet:
    """The objects that a question or its majority answer names."""
    if not (
        cues := regions.mentioned(
            questions, lambda question: words_of(spaced(f"{question.text} {question.answer}"))
        )
    ):
        raise InputError(
            "--derive-cues: no question or answer names a class in its image. Check the class names."
        )
    return cues
