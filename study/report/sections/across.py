"""Several studies side by side."""

from collections.abc import Mapping, Sequence

from study.audit.study import Study
from study.record.splits import ID_TEST, OOD_TEST, WHOLE, score_name
from study.report import columns
from study.report.document import SEEDS, Column, Table, mean, seeds
from study.report.qualifiers import qualifiers, standing
from study.report.sections.picks import marks, pick_score, widest_gap
from study.report.wording import capitalised, pick_name, split_name

Studies = Mapping[str, Study]  # By the name to show.

_STUDY = Column("study", "Study")


def study_table(studies: Studies) -> Table:
    rows = []
    for name, study in studies.items():
        progress = study.progress
        gaps = widest_gap(study)
        rows.append(
            [
                name,
                study.data_description,
                standing(study),
                f"{progress.ended} of {progress.planned}",
                "" if gaps.empty else gaps["method"].iloc[0],
                seeds(len(gaps)),
                mean(gaps["gap"], study.why_unscored, study.scale.signed_style),
                "; ".join(qualifiers(study)),
            ]
        )
    return Table(
        "studies",
        "Every study",
        "The gap is the largest among the study's methods: how much better the test-set pick's "
        f"score is than the honest pick's. {SEEDS}",
        [
            _STUDY,
            Column("data", "Data"),
            Column("state", "State"),
            Column("trials_ended", "Trials ended"),
            columns.METHOD,
            columns.SEEDS,
            columns.GAP,
            columns.NOTES,
        ],
        rows,
    )


def comparison_table(studies: Studies, methods: Sequence[str], rule: str) -> Table:
    """Return the table of one rule's picks, with a row for each method in each study."""
    shown = _compared_scores(studies)
    rows = []
    for method in methods:
        for name, study in studies.items():
            if method not in study.methods:
                continue
            picks = study.picked(rule, method)
            scores = [pick_score(study, method, rule, split, group) for split, group in shown]
            notes = dict.fromkeys([*marks(picks), *qualifiers(study)])
            rows.append([method, name, seeds(len(picks)), *scores, "; ".join(notes)])
    return Table(
        "comparison",
        "Methods and studies",
        f"The {pick_name(rule)}s. {SEEDS}",
        [columns.METHOD, _STUDY, columns.SEEDS, *shown.values(), columns.NOTES],
        rows,
    )


def _compared_scores(studies: Studies) -> dict[tuple[str, str], Column]:
    """Return the columns of the scores that the studies' tasks usually show, by split and group."""
    in_domain = {WHOLE: WHOLE}  # The name to show for each group.
    ood = {WHOLE: WHOLE}
    for study in studies.values():
        in_domain |= {group: study.words.name_of(group) for group in study.task.headline_groups}
        ood |= {group: study.words.name_of(group) for group in study.task.group_order}

    shown = {}
    for split, names in ((ID_TEST, in_domain), (OOD_TEST, ood)):
        for group, name in names.items():
            heading = capitalised(split_name(split)) + (f", {name}" if len(ood) > 1 else "")
            shown[split, group] = Column(score_name(split, group), heading)
    return shown
