"""Converts a study of format 1 or 2 to today's facts, in memory."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from study.errors import DamagedError
from study.files.stored import digest
from study.record.blobs import Blob, write_blob
from study.record.facts import Scored
from study.record.info import Seal
from study.record.migrations import old_attachments
from study.record.migrations.old_files import OldStudy
from study.record.migrations.old_folder import OldFolder
from study.record.migrations.old_imports import OldImports, Rescore
from study.record.migrations.old_info import by_split, info_of, split_names, with_pairs_apart
from study.record.migrations.old_trials import Rows, convert_runs
from study.record.migrations.overlay import OverlayStore
from study.record.migrations.problems import Problems
from study.record.open_root import OpenRoot
from study.record.outputs import outputs_in
from study.record.sighted_root import SightedRoot
from study.record.store import require_inside
from study.settings.source import read_source

__all__ = ["Conversion", "Rescore", "convert"]


@dataclass(frozen=True)
class Conversion:
    study_id: str
    open_store: OverlayStore
    sighted_store: OverlayStore
    problems: Problems


def convert(folder: OldFolder, rescore: Rescore = None) -> Conversion:
    """Convert all that is intact, and list the rest among the problems.

    `rescore` is needed only for imported predictions whose table of scores is lost.
    """
    old = OldStudy(folder)
    study_id = old.manifest["id"]
    conversion = Conversion(
        study_id, OverlayStore(folder.path), OverlayStore(folder.sighted), Problems()
    )
    problems = conversion.problems
    root = OpenRoot(folder, conversion.open_store, study_id)
    sighted = SightedRoot(conversion.sighted_store, study_id, folder.sync_remedy)

    progress = old.progress()
    rows = _score_rows(old, problems)
    info = info_of(old, progress, _seal(old))
    answered = None
    if old.imported:
        imports = OldImports(old, old.imported)
        info = imports.convert(info, rows, (root, sighted), rescore, problems)
        answered = imports.first_predictions() if imports.has_predictions else None
    else:
        info = info.replace(source_files=_source_files(folder, info.code, root))
        convert_runs(old, progress, rows, root, problems)
    root.configure(info)
    has_lost_something = any(problem.is_loss for problem in problems)
    if (old.imported or progress.get("finished")) and not has_lost_something:
        root.note_finished()

    if old.data["fingerprint"]:
        old_attachments.convert_open_data(old, answered, root, problems)
    if info.seal and folder.sighted.exists():
        if (folder.sighted / "answers").exists() or "labels" not in info.left_out:
            old_attachments.convert_labels(old, answered, sighted, problems)
        ids = _convert_scores(old, rows, root, sighted, problems)
        old_attachments.convert_measurements(old, ids, info.seal, sighted, problems)
    root.tidy()
    sighted.tidy()
    return conversion


def _score_rows(old: OldStudy, problems: Problems) -> Rows:
    file = old.sighted_file("records.parquet")
    if file.path.exists():
        with problems.skipping_damage():
            rows = with_pairs_apart(old, file.table()).to_dict("records")
            return {(row["trial"], row["epoch"]): row for row in rows}
    return {}


def _seal(old: OldStudy) -> Seal | None:
    """Return the fingerprints of the sealed answers. Format 1 has only the sighted copy."""
    labels: str | None = old.manifest.get("seal")
    with suppress(DamagedError):
        labels = labels or old.sighted_file("seal.json").json()
    return Seal(labels, _subsets_fingerprint(old)) if labels else None


def _subsets_fingerprint(old: OldStudy) -> str:
    """Work out from the study's copy of the slices and pairs what the data set calls them."""
    try:
        subsets = {"slices": {}, "pairs": {}} | old.sighted_file("subsets.json").json()
    except DamagedError:
        return ""
    if not any(subsets.values()):
        return ""
    return digest([b"subsets.json", msgspec.json.encode(subsets, order="sorted")])


def _source_files(folder: OldFolder, references: Iterable[str], root: OpenRoot) -> dict[str, Blob]:
    """Store the source that these classes use. The folder may also hold what is no longer used."""
    blobs = {}
    for reference in references:
        with suppress(SyntaxError, ValueError, DamagedError):  # `verify` reports what is lacking.
            for name, content in read_source(reference, [folder.code]).files.items():
                require_inside(folder.path, folder.code / name)
                blobs[name] = write_blob(root.store, content, ".py")
    return blobs


def _convert_scores(
    old: OldStudy, rows: Rows, root: OpenRoot, sighted: SightedRoot, problems: Problems
) -> dict[tuple[str, int], str]:
    """Store the sealed scores, and return the scored checkpoints' ids by trial and epoch."""
    info = root.info
    assert info.seal
    times = {
        (run.start.trial, checkpoint.epoch): checkpoint.finished_at
        for run in root.trials
        for checkpoint in run.checkpoints
    }
    ids = {}
    for output in outputs_in(root):
        key = output.trial, output.epoch
        row = rows.get(key, {})
        scores = by_split(row, split_names(old))
        sealed = {split: values for split, values in scores.items() if info.splits[split].sealed}
        if not sealed or times.get(key, row["finished_at"]) != row["finished_at"]:
            continue  # The epoch is unscored, or was trained again after it was scored.

        outcomes = None
        credits = old.sighted_file(f"credits/{output.trial}/epoch-{output.epoch:03d}.safetensors")
        if credits.path.exists() or "labels" not in info.left_out:
            with problems.skipping_damage():
                outcomes, _ = credits.arrays()
        sighted.add(Scored(output.checkpoint, info.seal, sealed, outcomes))
        ids[key] = output.checkpoint
    return ids
