"""Reads answers in any words from a user's files, as arrays of places in a vocabulary."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from goodhart.vqa.open_data import Rows
from goodhart.vqa.scorers import UNANSWERED
from study.errors import InputError, one_of, warn
from study.importing.request import EVERY_SPLIT
from study.importing.runs import Files
from study.record.blobs import Arrays
from study.record.splits import OOD_TEST, VAL
from vqa_data.answer_key import AnswerKey
from vqa_data.dataset import OPEN_SPLITS, DataSet
from vqa_data.scoring import ScoredAnswers, score_files, spelling_note
from vqa_data.sealed import SealedAnswers


class AnswerReader:
    """Every checkpoint that it reads must answer the same questions."""

    def __init__(self, data: DataSet, sealed: SealedAnswers, columns: Mapping[str, str]) -> None:
        labels = {split: data.labels(split) for split in OPEN_SPLITS} | sealed.labels
        self.keys = {split: AnswerKey.of_split(data, split, labels[split]) for split in labels}
        self._columns = columns
        self._places: dict[str, int] = {}
        self._misspelled: Counter[str] = Counter()  # By split.
        self.answered: Rows = {}

    def go_on_from(self, vocabulary: Sequence[str], answered: Rows) -> None:
        """Take over what the runs that a study has already have answered."""
        self._places = {text: place for place, text in enumerate(vocabulary) if place != UNANSWERED}
        self.answered = answered

    @property
    def vocabulary(self) -> list[str]:
        return ["", *self._places]

    def read(self, files: Files) -> Arrays:
        by_split = self._read_files(files)
        self.answered = self.answered or {split: own.rows for split, own in by_split.items()}
        self._require_same_questions(by_split)

        predictions = {}
        for split, scored in by_split.items():
            texts = scored.answers.categories
            places = [self._places.setdefault(text, len(self._places) + 1) for text in texts]
            smallest_type = np.min_scalar_type(len(self._places))
            predictions[split] = np.full(len(scored.key.ids), UNANSWERED, smallest_type)
            predictions[split][scored.rows] = np.array(places)[scored.answers.codes]
            self._misspelled[split] += scored.lost_to_spelling
        return predictions

    def notes(self, spelling: str) -> list[str]:
        """Return what the study's readers should know of the files that were read.

        The notes are stored in the open root, so they count nothing that takes sealed answers.
        """
        notes = []
        for split, key in self.keys.items():
            if 0 < len(self.answered.get(split, [])) < len(key.ids):
                notes.append(
                    f"The runs answer {len(self.answered[split]):,} of the {len(key.ids):,} "
                    f"questions of {split}, and are scored on those."
                )
        if self._misspelled[VAL] and spelling == "official":
            notes.append(f"On val, {spelling_note(self._misspelled[VAL])}")
        return notes

    def warn_of_test_sets(self, spelling: str) -> None:
        """Warn of test answers that lose their credit to their spelling. This is not stored."""
        lost = sum(count for split, count in self._misspelled.items() if split not in OPEN_SPLITS)
        if lost and spelling == "official":
            warn(f"On the test sets, {spelling_note(lost)}")

    def _read_files(self, files: Files) -> dict[str, ScoredAnswers]:
        by_split: dict[str, ScoredAnswers] = {}
        for column_split, paths in files.items():
            keys = self.keys
            if column_split != EVERY_SPLIT:
                keys = {column_split: self.keys[one_of("split", column_split, self.keys)]}
            for split, scored in score_files(paths, keys, self._columns).items():
                if not len(scored.rows):
                    continue
                if split in by_split:
                    raise InputError(f"two of its columns hold predictions for {split}. Keep one.")
                by_split[split] = scored

        for split in (VAL, OOD_TEST):
            if split not in by_split:
                raise InputError(
                    f"it answers no question of {split}. The honest pick needs val, and the "
                    "test-set pick ood_test. `goodhart splits` writes out those questions."
                )
        return by_split

    def _require_same_questions(self, by_split: Mapping[str, ScoredAnswers]) -> None:
        no_rows = np.zeros(0, np.int64)
        for split, key in self.keys.items():
            ours = by_split[split].rows if split in by_split else no_rows
            theirs = self.answered.get(split, no_rows)
            if not np.array_equal(ours, theirs):
                example = key.ids[int(np.setxor1d(ours, theirs)[0])]
                raise InputError(
                    f"it answers {len(ours):,} questions of {split} and the checkpoints before it "
                    f"{len(theirs):,}; only one side has question {example}. Scores on different "
                    "questions cannot be compared, so give every checkpoint the same ones."
                )
