"""Replays every rule over the candidates, and marks what must be said beside a pick."""

from collections.abc import Mapping, Sequence

import pandas as pd

from study.audit.rules import RULES, NoPickError, Terms
from study.store.manifest import Change, Revision

OFF = "regularizer off"
LATE = "changed after sealed scores existed"


def replay(
    table: pd.DataFrame, terms: Mapping[str, Terms], history: Sequence[Revision] = ()
) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
    """A candidate's row for each method, seed and `rule`, with its `marks`; and why a method's rule picks nothing."""
    rows, rules, marks, reasons = [], [], [], {}
    for (method, seed), candidates in table.groupby(["method", "seed"], sort=False):
        own, late = terms[method], _late_changes(history, method, seed)
        for name, rule in RULES.items():
            try:
                row = rule.choose(candidates, own)
            except NoPickError as reason:
                reasons[method, name] = str(reason)
                continue
            off = candidates.at[row, "strength"] == 0 and own.zero_is_plain
            rows.append(row)
            rules.append(name)
            marks.append([OFF] * bool(off) + [LATE] * _is_late(name, row, candidates, own, late))
    picks = table.loc[rows].reset_index(drop=True)
    return picks.assign(
        rule=pd.Series(rules, dtype="str"), marks=pd.Series(marks, dtype=object)
    ), reasons


def _late_changes(history: Sequence[Revision], method: str, seed: int) -> list[tuple[int, str]]:
    """The revision and key of each change to this method and seed that was made once sealed scores existed."""
    shared = "search_seeds", "sampler", "shared_draws", "prune", "tolerance"

    def concerns(change: Change) -> bool:
        if change.key == "seeds":
            return seed not in change.before
        return change.key in shared or f"{change.key}.".startswith(f"methods.{method}.")

    return [
        (number, change.key)
        for number, revision in enumerate(history, start=1)
        for change in revision.changes
        if revision.sealed_scores_existed and concerns(change)
    ]


def _is_late(
    rule: str, row: int, candidates: pd.DataFrame, terms: Terms, late: list[tuple[int, str]]
) -> bool:
    """Whether the rule picks otherwise from the trials and tolerance that were planned blind."""
    if rule == "tolerance" and any(key == "tolerance" for _, key in late):
        return True
    since = next((number for number, key in late if key != "tolerance"), None)
    try:
        return (
            since is not None
            and RULES[rule].choose(candidates[candidates["revision"] < since], terms) != row
        )
    except NoPickError:
        return True
