"""The rules side by side, and what selecting on the test set bought."""

from dashboard.drawing import Sheet, has_scores
from dashboard.library import Library
from study.report.downloads import source_of
from study.report.sections import conditions, picks, selection, test_sets


def draw(library: Library) -> None:
    study = library.study
    sheet = Sheet(source_of(library.chosen, study))
    sheet.show(library.computed(picks.rule_table))
    if has_scores(study):
        sheet.show(*library.computed(selection.blocks), *library.computed(test_sets.blocks))
        sheet.show(*test_sets.split_check(study))
    sheet.show(conditions.given_table(study), picks.rule_guide(study))
