"""These functions write a data set's splits, with the answers of the test splits in `sealed/`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from safetensors.numpy import save

from study.errors import InputError
from study.files.stored import write_atomically, write_json, write_parquet
from vqa_data import dataset, sealed
from vqa_data.accuracy import CandidateAnswers, credits_of, normalise, trim
from vqa_data.prepare.cues import CueSet
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.readers.word_vectors import WordVectors
from vqa_data.text import TOKENISERS, spaced

LEAST_ANSWER_COUNT = 9
SMALL_TRAINING_SET = 10_000


def learn_vocabulary(train: Sequence[Question], recipe: Recipe) -> dataset.Vocabulary:
    """Collect the words, candidate answers and question types of the training questions."""
    words = set()
    for text in {spaced(question.text) for question in train}:
        for tokenise in TOKENISERS.values():
            words.update(tokenise(text))
    return dataset.Vocabulary(
        words=sorted(words),
        answers=_candidate_answers(train, recipe),
        question_types=sorted({question.question_type for question in train}),
    )


def _candidate_answers(train: Sequence[Question], recipe: Recipe) -> list[str]:
    """Return the common majority answers, the commonest first, each in its commonest spelling."""
    # BUTD's threshold suits VQA's size, and would leave a small data set with hardly any answers.
    usual_least_count = LEAST_ANSWER_COUNT if len(train) >= SMALL_TRAINING_SET else 1
    least_count = recipe.min_answer_count or usual_least_count

    votes = Counter(answer for question in train for answer in question.answers)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, uses in votes.items():
        spellings[normalise(spelling)][trim(spelling)] += uses

    majorities = Counter(question.answer for question in train)
    candidates = []
    for answer in sorted(majorities, key=lambda answer: (-majorities[answer], answer)):
        if majorities[answer] >= least_count and spellings[answer]:
            commonest_spelling, _ = spellings[answer].most_common(1)[0]
            candidates.append(commonest_spelling)

    if len(candidates) < 2 and recipe.trains:
        raise InputError(
            f"Fewer than two answers occur {least_count} or more times in the training questions. "
            "Lower --min-answer-count or --shift, or bring more questions."
        )
    # Scoring needs no candidates, but the labels need a column.
    return candidates or [train[0].answer]


def write_splits(
    path: Path,
    splits: Mapping[str, Sequence[Question]],
    vocabulary: dataset.Vocabulary,
    cue_sets: Mapping[str, CueSet],
    vectors: WordVectors | None,
) -> None:
    """Write the vocabulary, its word vectors, and every split's questions and labels."""
    write_json(path / dataset.VOCABULARY, vocabulary)
    if vectors:
        answers = [normalise(answer) for answer in vocabulary.answers]
        tables = {"words": vectors.of(vocabulary.words), "answers": vectors.of(answers)}
        write_atomically(path / dataset.WORD_VECTORS, save(tables))
    candidates = CandidateAnswers(vocabulary.answers)
    for split, questions in splits.items():
        file_name = f"{split}.parquet"
        label_folder = "labels" if split in dataset.OPEN_SPLITS else sealed.FOLDER
        _write_questions(path / "questions" / file_name, questions)
        _write_labels(path / label_folder / file_name, questions, candidates, cue_sets)


def _write_questions(path: Path, questions: Sequence[Question]) -> None:
    columns = {
        "id": [question.id for question in questions],
        "image": [question.image for question in questions],
        "text": [question.text for question in questions],
        "question_type": [question.question_type for question in questions],
    }
    write_parquet(path, pa.table(columns))


def _write_labels(
    path: Path,
    questions: Sequence[Question],
    candidates: CandidateAnswers,
    cue_sets: Mapping[str, CueSet],
) -> None:
    # All questions' credits lie end to end, and `offsets` says where each question's begin.
    candidate_ids: list[int] = []
    credits: list[float] = []
    offsets = [0]
    for question in questions:
        earned = candidates.earning(credits_of(question.answers, question.scores))
        for candidate_id, credit in sorted(earned.items()):
            candidate_ids.append(candidate_id)
            credits.append(credit)
        offsets.append(len(candidate_ids))

    columns = {
        "answer_type": [question.answer_type for question in questions],
        "answer": [question.answer for question in questions],
        "answers": pa.array([question.answers for question in questions], pa.list_(pa.string())),
        "candidates": pa.ListArray.from_arrays(offsets, pa.array(candidate_ids, pa.int32())),
        "credits": pa.ListArray.from_arrays(offsets, pa.array(credits, pa.float64())),
    }
    if any(question.scores is not None for question in questions):
        scores = [question.scores for question in questions]
        columns["scores"] = pa.array(scores, pa.list_(pa.float64()))
    for name, cue_set in cue_sets.items():
        cues = [cue_set.get(question.id) for question in questions]
        columns[f"cues/{name}"] = pa.array(cues, pa.list_(pa.float32()))
    write_parquet(path, pa.table(columns))
