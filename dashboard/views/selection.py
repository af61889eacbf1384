"""The rules side by side, and what selecting on the test set bought."""

from dashboard.drawing import Sheet, has_scores
from dashboard.library import Library
from goodhart.sections import sections_of
from study.report.downloads import source_of
from study.report.sections import conditions, picks, selection, test_sets


def draw(library: Library) -> None:
    study = library.study
    task = sections_of(study)
    sheet = Sheet(source_of(library.chosen, study))
    sheet.show(library.computed(picks.rule_table))
    if has_scores(study):
        sheet.show(*library.computed(selection.blocks))
        sheet.show(*library.computed(test_sets.blocks))
        sheet.show(*task.on_other_test_sets(study))
        sheet.show(*task.on_the_split(study))
    sheet.show(conditions.given_table(study))
    sheet.show(picks.rule_guide(study))
