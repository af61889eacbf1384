"""Applies the rules to a record's candidates, and marks what must be said beside a pick."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from study.audit.rules import RULES, NoPickError, Terms
from study.record.blind import blind_view
from study.record.info import Change, Revision
from study.record.record import Record

OFF = "regularizer off"
LATE = "changed after sealed scores existed"

_SHARED_BY_ALL_METHODS = ("search_seeds", "sampler", "shared_draws", "prune", "tolerance")


@dataclass(frozen=True)
class Picks:
    table: pd.DataFrame  # A candidate's row for each method, seed and `rule`, with its `marks`.
    why_none: Mapping[tuple[str, str], str]  # By method and rule.


class Picker:
    """The one place where a rule meets candidates. A blind rule gets them from the blind view."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._blind_candidates = blind_view(record).candidates
        self._latest: tuple[pd.DataFrame, pd.DataFrame] | None = None

    def choose(self, rule: str, candidates: pd.DataFrame, terms: Terms) -> int:
        """Return the index of a rule's pick among some of the record's candidates."""
        return RULES[rule].choose(self._seen_by(rule, candidates), terms)

    def _seen_by(self, rule: str, candidates: pd.DataFrame) -> pd.DataFrame:
        """Return candidates as a rule may see them. The last are kept, as several rules ask."""
        if RULES[rule].reads_test:
            return candidates
        latest = self._latest
        if latest is None or latest[0] is not candidates:
            latest = candidates, self._blind_candidates.take(candidates.index)
            self._latest = latest
        return latest[1]

    def each_seed(
        self, rule: str, candidates: pd.DataFrame, terms: Terms
    ) -> dict[int, pd.DataFrame]:
        """Return each seed's candidates by the index of its pick, for the seeds that have one."""
        by_pick = {}
        for _, of_seed in candidates.groupby("seed"):
            with suppress(NoPickError):
                by_pick[self.choose(rule, of_seed, terms)] = of_seed
        return by_pick

    def pick_all(self, terms: Mapping[str, Terms]) -> Picks:
        """Apply every rule to every method and seed. `terms` are by method."""
        table = self._record.candidates
        rows = []
        rules = []
        marks = []
        why_none = {}
        for (method, seed), candidates in table.groupby(["method", "seed"], sort=False):
            late_changes = _late_changes(self._record.info.history, method, seed)
            for rule in RULES:
                try:
                    row = self.choose(rule, candidates, terms[method])
                except NoPickError as reason:
                    why_none[method, rule] = str(reason)
                    continue
                pick_marks = []
                if (
                    table.at[row, "strength"] == 0
                    and self._record.info.methods[method].zero_is_plain
                ):
                    pick_marks.append(OFF)
                if self._is_late(rule, row, candidates, terms[method], late_changes):
                    pick_marks.append(LATE)
                rows.append(row)
                rules.append(rule)
                marks.append(pick_marks)

        picks = table.loc[rows].reset_index(drop=True)
        picks["rule"] = pd.Series(rules, dtype="str")
        picks["marks"] = pd.Series(marks, dtype=object)
        return Picks(picks, why_none)

    def _is_late(
        self,
        rule: str,
        row: int,
        candidates: pd.DataFrame,
        terms: Terms,
        late_changes: list[tuple[int, str]],
    ) -> bool:
        """Return whether the rule picks otherwise from what was planned before any sealed score."""
        if rule == "tolerance" and any(key == "tolerance" for _, key in late_changes):
            return True
        revisions = [revision for revision, key in late_changes if key != "tolerance"]
        if not revisions:
            return False
        planned_blind = candidates[candidates["revision"] < revisions[0]]
        try:
            return self.choose(rule, planned_blind, terms) != row
        except NoPickError:
            return True


def _late_changes(history: Sequence[Revision], method: str, seed: int) -> list[tuple[int, str]]:
    """Return the revision and key of each change to a method and seed that saw sealed scores."""
    return [
        (number, change.key)
        for number, revision in enumerate(history, start=1)
        if revision.sealed_scores_existed
        for change in revision.changes
        if _concerns(change, method, seed)
    ]


def _concerns(change: Change, method: str, seed: int) -> bool:
    if change.key == "seeds":
        return seed not in change.before
    is_of_the_method = f"{change.key}.".startswith(f"methods.{method}.")
    return is_of_the_method or change.key in _SHARED_BY_ALL_METHODS
