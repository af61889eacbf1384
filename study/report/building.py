"""Puts the sections together."""

from collections.abc import Sequence
from dataclasses import asdict

from study.audit.claims import Claim, claims_of
from study.audit.rules import HONEST, TEST_SET
from study.audit.study import Study
from study.report import qualifiers
from study.report.document import Block, Document, Note, Section
from study.report.sections import (
    answer,
    conditions,
    fronts,
    gains,
    leaderboard,
    picks,
    selection,
    shrestha,
    teney,
    test_sets,
)


def build_report(study: Study, checked_rule: str = HONEST) -> Document:
    notes = conditions.notes(study)
    claims = claims_of(study, checked_rule)
    test_set_claims = claims if checked_rule == TEST_SET else claims_of(study, TEST_SET)
    takeaway = [Note(picks.takeaway(study))] if study.is_scored else []
    data = {
        "study": study.name,
        "data": study.manifest.data.description,
        "test": study.test,
        "finished": study.progress.finished,
        "scored": study.is_scored,
        "notes": [note.text for note in notes],
        "verdicts": [asdict(claim.verdict) for claim in claims],
        "test_set_verdicts": [asdict(claim.verdict) for claim in test_set_claims],
        "picks": picks.as_records(study.picks, study).to_dict("records"),
        "gaps": study.gaps.to_dict("records"),
    }
    result = [
        picks.headline(study),
        *takeaway,
        *notes,
        conditions.given_table(study),
        *test_sets.split_check(study),
    ]
    sections = [Section("Result", result)]
    sections.append(
        Section(
            "Selection rules",
            [picks.rule_table(study), picks.rule_guide(study), picks.seed_table(study)],
        )
    )
    if further := test_sets.blocks(study):
        sections.append(Section("Other test sets", further))
    if study.is_scored:
        data["checks"] = [asdict(check) for claim in claims for check in claim.checks]
        figures = [fronts.front_figure(study, kind) for kind in study.headline_types]
        sections = [
            Section("Verdicts", _opening(study, claims, test_set_claims)),
            *sections,
            Section("Fronts", [*figures, fronts.front_table(study)]),
            Section(
                "The selection gap",
                [answer.picks_figure(study, study.objective), *selection.blocks(study)],
            ),
            *([Section("Is a gain real?", gains.blocks(study, claims))] if claims else []),
        ]
        place = 2 if study.settings.layout == "leaderboard" else len(sections)
        sections[place:place] = layout_sections(study, claims)
    qualified = [
        Section(own.title, [qualifiers.qualified(block, study) for block in own.blocks])
        for own in sections
    ]
    return Document(f"Study {study.name}", qualified, data)


def _opening(
    study: Study, claims: Sequence[Claim], test_set_claims: Sequence[Claim]
) -> list[Block]:
    blocks: list[Block] = [*gains.verdict_notes(claims, test_set_claims)]
    if claims:
        blocks.append(Note(gains.basis(study, claims[0].rule)))
    else:
        blocks.append(
            Note(
                "The study has no trained method besides the baseline, so there is no gain to judge."
            )
        )
    if caution := qualifiers.sentence(study):
        blocks.append(Note(caution))
    if claims:
        blocks.append(answer.verdict_figure(study, [claim.verdict for claim in claims]))
    return blocks


def layout_sections(study: Study, claims: Sequence[Claim]) -> list[Section]:
    if study.settings.layout == "leaderboard":
        return [Section("Leaderboard", leaderboard.blocks(study, claims))]
    paper = {"teney-2020": teney, "shrestha-2020": shrestha}.get(study.settings.layout or "")
    return [Section(f"In the layout of {paper.PAPER}", paper.blocks(study))] if paper else []
