"""The columns that several tables share, so that one thing has one key in all of them."""

from study.audit.study import Study
from study.record.splits import ID_TEST, score_name
from study.report.document import Column, Table
from study.report.wording import capitalised, has_groups, score_heading, split_name

METHOD = Column("method", "Method")
RULE = Column("rule", "Rule")
SEED = Column("seed", "Seed")
SEEDS = Column("seeds", "Seeds")
TRIAL = Column("trial", "Trial")
GAP = Column("gap", "Gap between the picks")
VERDICT = Column("verdict", "Verdict")
NOTES = Column("notes", "Notes")
HONEST_NOTES = Column("notes", "Notes on the honest pick")


def group(study: Study) -> Column:
    return Column("group", capitalised(study.words.examples))


def score(study: Study, split: str, group: str) -> Column:
    return Column(score_name(split, group), score_heading(study, split, group))


def honest(split: str, heading: str | None = None) -> Column:
    """Return the column of the honest pick's score on a split."""
    return Column(f"honest_{split}", heading or f"Honest pick, {split_name(split)}")


def test_set(split: str, heading: str | None = None) -> Column:
    """Return the column of the test-set pick's score on a split."""
    return Column(f"test_set_{split}", heading or f"Test-set pick, {split_name(split)}")


def compared_splits(study: Study) -> list[str]:
    """Return id_test and the test set. They are one split if id_test is itself being audited."""
    return list(dict.fromkeys([ID_TEST, study.test]))


def without_lone_group(table: Table, study: Study) -> Table:
    """Leave out a table's column of groups if the study has none."""
    return table if has_groups(study) else table.without(group(study))
