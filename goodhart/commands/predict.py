"""`goodhart predict`."""

from typing import TYPE_CHECKING, Annotated

from goodhart.commands.load import load
from goodhart.commands.options import RunCode, StudyPath
from study.options import Option, PathLike

if TYPE_CHECKING:
    import pandas as pd


def predict(
    folder: StudyPath,
    *,
    method: Annotated[
        str | None, Option("An entry of the study. Needed if it has several.", "LABEL")
    ] = None,
    rule: Annotated[str, Option("The selection rule.", "RULE")] = "in_domain",
    seed: Annotated[int | None, Option("[default: the study's first]")] = None,
    split: Annotated[str, Option("val, id_test, ood_test or a further test set.")] = "ood_test",
    data: Annotated[
        PathLike | None,
        Option("Answer this data set's questions, with the weights.", "DATA", "path"),
    ] = None,
    run_code: RunCode = False,
) -> "pd.DataFrame":
    """Print a pick's answers in the official results format.

    In Python, it returns them as a DataFrame, whose `attrs["pick"]` says which checkpoint that is.

    Example:
        goodhart.predict("studies/demo", method="random_image", split="val")
    """
    results = load(folder)
    pick = results.pick(method, rule=rule, seed=seed)
    answers = results.predictions(
        method, rule=rule, seed=seed, split=split, data=data, run_code=run_code
    )
    answers.attrs["pick"] = ", ".join([pick["trial"], f"epoch {pick['epoch']}", *pick["marks"]])
    return answers
