"""`goodhart inspect`."""

from typing import TYPE_CHECKING

from goodhart.commands.options import DataPath, Sealed
from study.options import as_optional_place, as_place

if TYPE_CHECKING:
    from vqa_data.inspection import Inspection


def inspect(data: DataPath, *, sealed: Sealed = None) -> "Inspection":
    """Show a data set's sizes and shift, how far shortcuts get, and what to beware of.

    In Python, the result has the DataFrames `splits`, `shift` and `subsets`, and the `warnings`.

    Example:
        goodhart.inspect("data/mine").warnings
    """
    from vqa_data import inspection
    from vqa_data.dataset import DataSet
    from vqa_data.sealed import FOLDER, SealedAnswers

    dataset = DataSet(as_place(data))
    dataset.verify()
    answers = None
    if sealed or (dataset.place / FOLDER).exists():
        answers = SealedAnswers(dataset, as_optional_place(sealed))
    return inspection.inspect(dataset, answers)
