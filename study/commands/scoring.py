"""`score`, for the command line and Python alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from study.commands.arguments import Paths, as_paths
from study.errors import some_of, warn
from study.files.records import check_roles
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.answer_key import AnswerKey
from vqa_data.readers.names import ANNOTATIONS, PREDICTIONS
from vqa_data.scoring import Normalise, Scored, score_files, spelling_note


def score(
    *,
    annotations: Paths,
    predictions: Paths,
    normalise: Literal["official", "always"] = "official",
    column: Mapping[str, str] | None = None,
    split_answers: str | None = None,
) -> dict[str, float | int | None]:
    """The official VQA accuracy of one model's predictions, as `goodhart score --format json` prints it.

    `annotations` and `predictions` are each a path or a list, and the other arguments are the command's options.
    The result has a percentage for `all` and for each answer type, and three counts: the `questions` scored, the
    annotated questions left `unanswered`, and the answers `lost_to_spelling`, which earn credit only with
    `normalise="always"`. Bad input raises `InputError`.

    Example:
        goodhart.score(annotations="annotations.json", predictions=["rank0.json", "rank1.json"])["all"]
    """
    key = read_key(as_paths(annotations), column or {}, split_answers)
    scored = score_model(as_paths(predictions), key, column or {}, normalise)
    scores = {name: round(value, 2) for name, value in scored.summary().items()}
    counts = {
        "questions": len(scored.rows),
        "unanswered": scored.unanswered,
        "lost_to_spelling": scored.lost_to_spelling,
    }
    return dict.fromkeys(USUAL_TYPES) | scores | counts


def read_key(
    annotations: Sequence[Path], columns: Mapping[str, str], separator: str | None
) -> AnswerKey:
    check_roles(columns, ANNOTATIONS, PREDICTIONS)
    return AnswerKey.of_files(annotations, columns, separator)


def score_model(
    files: Sequence[Path], key: AnswerKey, columns: Mapping[str, str], normalise: Normalise
) -> Scored:
    (scored,) = score_files(files, {"the annotations": key}, columns, normalise).values()
    if scored.unanswered:
        warn(f"{scored.unanswered:,} annotated questions have no prediction, and are not scored.")
    if scored.lost_to_spelling and normalise == "official":
        warn(f"{some_of(files)}: {spelling_note(scored.lost_to_spelling)}")
    return scored
