"""`goodhart splits`."""

from pathlib import Path
from typing import Annotated

from goodhart.commands.options import DataPath, NewFolder, Sealed
from study.options import Option, as_optional_place, as_path, as_place


def splits(
    data: DataPath,
    out: NewFolder,
    *,
    test_answers: Annotated[bool, Option("Write the sealed splits' annotations too.")] = False,
    sealed: Sealed = None,
) -> list[Path]:
    """Write a data set's splits in VQA's official layout, for other code to train on and answer.

    In Python, it returns the files that it wrote.

    Example:
        goodhart.splits("data/mine", "official")
    """
    from vqa_data.dataset import OPEN_SPLITS, DataSet
    from vqa_data.prepare.official import write_official
    from vqa_data.sealed import SealedAnswers

    dataset = DataSet(as_place(data))
    dataset.verify()
    labels = {split: dataset.labels(split) for split in OPEN_SPLITS}
    if test_answers:
        labels |= SealedAnswers(dataset, as_optional_place(sealed)).labels
    return write_official(dataset, labels, as_path(out))
