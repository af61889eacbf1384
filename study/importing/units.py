"""Settles what each split's scores are: their direction, their unit, and how groups combine.

Each split is settled from its own scores alone, by a study's first import.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import pandas as pd

from study.errors import some_of
from study.importing import names
from study.importing.account import Account
from study.importing.identities import TRIAL_KEY
from study.importing.request import EVERY_SPLIT, Request
from study.record.splits import TRAIN, VAL, Aggregate, Split

SAY_PERCENT = "If they are percentages, write each with a % sign."


@dataclass(frozen=True)
class Observed:
    """What was seen of one split's numbers."""

    name: str  # Of their column.
    lowest: float
    highest: float
    has_percent_sign: bool = False
    groups: int = 0


def describe_split(split: str, seen: Observed, request: Request, account: Account) -> Split:
    meaning = names.meaning_of(seen.name)
    aggregate = _aggregate(split, seen, request, account)
    recorded = request.recorded.get(split)
    if recorded and not recorded.same_as:
        account.grounds[split] = "as in the study so far"
        _require_as_recorded(split, recorded, aggregate, seen, request, account)
        return _with_size(split, recorded, seen, request, account)

    lower_is_better = _direction(split, seen, request, account)
    is_percentage = _is_percentage(seen, lower_is_better, request)
    described = Split(
        sealed=split not in (TRAIN, VAL),
        lower_is_better=lower_is_better,
        is_percentage=is_percentage,
        aggregate=aggregate,
        given_as_shares=is_percentage and not seen.has_percent_sign and 0 < seen.highest <= 1,
    ).called(meaning.metric if meaning else "score")
    return _with_size(split, described, seen, request, account)


def require_one_unit(
    checkpoints: pd.DataFrame, may_be_shares: pd.DataFrame, on_val: pd.Series, account: Account
) -> None:
    """Refuse runs that logged shares, among others that logged percentages.

    `may_be_shares` has a column for each split in percent, and says where a score is at most 1.
    A run at chance has such scores too, so a single trial must also be plausible as a share.
    """
    is_small = may_be_shares.all(axis="columns")
    by_method = is_small.groupby(checkpoints["method"], sort=False).all()
    what = list(by_method.index[by_method])
    if not what and not is_small.all():
        keys = [checkpoints[name] for name in TRIAL_KEY]
        is_small_trial = is_small.groupby(keys, sort=False).all()
        best = on_val.groupby(keys, sort=False).max()
        as_share = 100 * best[is_small_trial & (best < 1)] / best[~is_small_trial].median()
        what = [trial for _, _, trial in as_share.index[as_share.between(0.75, 1.25)]]
    if what:
        account.problems.append(
            f"The units differ: every score of {some_of(what)} is at most 1, and this study's "
            f"scores on {may_be_shares.columns[0]} are percentages. If they are shares, multiply "
            f"them by 100. {SAY_PERCENT}"
        )


def require_groups_for_metric(splits: Sequence[Split], request: Request, account: Account) -> None:
    aggregate = request.aggregates.get(EVERY_SPLIT, "mean")
    if aggregate != "mean" and all(split.aggregate != aggregate for split in splits):
        account.problems.append(_needs_groups(aggregate, "no split has"))


def _direction(split: str, seen: Observed, request: Request, account: Account) -> bool:
    """Return whether lower is better: as the user says, or else as the column's name does."""
    told = request.told_direction(split)
    meaning = names.meaning_of(seen.name)
    if told is not None:
        account.grounds[split] = "as you said"
        return told
    if meaning:
        account.grounds[split] = "by its name"
        return meaning.lower_is_better

    account.grounds[split] = f"we assume (or say --lower-is-better {split})"
    if names.has_opposite_metrics(seen.name) or not _could_be_percentages(seen):
        account.problems.append(
            f"The name {seen.name} does not tell whether higher or lower is better, and its values "
            f"run from {seen.lowest:g} to {seen.highest:g}. Say --higher-is-better {split} or "
            f"--lower-is-better {split}."
        )
    return False


def _is_percentage(seen: Observed, lower_is_better: bool, request: Request) -> bool:
    meaning = names.meaning_of(seen.name)
    if meaning and meaning.metric == "accuracy":
        return True  # So that a slip such as 850 for 85.0 is refused.
    if not _could_be_percentages(seen):
        return False
    if seen.has_percent_sign:
        return True
    if meaning and meaning.metric in ("wer", "cer") and seen.lowest < 1 < seen.highest < 5:
        return False  # These are shares, which pass 1 early in training.
    if meaning:
        return meaning.unit != "own"
    # A nameless score that should be low may be a loss. A size says that it is a share.
    return not lower_is_better or bool(request.sizes)


def _could_be_percentages(seen: Observed) -> bool:
    return seen.lowest >= 0 and seen.highest <= 100


def _aggregate(split: str, seen: Observed, request: Request, account: Account) -> Aggregate:
    recorded = request.recorded.get(split)
    usual = recorded.aggregate if recorded else "mean"
    aggregate = request.aggregates.get(split, request.aggregates.get(EVERY_SPLIT, usual))
    is_named_so = aggregate == "worst_group" and {"wg", "worst"} & set(names.words_of(seen.name))
    if aggregate == "mean" or seen.groups > 1 or is_named_so:
        return aggregate
    if split in request.aggregates:
        account.problems.append(_needs_groups(aggregate, f"{split} has no"))
    return "mean"


def _needs_groups(aggregate: str, lacking: str) -> str:
    return (
        f"--metric {aggregate} combines groups, and {lacking} groups. Name a column for each with "
        "a pattern, as in --column 'ood_test=acc_group_*', or give each example a `group`."
    )


def _require_as_recorded(
    split: str,
    recorded: Split,
    aggregate: Aggregate,
    seen: Observed,
    request: Request,
    account: Account,
) -> None:
    meaning = names.meaning_of(seen.name)
    lower_is_better = request.told_direction(split)
    if lower_is_better is None:
        lower_is_better = meaning.lower_is_better if meaning else recorded.lower_is_better
    is_other_metric = meaning and not recorded.metric.endswith((meaning.metric, "score"))
    is_alike = (lower_is_better, aggregate) == (recorded.lower_is_better, recorded.aggregate)
    if is_other_metric or not is_alike:
        direction = "lower" if recorded.lower_is_better else "higher"
        account.problems.append(
            f"This study's {split} is its {recorded.metric}, where {direction} is better, and "
            f"{seen.name} is not. Runs that are scored otherwise need another folder."
        )


def _with_size(
    split: str, described: Split, seen: Observed, request: Request, account: Account
) -> Split:
    size = request.sizes.get(split)
    if size is None:
        return described
    meaning = names.meaning_of(seen.name)
    if not described.is_percentage or (meaning and meaning.unit != "share"):
        account.problems.append(
            f"--test-size bounds the luck of a share of examples, such as an accuracy or an error "
            f"rate, and {seen.name} is none. A verdict on it takes each example's result."
        )
    # With groups, the size is the smallest group's, and each group counts as much.
    groups = max(seen.groups, 1) if described.aggregate == "group_mean" else 1
    return msgspec.structs.replace(described, effective_size=size * groups)
