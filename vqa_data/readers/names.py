"""This module lists the names that public data sets and evaluation scripts give their columns.

`Role` says how the lists are read: earlier names win, and those in one string are equally likely.
"""

import sys
from dataclasses import replace
from typing import Any

from study.files.receiving import KEY, VALUE
from study.files.records import Kind, Role
from vqa_data.readers.cells import compact_votes


def _interned(cell: Any) -> Any:
    """Make equal cells share one string, to save memory."""
    return sys.intern(cell) if type(cell) is str else cell


_SWAPPED_HINT = "Are two files swapped?"
_ID = Role(
    ["question_id", "qid", "ques_id q_id", "question_index", "doc.question_id", "id", KEY],
    shared=True,
)
_IMAGE = Role(
    [
        "image",
        "image_name",
        "image_id",
        "image_path",
        "img_name",
        "img_id",
        "file_name",
        "filename",
        "img_path",
        "image_file",
        "image_filename",
        "img",
        "image.path",
        "doc.image_id",
    ],
    shared=True,
    compact=_interned,
)
_QUESTION = Role(["question", "sent", "question_text question_str query text"], shared=True)
_ANSWER = Role(
    [
        "answers",
        "direct_answers",
        "answer",
        "gt_answers gt_answer gt_ans ground_truth",
        "label",
        "multiple_choice_answer",
        VALUE,
    ],
    required=True,
    says_choice=True,
    compact=compact_votes,
)
_PREDICTION = Role(
    [
        (
            "prediction pred predicted predicted_answer pred_answer pred_ans model_answer "
            "filtered_resps"
        ),
        (
            "answer text direct_answer response output model_output model_response "
            "generated_text generation"
        ),
        VALUE,
    ],
    required=True,
    says_choice=True,
)
_WORDING_AND_IMAGE = {
    "question": replace(_QUESTION, required=True, hint=_SWAPPED_HINT),
    "image": replace(_IMAGE, required=True),
}
_OPTIONAL_LABELS = {
    "scores": Role(["answer_scores answers_scores", "scores"]),
    "majority": Role(["multiple_choice_answer"], compact=_interned),
    "question_type": Role(["question_type"], compact=_interned),
    "answer_type": Role(["answer_type"], compact=_interned),
}

QUESTIONS = Kind(
    "questions",
    {"id": replace(_ID, required=True), **_WORDING_AND_IMAGE},
    member="ques",
)
ANSWERED_QUESTIONS = Kind(
    "questions",
    {
        "id": _ID,
        **_WORDING_AND_IMAGE,
        "answer": replace(_ANSWER, hint="For files in VQA's layout, pass --annotations."),
        **_OPTIONAL_LABELS,
    },
    member="ques",
)
ANNOTATIONS = Kind(
    "annotations",
    {
        "id": _ID,
        "question": _QUESTION,
        "image": _IMAGE,
        "answer": replace(_ANSWER, hint=_SWAPPED_HINT),
        **_OPTIONAL_LABELS,
    },
    member="ann|ans",
)
PREDICTIONS = Kind(
    "predictions",
    {
        "id": _ID,
        "position": Role([]),  # Row numbers count only if the user names their column.
        "image": _IMAGE,
        "question": Role(["question"], shared=True),
        "prediction": _PREDICTION,
    },
    wrappers=("results", "answers", "preds", "outputs"),
    member="pred|res",
)
PICTURES = Kind("pictures", {"image": _WORDING_AND_IMAGE["image"], "hash": Role(["image.hash"])})
QUESTION_IDS = Kind(
    "question ids",
    {"id": Role([*_ID.names, VALUE], required=True)},
    wrappers=("ids", "qids", "questions", "annotations"),
    member="ques",
)
EXPLANATIONS = Kind(
    "explanations",
    {
        "id": replace(_ID, required=True),
        "explanation": Role(["explanation explanations", VALUE], required=True),
    },
)
