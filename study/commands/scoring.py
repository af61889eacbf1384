"""`score`, for the command line and Python alike."""

from study.commands.arguments import PathLike, Paths, as_path, as_paths
from vqa_data.accuracy import USUAL_TYPES, summarise
from vqa_data.readers.official import read_annotations
from vqa_data.scoring import score_file


def score(*, annotations: Paths, predictions: PathLike) -> dict[str, float | int | None]:
    """The official VQA accuracy of a model's predictions, as `goodhart score --format json` prints it.

    The result has a percentage for `all` and for each answer type, the number of `questions` scored, and the number
    of annotated questions left `unanswered`. Bad input raises `InputError`.

    Example:
        goodhart.score(annotations="annotations.json", predictions="results.json")["all"]
    """
    annotated = read_annotations(as_paths(annotations))
    scored = score_file(as_path(predictions), annotated)
    by_type = summarise(scored["credit"].to_numpy(), scored["answer_type"].astype("category").array)
    scores = {name: round(value, 2) for name, value in by_type.items()}
    return dict.fromkeys(USUAL_TYPES) | scores | {"questions": len(scored), "unanswered": len(annotated) - len(scored)}
