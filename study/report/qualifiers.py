"""What qualifies a study's results, in a few words that go wherever a result does."""

import textwrap
from dataclasses import replace
from typing import Any

from study.audit.study import Study
from study.report.document import Block, Figure, Table


def qualifiers(study: Study) -> list[str]:
    manifest, progress, imported = study.manifest, study.progress, study.manifest.imported
    retrained = study.records.retrained
    unscored = 0 if study.records.blind else study.unscored_epochs
    unrecorded = 0 if study.records.state == "running" else study.records.unrecorded_epochs
    found = {
        "generated scenes: an illustration, not evidence": manifest.data.illustration,
        f"unfinished: {progress.ended} of {progress.planned} trials have ended": not progress.finished,
        "its retraining is unfinished": retrained and not retrained.progress.finished,
        f"{len(progress.failures)} failed": progress.failures,
        f"{unscored:,} of {len(study.table):,} epochs not scored": unscored,
        f"{unrecorded:,} finished epochs missing from the records": unrecorded,
        "changed after sealed scores existed": study.was_changed_late,
        "the baseline was chosen for this report": study.baseline != study.planned_baseline,
        "the margin was chosen for this report": study.margin != study.planned_margin,
        f"{study.settings.questions} questions alone": study.settings.questions != "all",
        "imported: not known to be blind": imported,
        "val stands in for id_test": imported and imported.val_as_id_test,
    }
    return [phrase for phrase, holds in found.items() if holds]


def sentence(study: Study) -> str:
    """Empty if nothing qualifies them."""
    phrases = qualifiers(study)
    return f"Read with care: {'; '.join(phrases)}." if phrases else ""


def qualified(block: Block, study: Study) -> Block:
    """A table with them in its caption, or a figure with them in its picture."""
    if not (text := sentence(study)):
        return block
    if isinstance(block, Table):
        return replace(block, caption=f"{block.caption} {text}")
    return footnoted(block, text) if isinstance(block, Figure) else block


def footnoted(figure: Figure, text: str) -> Figure:
    """With `text` at the foot of its picture, after any that is there."""

    def draw() -> Any:
        chart = figure.draw()
        before = chart.title["text"] if isinstance(chart.title, dict) else []
        looks = {
            "orient": "bottom",
            "anchor": "start",
            "fontSize": 11,
            "fontWeight": "normal",
            "color": "#808080",
        }
        return chart.properties(
            title={"text": [*before, *textwrap.wrap(text, 120)], "offset": 10, **looks}
        )

    return replace(figure, draw=draw) if text else figure
