from dashboard.drawing import has_scores, show
from dashboard.library import Library
from study.report.sections import picks, selection, test_sets


def draw(library: Library) -> None:
    study = library.study
    show(library.computed(picks.rule_table))
    if has_scores(study):
        show(*library.computed(selection.blocks), *test_sets.blocks(study))
    show(picks.rule_guide(study))
