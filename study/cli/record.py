"""`verify` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from study.cli.common import Sealed, StudyPath, show_table

if TYPE_CHECKING:
    from study.verification.findings import Findings


def verify(
    folder: StudyPath,
    data: Annotated[
        str | None,
        typer.Option(
            "--data", metavar="DATA", help="Where the study's data set is, if it has moved."
        ),
    ] = None,
    sealed: Sealed = None,
) -> None:
    """Check that a study's record is whole and consistent. Exits with 1 if it is not."""
    from study.commands import verifying

    found = verifying.verify(folder, data, sealed)
    for verification in found:
        _show(verification, with_picks=verification is found[0])
    if any(verification.problems for verification in found):
        raise typer.Exit(1)


def export(
    folder: StudyPath,
    archive: Annotated[Path, typer.Argument(metavar="FILE.zip", help="The archive to write.")],
    answers: Annotated[
        bool,
        typer.Option(help="Whether to include test answers, each question's credit, and examples."),
    ] = True,
) -> None:
    """Pack a study as a paper's supplement, without weights, paths or credentials."""
    from study.commands import exporting

    exporting.export(folder, archive, answers)
    holds = (
        "It reveals test answers; --no-answers leaves them out."
        if answers
        else "It holds no test answers."
    )
    print(f"Wrote {archive} ({archive.stat().st_size / 1e6:,.1f} MB). {holds}")


def _show(verification: "Findings", with_picks: bool) -> None:
    manifest, problems = verification.manifest, verification.problems
    print(f"{verification.folder.path} is {'NOT sound' if problems else 'whole and consistent'}.")
    sections: dict[str, list[Any]] = {
        "Problems": problems,
        "Checked": [] if problems else verification.checked,
    }
    sections["Not known"] = verification.unknown
    if manifest:
        versions = dict.fromkeys(
            [manifest.version or "unknown", *(start.version for start in manifest.starts)]
        )
        sections["Run with goodhart-study"] = [", then ".join(versions)]
        sections["Changed after sealed scores existed"] = [
            f"{revision.at[:10]}  {change.key}: {_brief(change.before)} -> {_brief(change.after)}"
            for revision in manifest.history
            if revision.sealed_scores_existed
            for change in revision.changes
        ] or ["Nothing."]
    for title, lines in sections.items():
        if lines:
            print(f"{title}:", *lines, sep="\n  ")
    if manifest and with_picks and len(verification.picks):
        columns = ["method", "seed", "trial", "epoch", f"val_{manifest.study.objective}"]
        show_table("Honest picks, from val alone", verification.picks[columns], style=".1f")


def _brief(value: Any) -> str:
    return "none" if value is None else "an entry" if isinstance(value, dict) else str(value)
