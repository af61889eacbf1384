"""`goodhart trials`."""

from typing import TYPE_CHECKING

from goodhart.commands.load import load
from goodhart.commands.options import StudyPath

if TYPE_CHECKING:
    import pandas as pd


def trials(folder: StudyPath) -> "pd.DataFrame":
    """List every trial and epoch with its scores.

    In Python, it returns them as a DataFrame.

    Example:
        goodhart.trials("studies/demo").groupby("method")["val_all"].max()
    """
    return load(folder).trials
