"""Puts the sections together."""

from study.audit.checks import Claim, checked_methods, run_checks
from study.audit.study import Study
from study.report.document import Document, Note, Section
from study.report.sections import fronts, gains, leaderboard, picks, selection, shrestha, teney
from study.report.sections.conditions import notes


def build_report(study: Study, checked_rule: str = "oracle") -> Document:
    conditions, takeaway = notes(study), [Note(picks.takeaway(study))] if study.is_scored else []
    sections = [Section("Result", [*conditions, picks.headline(study), *takeaway])]
    data = {
        "study": study.name,
        "data": study.manifest.data.description,
        "finished": study.progress.finished,
        "scored": study.is_scored,
        "notes": [note.text for note in conditions],
        "picks": picks.as_records(study.picks, study).to_dict("records"),
        "gaps": study.gaps.to_dict("records"),
    }
    rules = [picks.rule_table(study), picks.rule_guide(study), picks.seed_table(study), *picks.further_tests(study)]
    sections.append(Section("Selection rules", rules))
    if study.is_scored:
        claimed = [Claim(study, method, checked_rule) for method in checked_methods(study)]
        checks = [check for claim in claimed for check in run_checks(claim)]
        data["checks"] = gains.check_records(checks)
        figures = [fronts.front_figure(study, kind) for kind in study.headline_types]
        sections += [
            Section("Fronts", [*figures, fronts.front_table(study)]),
            Section("The selection gap", selection.blocks(study)),
            Section("Is a gain real?", gains.blocks(study, claimed, checks)),
        ]
        if study.settings.layout == "leaderboard":
            sections.insert(1, Section("Leaderboard", leaderboard.blocks(study, claimed, checks)))
        elif study.settings.layout:
            paper = {"teney-2020": teney, "shrestha-2020": shrestha}[study.settings.layout]
            sections.append(Section(f"In the layout of {paper.PAPER}", paper.blocks(study)))
    return Document(f"Study {study.name}", sections, data)
