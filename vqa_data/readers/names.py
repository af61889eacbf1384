"""The names that public data sets and evaluation scripts give their columns."""

import sys
from dataclasses import replace
from typing import Any

from study.files.layouts import KEY, VALUE
from study.files.records import Kind, Role
from vqa_data.readers.cells import compact_votes


def _shared(cell: Any) -> Any:
    return sys.intern(cell) if type(cell) is str else cell


_SWAPPED = "Are two files swapped?"
_IMAGE_NAMES = "image image_name image_id image_path img_name img_id file_name filename"
_RARER_IMAGE_NAMES = "img_path image_file image_filename img image.path doc.image_id"
_ID = Role(
    ["question_id", "qid", "ques_id q_id", "question_index", "doc.question_id", "id", KEY],
    shared=True,
)
_IMAGE = Role([*_IMAGE_NAMES.split(), *_RARER_IMAGE_NAMES.split()], shared=True, compact=_shared)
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
_LABELS = {
    "answer": _ANSWER,
    "scores": Role(["answer_scores answers_scores", "scores"]),
    "majority": Role(["multiple_choice_answer"], compact=_shared),
    "question_type": Role(["question_type"], compact=_shared),
    "answer_type": Role(["answer_type"], compact=_shared),
}
_ASKED = {
    "id": _ID,
    "question": replace(_QUESTION, required=True, hint=_SWAPPED),
    "image": replace(_IMAGE, required=True),
}

QUESTIONS = Kind("questions", _ASKED | {"id": replace(_ID, required=True)}, member="ques")
ANSWERED_QUESTIONS = Kind(
    "questions",
    _ASKED
    | _LABELS
    | {"answer": replace(_ANSWER, hint="For files in VQA's layout, pass --annotations.")},
    member="ques",
)
ANNOTATIONS = Kind(
    "annotations",
    {"id": _ID, "question": _QUESTION, "image": _IMAGE}
    | _LABELS
    | {"answer": replace(_ANSWER, hint=_SWAPPED)},
    member="ann|ans",
)
PREDICTIONS = Kind(
    "predictions",
    {
        "id": _ID,
        "position": Role([]),
        "image": _IMAGE,
        "question": Role(["question"], shared=True),
        "prediction": Role(
            [
                "prediction pred predicted predicted_answer pred_answer pred_ans model_answer filtered_resps",
                "answer text direct_answer response output model_output model_response generated_text generation",
                VALUE,
            ],
            required=True,
            says_choice=True,
            compact=_shared,
        ),
    },
    wrappers=("results", "answers", "preds", "outputs"),
    member="pred|res",
)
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
