"""What the search itself sees."""

from dashboard import address
from dashboard.drawing import Sheet, heading
from dashboard.library import Library
from study.report.charts.style import palette
from study.report.downloads import source_of
from study.report.sections import checkpoints, searches


def draw(library: Library) -> None:
    study = library.study
    method = address.one_of("Method", "searched", palette(study), resets=["trial"], width=350)
    sheet = Sheet(source_of(library.chosen, study, method=method))
    sheet.show(searches.history_figure(study, method))
    sheet.show(searches.failure_table(study, method))

    trials = searches.best_first(study, method)
    if not trials:
        return
    sheet.show(searches.trial_table(study, method))
    sheet.show(library.computed(searches.importance_figure, method))

    heading("One trial, epoch by epoch")
    trial = address.one_of("Trial, best on val first", "trial", trials, width=350)
    sheet.show(checkpoints.curve_figure(study, trial, study.objective))
    sheet.show(checkpoints.loss_figure(study, trial))
