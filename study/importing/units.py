"""Brings imported scores into points. A study's first import settles each split's unit."""

from collections.abc import Mapping, Sequence

from study.errors import InputError
from study.importing.rows import RunRow
from study.record.splits import WHOLE, Split, score_name

_SAY_PERCENT = "If they are percentages, write each with a % sign."


def to_points(
    rows: Sequence[RunRow], splits: Sequence[str], recorded: Mapping[str, Split]
) -> list[str]:
    """Multiply shares by 100, in place, and return the splits that are given as shares."""
    as_shares = [
        split
        for split in splits
        if (recorded[split].given_as_shares if split in recorded else _are_shares(rows, split))
    ]
    _require_one_unit(rows, [split for split in splits if split not in as_shares], as_shares)

    for row in rows:
        for score, value in row.scores.items():
            if score[0] not in as_shares or score in row.percentages:
                continue
            if value > 1:
                raise InputError(
                    f"{row.place}: its {score_name(*score)} is {value:g}, and this study's scores "
                    f"on {score[0]} are shares, from 0 to 1. Give shares. {_SAY_PERCENT}"
                )
            row.scores[score] = round(100 * value, 10)
    return as_shares


def _are_shares(rows: Sequence[RunRow], split: str) -> bool:
    """Return whether a split's scores all lie between 0 and 1, and none has a percent sign."""
    score = split, WHOLE
    if any(score in row.percentages for row in rows):
        return False
    return 0 < max(row.scores.get(score, 0) for row in rows) <= 1


def _require_one_unit(rows: Sequence[RunRow], in_percent: list[str], as_shares: list[str]) -> None:
    """Refuse a method whose every score could be a share, where others' are percentages."""
    if not in_percent:
        return
    by_method: dict[str, list[RunRow]] = {}
    for row in rows:
        by_method.setdefault(row.method, []).append(row)
    for method, own_rows in by_method.items():
        if all(_are_shares(own_rows, split) for split in [*in_percent, *as_shares]):
            raise InputError(
                f"{own_rows[0].place}: every score of {method} is at most 1, and this study's "
                f"scores on {in_percent[0]} are percentages. If they are shares, multiply them by "
                f"100. {_SAY_PERCENT}"
            )
