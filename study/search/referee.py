"""What scores a trial's reports in the driver, where the trial cannot score them itself."""

from typing import Protocol

from study.record.facts import ReportedEpoch


class RefusedReportError(Exception):
    """A report does not fit the study. This fails its trial, and no other."""


class Referee(Protocol):
    def with_open_scores(self, epoch: ReportedEpoch) -> ReportedEpoch:
        """Return an epoch as the open root may hold it, or raise RefusedReportError."""

    def put_away(self, checkpoint: str, epoch: ReportedEpoch) -> None:
        """Store whatever is sealed of a reported epoch, under its id. Nothing comes back."""
