"""What each rule picked."""

import json
from collections import Counter

import pandas as pd

from study.audit.cautions import UNTRAINED
from study.audit.rules import HONEST, RULES, TEST_SET
from study.audit.study import Study
from study.record.record import TRIAL_COLUMNS
from study.record.splits import ID_TEST, VAL, WHOLE, score_name
from study.report import columns
from study.report.document import SEEDS, Cell, Column, Missing, Table, mean, number, seeds
from study.report.wording import PICKS, with_pick_names

_PUBLISHED_RULES = ("published", "published_oracle")
_BLIND_RULES = tuple(name for name, rule in RULES.items() if not rule.reads_test)
_NAMES_FOR_SEVERAL = {tuple(RULES): "every rule", _BLIND_RULES: "every blind rule"}


def as_records(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return candidates or picks with the columns that outputs for programs have."""
    of_picks = [name for name in ("rule", "marks") if name in rows]
    record = study.record
    names = [*TRIAL_COLUMNS, *of_picks, *record.score_columns, "loss", *record.logged_columns]
    return rows[names].assign(params=rows["params"].map(json.loads))


def score(
    study: Study, rows: pd.DataFrame, split: str, group: str, why_no_rows: str = "no finished trial"
) -> Cell:
    """Return a cell for the rows' mean score over seeds, or for the reason that there is none."""
    if rows.empty:
        return Missing(why_no_rows)
    name = score_name(split, group)
    whole = score_name(split)
    if study.is_scored and (study.split is None or whole not in rows):
        why_not = f"the study has no {name} score"
    elif whole in rows and rows[whole].notna().any():
        why_not = f"{split} has no {study.words.examples_in(group)}"
    else:
        why_not = study.why_unscored
    return mean(rows.get(name, []), why_not, study.scale_of(split).style)


def pick_score(study: Study, method: str, rule: str, split: str, group: str) -> Cell:
    """Return a cell for the mean score of a method's picks under a rule."""
    return score(study, study.picked(rule, method), split, group, study.why_no_pick(method, rule))


def gaps_on(gaps: pd.DataFrame, group: str) -> pd.Series:
    """Return one group's column of the audit's gaps. It is empty if the group has no test score."""
    return gaps.get(f"gap_{group}", pd.Series(dtype=float))


def marks(picks: pd.DataFrame) -> list[str]:
    """Return what must be said beside these picks, and in how many seeds if that is not all."""
    counts: Counter[str] = Counter()
    for of_pick in picks["marks"]:
        counts.update(of_pick)
    phrases = []
    for mark, count in counts.items():
        phrases.append(mark if count == len(picks) else f"{mark} in {count} of {len(picks)} seeds")
    return phrases


def honest_marks(study: Study, method: str) -> str:
    """Return what must be said beside a method's honest picks."""
    phrases = marks(study.picked(HONEST, method))
    if method in study.cautions.untrained:
        phrases.insert(0, UNTRAINED)
    return "; ".join(phrases)


def widest_gap(study: Study) -> pd.DataFrame:
    """Return the gaps, by seed, of the method that gains most from test-set selection.

    A method that trains nothing is only there for comparison, and counts only if all are such.
    """
    if study.gaps.empty:
        return study.gaps
    means = study.gaps.groupby("method")["gap"].mean()
    trained = [label for label in means.index if study.info.methods[label].trains]
    return study.gaps_of(means[trained or means.index].idxmax())


def takeaway(study: Study) -> str:
    """Say in one sentence what choosing on the test set would have bought."""
    gaps = widest_gap(study)
    gap = gaps["gap"].mean()
    if study.is_scored and not study.table.duplicated(["method", "seed"]).any():
        return "No method has more than one checkpoint in a seed, so there was nothing to choose."
    if gaps.empty or gap <= 0:
        return "So far, choosing on the test set would have bought nothing."
    method = gaps["method"].iloc[0]
    effect = study.scale.effect(gap, f"the OOD score of {method}")
    price = study.in_domain_scale.text(gaps["price"].mean())
    return (
        f"Choosing on the test set would have {effect}{_gaps_on_headline_groups(study, gaps)}, at "
        f"a price of {price} in-domain ({seeds(len(gaps))})."
    )


def _gaps_on_headline_groups(study: Study, gaps: pd.DataFrame) -> str:
    """Return the aside that follows a gap on the whole test set, or nothing."""
    if study.objective != WHOLE:
        return ""
    phrases = []
    for group in study.headline_groups:
        on_group = gaps_on(gaps, group).dropna()
        # A group that makes up the whole test set would only repeat the gap.
        if on_group.empty or study.table[study.tested(group)].equals(study.table[study.tested()]):
            continue
        phrases.append(f"{study.scale.signed(on_group.mean())} on {study.words.examples_in(group)}")
    return f" ({', '.join(phrases)})" if phrases else ""


def headline(study: Study) -> Table:
    """Return the table of each method's honest pick, test-set pick and gap."""
    splits = columns.compared_splits(study)
    if not study.is_scored:
        splits.insert(0, VAL)

    rows = []
    for method in study.methods:
        honest = study.picked(HONEST, method)
        notes = honest_marks(study, method)
        for group in study.headline_groups:
            honest_scores = [score(study, honest, split, group) for split in splits]
            test_set_score = pick_score(study, method, TEST_SET, study.test, group)
            gap = test_set_score
            if not isinstance(test_set_score, Missing):
                gaps = gaps_on(study.gaps_of(method), group)
                gap = mean(gaps, study.why_unscored, study.scale.signed_style)
            rows.append(
                [method, group, seeds(len(honest)), *honest_scores, test_set_score, gap, notes]
            )

    table = Table(
        "headline",
        "Honest pick, test-set pick and gap",
        f"The honest pick is chosen on {study.on_val()}. The test-set pick is chosen on "
        f"{study.tested()}, and is shown only to expose that practice. {SEEDS}",
        [
            columns.METHOD,
            columns.group(study),
            columns.SEEDS,
            *(columns.honest(split) for split in splits),
            columns.test_set(study.test),
            columns.GAP,
            columns.HONEST_NOTES,
        ],
        rows,
    )
    return columns.without_lone_group(table, study)


def rule_table(study: Study) -> Table:
    """Return the table of the scores of every rule's picks."""
    shown = [(VAL, study.objective)]
    if study.test != ID_TEST:
        shown += [(ID_TEST, group) for group in study.headline_groups]
    shown += [(study.test, group) for group in study.groups]

    rows = []
    for method in study.methods:
        for rules in _rules_that_agree(study, method):
            rule = rules[0]
            name = _NAMES_FOR_SEVERAL.get(tuple(rules), ", ".join(rules))
            count = seeds(len(study.picked(rule, method)))
            scores = [pick_score(study, method, rule, split, group) for split, group in shown]
            rows.append([method, name, count, *scores, _remarks(study, method, rule)])

    score_columns = [columns.score(study, split, group) for split, group in shown]
    sighted = " and ".join(name for name in RULES if name not in _BLIND_RULES)
    return Table(
        "rules",
        "Every selection rule",
        f"Rules that pick the same checkpoints share a row. All but {with_pick_names(sighted)} "
        f"are blind. {SEEDS}",
        [columns.METHOD, columns.RULE, columns.SEEDS, *score_columns, columns.NOTES],
        rows,
    )


def _rules_that_agree(study: Study, method: str) -> list[list[str]]:
    """Group the rules that have the same picks and remarks. One without a pick stays alone."""
    agreeing: dict[object, list[str]] = {}
    for rule in RULES:
        picks = study.picked(rule, method)
        outcome = (*picks["trial"], *picks["epoch"], _remarks(study, method, rule))
        agreeing.setdefault(rule if picks.empty else outcome, []).append(rule)
    return list(agreeing.values())


def _remarks(study: Study, method: str, rule: str) -> str:
    facts = study.info.methods[method]
    remarks = marks(study.picked(rule, method))
    if rule in _PUBLISHED_RULES and facts.trains and facts.published is not None:
        changed = facts.changed_settings
        if study.settings.methods[method].epochs != facts.published_epochs:
            changed = [*changed, "epochs"]
        if changed:
            remarks.append(f"with this study's {', '.join(changed)}")
    return "; ".join(remarks)


def rule_guide(study: Study) -> Table:
    rows = []
    for name, rule in RULES.items():
        meaning = f"Picks {rule.picks}. It is {rule.standing}. It assumes {rule.assumes}."
        if name in PICKS:
            meaning += f" Options and JSON call it {name}."
        rows.append([name, "yes" if rule.reads_test else "no", meaning])
    return Table(
        "rule_guide",
        "What each rule does",
        f"The tolerance is {study.settings.tolerance:g}. Ties go to the trial whose name comes "
        "first, then to the earlier epoch.",
        [columns.RULE, Column("reads_test", "Reads test data"), Column("meaning", "Meaning")],
        rows,
        prose=True,
    )


def seed_table(study: Study) -> Table:
    """Return the table of each seed's honest pick and test-set pick."""
    naming_columns = [
        columns.METHOD,
        columns.SEED,
        columns.RULE,
        columns.TRIAL,
        Column("epoch", "Epoch"),
    ]
    score_columns = []
    for split in columns.compared_splits(study):
        score_columns += [columns.score(study, split, group) for group in study.headline_groups]

    picks = study.picks[study.picks["rule"].isin([HONEST, TEST_SET])]
    rows = []
    for pick in picks.to_dict("records"):
        names = [str(pick[column.key]) for column in naming_columns]
        strength = number(pick["strength"], "the method has no strength", ".3g")
        scores = [
            number(pick.get(key), study.why_unscored, study.scale_of_column(key).style)
            for key in (column.key for column in score_columns)
        ]
        rows.append([*names, strength, *scores])
    return Table(
        "seeds",
        "The picks, seed by seed",
        "The raw points behind the intervals: one seed a row.",
        [*naming_columns, Column("strength", "Strength"), *score_columns],
        rows,
    )
