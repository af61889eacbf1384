"""`goodhart score`."""

from typing import Annotated

from goodhart.commands.options import Annotations, AnswerColumns, Normalise, SplitAnswers
from study.options import Option, Paths, as_paths


def score(
    *,
    annotations: Annotations,
    predictions: Annotated[
        Paths,
        Option("One model's answers. May be repeated, for its several files.", "FILE", "paths"),
    ],
    normalise: Normalise = "official",
    column: AnswerColumns = None,
    split_answers: SplitAnswers = None,
) -> dict[str, float | int | None]:
    """Give the official VQA accuracy of a model's predictions.

    In Python, it returns what `--format json` prints: a percentage for `all` and for each answer
    type, and three counts. Those are the `questions` scored, the annotated ones left `unanswered`,
    and the answers `lost_to_spelling`, which earn credit only with `normalise="always"`.

    Example:
        goodhart.score(annotations="annotations.json", predictions=["a.json", "b.json"])["all"]
    """
    from goodhart.vqa.prediction_files import read_key, score_model
    from vqa_data.accuracy import USUAL_TYPES

    key = read_key(as_paths(annotations), column or {}, split_answers)
    scored = score_model(as_paths(predictions), key, column or {}, normalise)
    scores = {name: round(value, 2) for name, value in scored.summary().items()}
    counts = {
        "questions": len(scored.rows),
        "unanswered": scored.unanswered,
        "lost_to_spelling": scored.lost_to_spelling,
    }
    return dict.fromkeys(USUAL_TYPES) | scores | counts
