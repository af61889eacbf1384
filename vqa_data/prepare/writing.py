"""Lays a data set's splits out on disk, with the answers of the test splits in `sealed/`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from safetensors.numpy import save

from study.errors import InputError
from study.files.stored import write_atomically, write_json, write_parquet
from vqa_data import dataset, sealed
from vqa_data.accuracy import Candidates, CreditRule, credits_of, normalise, trim
from vqa_data.prepare.cues import CueSet
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.text import TOKENISERS, spaced

LEAST_ANSWER_COUNT = 9
SMALL_TRAINING_SET = 10_000


def learn_vocabulary(train: Sequence[Question], recipe: Recipe) -> dataset.Vocabulary:
    # BUTD's threshold suits VQA's size, and would leave a small data set with hardly any answers.
    least = recipe.least_answer_count or (
        LEAST_ANSWER_COUNT if len(train) >= SMALL_TRAINING_SET else 1
    )
    majorities = Counter(question.answer for question in train)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, uses in Counter(
        answer for question in train for answer in question.answers
    ).items():
        spellings[normalise(spelling)][trim(spelling)] += uses
    answers = [
        max(spellings[answer], key=spellings[answer].__getitem__)
        for answer, count in sorted(majorities.items(), key=lambda item: (-item[1], item[0]))
        if count >= least and spellings[answer]
    ]
    if len(answers) < 2 and recipe.trains:
        raise InputError(
            f"Fewer than two answers occur {least} or more times in the training questions. "
            "Lower --min-answer-count or --shift, or bring more questions."
        )
    answers = answers or [
        train[0].answer
    ]  # Scoring needs no candidates, but the labels need a column.
    texts = {spaced(question.text, recipe.tokenising) for question in train}
    words = {word for tokenise in TOKENISERS.values() for text in texts for word in tokenise(text)}
    return dataset.Vocabulary(
        sorted(words), answers, sorted({question.question_type for question in train})
    )


def write_splits(
    path: Path,
    splits: Mapping[str, Sequence[Question]],
    vocabulary: dataset.Vocabulary,
    cue_sets: Mapping[str, CueSet],
    vectors: WordVectors | None,
    rule: CreditRule,
) -> None:
    write_json(path / dataset.VOCABULARY, vocabulary)
    if vectors:
        answers = [normalise(answer) for answer in vocabulary.answers]
        tables = {"words": vectors.of(vocabulary.words), "answers": vectors.of(answers)}
        write_atomically(path / dataset.WORD_VECTORS, save(tables))
    candidates = Candidates(vocabulary.answers)
    for split, questions in splits.items():
        columns = {
            name: [getattr(question, name) for question in questions]
            for name in ("id", "image", "text", "question_type")
        }
        write_parquet(path / "questions" / f"{split}.parquet", pa.table(columns))
        folder = "labels" if split in dataset.OPEN_SPLITS else sealed.FOLDER
        _write_labels(path / folder / f"{split}.parquet", questions, candidates, cue_sets, rule)


def _write_labels(
    path: Path,
    questions: Sequence[Question],
    candidates: Candidates,
    cue_sets: Mapping[str, CueSet],
    rule: CreditRule,
) -> None:
    ids: list[int] = []
    credits: list[float] = []
    offsets = [0]
    for question in questions:
        earned = dict(
            sorted(candidates.earning(credits_of(question.answers, question.scores, rule)).items())
        )
        ids += earned.keys()
        credits += earned.values()
        offsets.append(len(ids))
    columns = {
        "answer_type": [question.answer_type for question in questions],
        "answer": [question.answer for question in questions],
        "answers": pa.array([question.answers for question in questions], pa.list_(pa.string())),
        "candidates": pa.ListArray.from_arrays(offsets, pa.array(ids, pa.int32())),
        "credits": pa.ListArray.from_arrays(offsets, pa.array(credits, pa.float64())),
    }
    if any(question.scores is not None for question in questions):
        columns["scores"] = pa.array(
            [question.scores for question in questions], pa.list_(pa.float64())
        )
    for name, cues in cue_sets.items():
        columns[f"cues/{name}"] = pa.array(
            [cues.get(question.id) for question in questions], pa.list_(pa.float32())
        )
    write_parquet(path, pa.table(columns))
