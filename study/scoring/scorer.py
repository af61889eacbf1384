"""What a task must give for its predictions to be scored."""

from collections.abc import Callable, Mapping
from typing import Protocol

from study.record.attachments import Attachment
from study.record.blobs import Arrays
from study.record.info import Seal
from study.record.splits import Scores

Makers = Mapping[str, Callable[[], Attachment]]  # By an attachment's name, what makes it.


class Scorer(Protocol):
    """It holds the sealed labels. Only the driver has one."""

    seal: Seal

    def attachments(self) -> Makers:
        """Return what the sighted root keeps of the labels, so that reports need no data set."""

    def score(self, predictions: Arrays) -> tuple[Scores, Arrays]:
        """Return a checkpoint's sealed scores, and the points that it earns on each example."""
