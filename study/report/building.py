"""Puts a report together from its sections."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from study.audit.claims import Claim, claims_of
from study.audit.findings import Check
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report import qualifiers
from study.report.document import Block, Document, Note, Section
from study.report.sections import (
    conditions,
    fronts,
    gains,
    overview,
    picks,
    screen,
    selection,
    test_sets,
    verdicts,
)
from study.report.task_sections import TaskSections


def build_screen(study: Study, rule: str = HONEST) -> Document:
    """Return the summary alone, which fits one screen."""
    claims = claims_of(study, rule) if study.is_scored else []
    first, *others = screen.blocks(study, claims)
    blocks = [qualifiers.qualified(first, study), *others]
    return Document(f"Study {study.name}", [Section("", blocks)], words=study.words)


def build_report(study: Study, task: TaskSections, rule: str = HONEST) -> Document:
    """Return a study's whole report. The verdicts and checks are on the picks of `rule`."""
    claims = claims_of(study, rule)
    test_set_claims = claims if rule == TEST_SET else claims_of(study, TEST_SET)
    notes = conditions.notes(study)

    if study.is_scored:
        sections = [
            _verdict_section(study, claims, test_set_claims),
            _result_section(study, task, notes),
            *task.leading_sections(study, claims),
            *_rule_sections(study, task),
            *_analysis_sections(study, task, claims),
            *task.closing_sections(study, claims),
        ]
    else:
        sections = [_result_section(study, task, notes), *_rule_sections(study, task)]

    sections.insert(0, Section("Summary", screen.blocks(study, claims)))
    data = _data(study, notes, claims, test_set_claims)
    document = Document(f"Study {study.name}", sections, data, study.words)
    return document.with_each_block(partial(qualifiers.qualified, study=study))


def _verdict_section(
    study: Study, claims: Sequence[Claim], test_set_claims: Sequence[Claim]
) -> Section:
    blocks: list[Block] = [*verdicts.verdict_notes(claims, test_set_claims)]
    if claims:
        blocks.append(Note(verdicts.basis(study, claims[0].rule)))
    else:
        blocks.append(Note(verdicts.NOTHING_TO_JUDGE))

    caution = qualifiers.sentence(study)
    if caution:
        blocks.append(Note(caution))
    if claims:
        blocks.append(overview.verdict_figure(study, [claim.verdict for claim in claims]))
    return Section("Verdicts", blocks)


def _result_section(study: Study, task: TaskSections, notes: Sequence[Note]) -> Section:
    blocks: list[Block] = [picks.headline(study)]
    if study.is_scored:
        blocks.append(Note(picks.takeaway(study)))
    blocks += notes
    blocks.append(conditions.given_table(study))
    blocks += task.on_the_split(study)
    return Section("Result", blocks)


def _rule_sections(study: Study, task: TaskSections) -> list[Section]:
    """Return the sections on what the rules picked, which an unscored study has too."""
    tables = [picks.rule_table(study), picks.rule_guide(study), picks.seed_table(study)]
    sections = [Section("Selection rules", tables)]
    other_test_sets = [*test_sets.blocks(study), *task.on_other_test_sets(study)]
    if other_test_sets:
        sections.append(Section("Other test sets", other_test_sets))
    return sections


def _analysis_sections(study: Study, task: TaskSections, claims: Sequence[Claim]) -> list[Section]:
    front_figures = [fronts.front_figure(study, group) for group in study.headline_groups]
    picks_figure = overview.picks_figure(study, study.objective)
    sections = [
        Section("Fronts", [*front_figures, fronts.front_table(study)]),
        Section("The selection gap", [picks_figure, *selection.blocks(study)]),
    ]
    if claims:
        evidence = [*gains.blocks(study, claims), *task.on_gains(study, claims)]
        sections.append(Section("Is a gain real?", evidence))
    return sections


def _data(
    study: Study, notes: Sequence[Note], claims: Sequence[Claim], test_set_claims: Sequence[Claim]
) -> dict[str, Any]:
    """Return what the JSON holds besides the tables."""
    data = {
        "study": study.name,
        "data": study.data_description,
        "test": study.test,
        "finished": study.progress.finished,
        "scored": study.is_scored,
        "notes": [note.text for note in notes],
        "verdicts": [asdict(claim.verdict) for claim in claims],
        "test_set_verdicts": [asdict(claim.verdict) for claim in test_set_claims],
        "picks": picks.as_records(study.picks, study).to_dict("records"),
        "gaps": study.gaps.to_dict("records"),
    }
    if study.is_scored:
        data["checks"] = [_check_data(check) for claim in claims for check in claim.checks]
    return data


def _check_data(check: Check) -> dict[str, Any]:
    return {
        "method": check.method,
        "check": check.check,
        "verdict": check.verdict,
        "sentence": check.sentence,
        "figures": check.figures,
    }
