"""Reads a study's results in Python."""

from typing import TYPE_CHECKING

from study.errors import one_of
from study.options import PlaceLike, as_place

if TYPE_CHECKING:
    from goodhart.results import Results


def load(
    folder: PlaceLike,
    *,
    test: str = "ood_test",
    check: str = "in_domain",
    baseline: str | None = None,
    margin: float | None = None,
    blind: bool = False,
) -> "Results":
    """Read a study folder, finished or not. It needs neither Ray nor torch, nor the data set.

    `test` names the test set to audit, and `check` the rule whose picks get the verdicts and the
    checks. `baseline` and `margin` take the place of the study's own. With `blind`, the study is as
    if nothing had been scored against sealed answers.

    Example:
        goodhart.load("studies/demo").gaps.groupby("method")["gap"].mean()
    """
    from goodhart.results import Results
    from goodhart.tasks import audit_of
    from study.audit.rules import RULES
    from study.record.blind import blind_view
    from study.record.stored import StoredStudy

    stored = StoredStudy.open(as_place(folder))
    record = blind_view(stored.record()) if blind else stored.record()
    return Results(stored, audit_of(record, test, baseline, margin), one_of("rule", check, RULES))
