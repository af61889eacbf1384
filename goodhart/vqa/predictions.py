"""A checkpoint's answers, in VQA's official format for results."""

import pandas as pd

from goodhart.vqa.answers import vocabulary
from study.errors import InputError, one_of
from study.record.attachments import VOCABULARY, examples_of
from study.record.record import Record
from study.record.splits import VAL


def stored_answers(record: Record, trial: str, epoch: int, split: str) -> pd.DataFrame:
    """Return the `id` of each question that a checkpoint answered, and its `answer`."""
    if "test predictions" in record.info.left_out and split != VAL:
        raise InputError(f"{record.info.study.name} was exported without its test predictions.")
    if record.predictions is None:
        raise InputError(f"{record.info.study.name} has scores alone, and no predictions.")
    splits = [name for name in record.info.splits if examples_of(name) in record.attachments]
    questions = record.attachments.table(examples_of(one_of("split", split, splits)))
    answers = record.predictions(trial, epoch, split)
    if VOCABULARY in record.attachments:
        answers = vocabulary(record)[answers]
    return questions.assign(answer=answers)[questions["asked"]]


def in_results_format(answers: pd.DataFrame) -> pd.DataFrame:
    """Give the ids as numbers where they all are, as the official evaluator expects."""
    ids = answers["id"]
    are_numbers = ids.str.fullmatch("0|[1-9][0-9]{0,17}").all()
    return pd.DataFrame(
        {"question_id": ids.astype(int if are_numbers else str), "answer": answers["answer"]}
    )
