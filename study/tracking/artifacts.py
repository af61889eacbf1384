"""The files that MLflow keeps with each method: the study file, a user's source, and the report."""

from contextlib import suppress

from search_spaces.catalog import space_of
from study.audit.study import Study
from study.files.stored import digest
from trainables.training.source import read_source


def version_of(study: Study) -> str:
    """Changes whenever the artifacts would."""
    parts = []
    for records in filter(None, [study.records, study.records.retrained]):
        folder, sighted = records.folder, records.sighted
        files = [folder.manifest_file, folder.progress_file, sighted.table_file]
        files += sorted(sighted.probes_folder.glob("[!.]*.json"))
        parts += [path.read_bytes() for path in files if path.exists()]
    return digest(parts)


def artifacts_of(study: Study) -> dict[str, dict[str, str]]:
    """For each method, each file's text by its name."""
    from study.report.building import build_report  # Altair takes a second to import.
    from study.report.formats.markdown import to_markdown

    folder, found = study.records.folder, {}
    shared = {
        "study.yaml": folder.study_file.read_text("utf-8"),
        "report.md": to_markdown(build_report(study)),
    }
    for label, facts in study.manifest.methods.items():
        found[label] = dict(shared)
        for reference in {
            space_of(facts.name).method,
            study.settings.model.backbone,
        } & study.manifest.code.keys():
            with suppress(SyntaxError):  # `verify` reports it.
                files = read_source(reference, [folder.code]).files
                found[label] |= {
                    f"code/{name}": content.decode(errors="replace")
                    for name, content in files.items()
                }
    return found
