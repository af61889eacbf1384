"""The blind picks are the same without any sealed score, and the picks have their probes."""

from study.audit.rules import RULES
from study.audit.study import Study
from study.errors import InputError
from study.probes.wanted import never_probed
from study.verification.findings import Findings


def check_picks(found: Findings, with_probes: bool) -> None:
    path = found.folder.path
    study, blind = Study.open(path), Study.open(path, blind=True)
    honest = [name for name, rule in RULES.items() if not rule.reads_test]
    columns = ["method", "seed", "rule", "trial", "epoch"]
    shown, again = (
        each.picks.loc[each.picks["rule"].isin(honest), columns] for each in (study, blind)
    )
    if shown.to_numpy().tolist() != again.to_numpy().tolist():
        raise InputError(f"The picks of {path} change without its test scores. That is our fault.")
    found.picks = blind.picked("in_domain")
    found.checked.append(f"{len(again):,} picks of the blind rules, again from val alone.")
    if not (progress := study.progress).finished:
        found.unknown.append(
            f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended."
        )
    elif with_probes and study.is_scored and study.manifest.version:
        _check_probes(found, study)


def _check_probes(found: Findings, study: Study) -> None:
    sighted = study.records.sighted
    excused = sighted.unprobed()
    for trial, epoch in never_probed(study):
        if reason := excused.get(trial):
            found.unknown.append(f"{trial}, epoch {epoch}, was not probed: {reason}")
        else:
            found.problems.append(
                found.stale(sighted.probes_folder, f"lacks {trial}, epoch {epoch}")
            )
    if (
        sighted.probes_folder.exists()
        and study.records.has_credits
        and not sighted.boxes_file.exists()
    ):
        found.problems.append(sighted.boxes_file.damaged("is missing"))
