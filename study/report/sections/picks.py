"""What each rule picked."""

import json
from collections import Counter

import pandas as pd

from study.audit.cautions import UNTRAINED
from study.audit.rules import HONEST, RULES
from study.audit.study import Study
from study.report.document import SEEDS, Cell, Missing, Table, mean, number, seeds
from study.store.sighted import TRIAL_COLUMNS

_TOGETHER = {
    tuple(RULES): "every rule",
    tuple(name for name, rule in RULES.items() if not rule.reads_test): "every blind rule",
}


def as_records(rows: pd.DataFrame, study: Study) -> pd.DataFrame:
    """With the columns that `trials` and `picks` have for programs."""
    extra = [name for name in ("rule", "marks") if name in rows]
    return rows[TRIAL_COLUMNS + extra + study.scores + ["loss", *study.records.logged]].assign(
        params=rows["params"].map(json.loads)
    )


def score(
    study: Study,
    rows: pd.DataFrame,
    split: str,
    answer_type: str,
    why_no_rows: str = "no finished trial",
) -> Cell:
    """The mean over seeds, or the reason that there is none."""
    if rows.empty:
        return Missing(why_no_rows)
    examined = rows[f"{split}_all"].notna().any()
    why_not = f"{split} has no {answer_type} questions" if examined else study.why_unscored
    if study.is_scored and not study.split_if_any:
        why_not = f"the study has no {split}_{answer_type} score"
    return mean(rows.get(f"{split}_{answer_type}", []), why_not)


def marks(rows: pd.DataFrame) -> str:
    counts = Counter(mark for own in rows["marks"] for mark in own)
    return "; ".join(
        mark if count == len(rows) else f"{mark} in {count} of {len(rows)} seeds"
        for mark, count in counts.items()
    )


def honest_marks(study: Study, method: str) -> str:
    """Return what must be said beside a method's honest picks."""
    said = [UNTRAINED] if method in study.untrained else []
    if of_picks := marks(study.picked(HONEST, method)):
        said.append(of_picks)
    return "; ".join(said)


def widest_gap(study: Study) -> pd.DataFrame:
    """The gaps, by seed, of the method that gains most from test-set selection."""
    gaps = study.gaps
    return (
        gaps
        if gaps.empty
        else gaps[gaps["method"] == gaps.groupby("method")["gap"].mean().idxmax()]
    )


def takeaway(study: Study) -> str:
    gaps = widest_gap(study)
    if not gaps["gap"].mean() > 0:
        return "So far, choosing on the test set would have bought nothing."
    beside = "other" in study.answer_types and "all" == study.objective == study.settings.questions
    other = f" ({gaps['gap_other'].mean():+z.1f} on other questions)" if beside else ""
    return (
        f"Choosing on the test set would have added {gaps['gap'].mean():.1f} points to the OOD score of "
        f"{gaps['method'].iloc[0]}{other}, at a price of {gaps['price'].mean():z.1f} in-domain ({seeds(len(gaps))})."
    )


def headline(study: Study) -> Table:
    rows: list[list[Cell]] = []
    for method in study.methods:
        honest, oracle = study.picked("in_domain", method), study.picked("oracle", method)
        gaps = study.gaps[study.gaps["method"] == method]
        for kind in study.headline_types:
            tested = score(study, oracle, study.test, kind, study.why_no_pick(method, "oracle"))
            first = [score(study, honest, "id_test", kind), score(study, honest, study.test, kind)]
            if not study.is_scored:
                first.insert(0, score(study, honest, "val", kind))
            gap = (
                tested
                if isinstance(tested, Missing)
                else mean(gaps[f"gap_{kind}"], study.why_unscored, "+.1f")
            )
            rows.append(
                [method, kind, seeds(len(honest)), *first, tested, gap, honest_marks(study, method)]
            )
    honest_columns = [
        f"Honest {split}" for split in ("val", "id_test", study.test)[study.is_scored :]
    ]
    return Table(
        "headline",
        "Honest pick, test-set pick and gap",
        f"The honest pick (rule in_domain) is chosen on val_{study.objective}; the test-set pick (rule oracle) on "
        f"{study.tested()}, and is shown only to expose that practice. {SEEDS}",
        [
            "Method",
            "Questions",
            "Seeds",
            *honest_columns,
            f"Test-set {study.test}",
            "Gap",
            "Honest pick is",
        ],
        rows,
    )


def rule_table(study: Study) -> Table:
    columns = [("val", study.objective), *(("id_test", kind) for kind in study.headline_types)]
    columns += [(study.test, kind) for kind in study.answer_types]
    rows: list[list[Cell]] = []
    for method in study.methods:
        alike: dict[object, list[str]] = {}
        for rule in RULES:
            picks = study.picked(rule, method)
            identity = (
                (*picks["trial"], *picks["epoch"], _remarks(study, method, rule))
                if len(picks)
                else rule
            )
            alike.setdefault(identity, []).append(rule)
        for rules in alike.values():
            picks, why_not = study.picked(rules[0], method), study.why_no_pick(method, rules[0])
            scores = [score(study, picks, split, kind, why_not) for split, kind in columns]
            name = _TOGETHER.get(tuple(rules), ", ".join(rules))
            rows.append(
                [method, name, seeds(len(picks)), *scores, _remarks(study, method, rules[0])]
            )
    return Table(
        "rules",
        "Every selection rule",
        f"Rules that pick the same checkpoints share a row. All but published_oracle and oracle are blind. {SEEDS}",
        ["Method", "Rule", "Seeds", *(f"{split} {kind}" for split, kind in columns), "Notes"],
        rows,
    )


def _remarks(study: Study, method: str, rule: str) -> str:
    facts, remarks = study.manifest.methods[method], [marks(study.picked(rule, method))]
    if rule.startswith("published") and facts.trains and not study.manifest.imported:
        changed = [
            name
            for name, value in facts.settings.items()
            if name != "strength" and facts.published.get(name, value) != value
        ]
        changed += ["epochs"] * (study.settings.methods[method].epochs != facts.published_epochs)
        remarks.append(f"with this study's {', '.join(changed)}" if changed else "")
    return "; ".join(filter(None, remarks))


def rule_guide(study: Study) -> Table:
    rows = [
        [
            name,
            "yes" if rule.reads_test else "no",
            f"Picks {rule.picks}. It is {rule.standing}. It assumes {rule.assumes}.",
        ]
        for name, rule in RULES.items()
    ]
    caption = f"The tolerance is {study.settings.tolerance:g}. Ties go to the earlier trial, then the earlier epoch."
    return Table(
        "rule_guide",
        "What each rule does",
        caption,
        ["Rule", "Reads test data", "Meaning"],
        rows,
        prose=True,
    )


def seed_table(study: Study) -> Table:
    picks = study.picks[study.picks["rule"].isin(["in_domain", "oracle"])]
    columns = [
        f"{split}_{kind}" for split in ("id_test", study.test) for kind in study.headline_types
    ]
    rows = [
        [
            *(str(pick[name]) for name in ("method", "seed", "rule", "trial", "epoch")),
            number(pick["strength"], "the method has no strength", ".3g"),
            *(number(pick[name], study.why_unscored) for name in columns),
        ]
        for pick in picks.to_dict("records")
    ]
    heads = [
        "Method",
        "Seed",
        "Rule",
        "Trial",
        "Epoch",
        "Strength",
        *(" ".join(name.rsplit("_", 1)) for name in columns),
    ]
    return Table(
        "seeds",
        "The picks, seed by seed",
        "The raw points behind the intervals: one seed a row.",
        heads,
        rows,
    )
