"""What qualifies a study's results, in a few words that go wherever a result does."""

import textwrap
from dataclasses import replace
from typing import Any

from study.audit.picks import LATE
from study.audit.study import Study
from study.record.splits import ID_TEST
from study.report.document import Block, Figure, Table

STOPPED_BY = {"time_limit": "by its time limit", "stop": "on request", "crash": "its driver died"}

_FOOTNOTE_WIDTH = 120  # In characters.
_FOOTNOTE_LOOKS = {
    "offset": 10,
    "orient": "bottom",
    "anchor": "start",
    "fontSize": 11,
    "fontWeight": "normal",
    "color": "#808080",
}


def qualifiers(study: Study) -> list[str]:
    """Return the short phrases that qualify a study's results."""
    phrases = [*study.task.qualifiers(study), *_on_progress(study)]
    falling = [name for name, split in study.info.splits.items() if split.lower_is_better]
    if falling:
        phrases.append(f"lower is better on {', '.join(falling)}")
    if study.cautions.was_changed_late:
        phrases.append(LATE)
    if study.baseline != study.info.baseline:
        phrases.append("the baseline was chosen for this report")
    if study.margin != study.planned_margin:
        phrases.append("the margin was chosen for this report")
    if not study.info.is_known_blind:
        phrases.append("not known to be blind")
    stand_in = study.info.splits[ID_TEST].same_as
    if stand_in:
        phrases.append(f"{stand_in} stands in for {ID_TEST}")
    return phrases


def standing(study: Study) -> str:
    """Say how a study stands. Unlike its progress's `state`, this allows for what it has lost."""
    progress = study.progress
    if progress.is_running:
        return progress.state
    if progress.is_damaged:
        return "damaged, or only partly copied"
    if progress.stopped_by:
        return f"{progress.state} ({STOPPED_BY[progress.stopped_by]})"
    lacks_scores = study.unscored_epochs and not study.record.is_blind
    if progress.finished and (lacks_scores or progress.has_lost_linked):
        return "trained, but not all there"
    return progress.state


def _on_progress(study: Study) -> list[str]:
    progress = study.progress
    linked = study.record.linked
    phrases = []
    if not progress.finished:
        phrases.append(f"unfinished: {progress.ended} of {progress.planned} trials have ended")
    if progress.stopped_by == "crash":
        phrases.append(STOPPED_BY["crash"])
    if (progress.has_lost_linked and not progress.is_running) or (
        linked and linked.progress.is_damaged
    ):
        phrases.append("its retraining is damaged or missing")
    elif linked and not linked.progress.finished:
        phrases.append("its retraining is unfinished")
    if progress.failures:
        phrases.append(f"{len(progress.failures)} failed")
    if study.unscored_epochs and not study.record.is_blind:
        phrases.append(f"{study.unscored_epochs:,} of {len(study.table):,} epochs not scored")
    if progress.is_damaged:
        phrases.append("its record is damaged")
    return phrases


def sentence(study: Study) -> str:
    """Return the qualifiers as a sentence, or an empty string if there are none."""
    phrases = qualifiers(study)
    return f"Read with care: {'; '.join(phrases)}." if phrases else ""


def qualified(block: Block, study: Study) -> Block:
    """Put a study's qualifiers into a table's caption, or into a figure's picture."""
    caution = sentence(study)
    if caution and isinstance(block, Table):
        return replace(block, caption=f"{block.caption} {caution}".lstrip())
    if isinstance(block, Figure):
        return footnoted(block, caution)
    return block


def footnoted(figure: Figure, text: str) -> Figure:
    """Return the figure with a text at the foot of its picture, after any that is there."""
    if not text:
        return figure

    def draw() -> Any:
        chart = figure.draw()
        earlier_lines = chart.title["text"] if isinstance(chart.title, dict) else []
        lines = [*earlier_lines, *textwrap.wrap(text, _FOOTNOTE_WIDTH)]
        return chart.properties(title={"text": lines, **_FOOTNOTE_LOOKS})

    return replace(figure, draw=draw)
