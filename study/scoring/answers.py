"""What a study keeps of its sealed answers, whatever has been trained."""

from contextlib import suppress

import msgspec

from study.errors import InputError
from study.planning.revisions import with_changes
from study.store.folder import StudyFolder
from study.store.manifest import Change
from study.store.sighted import SightedFiles
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers, Subsets
from vqa_data.split_check import check_split


def check_seal(folder: StudyFolder, sealed: SealedAnswers) -> None:
    """Scores from different answers must not mix."""
    seal = folder.manifest().seal
    with suppress(DamagedError):
        seal = seal or SightedFiles(folder).seal()
    if seal not in (None, sealed.fingerprint) and SightedFiles(folder).table_file.exists():
        raise InputError(
            f"{folder.path} was scored with other sealed answers than these. Name those with --sealed, or delete "
            f"{folder.sighted} to score everything anew."
        )


def note_seal(folder: StudyFolder, sealed: SealedAnswers) -> None:
    """Before the first score. It is noted in the open half, which outlives the sighted one."""
    manifest = folder.manifest()
    if manifest.seal != sealed.fingerprint:
        changes = (
            [Change("sealed answers", manifest.seal, sealed.fingerprint)] if manifest.seal else []
        )
        folder.write_manifest(
            with_changes(msgspec.structs.replace(manifest, seal=sealed.fingerprint), changes, True)
        )


def subsets_of(sealed: SealedAnswers) -> Subsets:
    pairs = {
        name: [(first, second) for first, second in rows.tolist()]
        for name, rows in sealed.pairs.items()
    }
    return Subsets({name: rows.tolist() for name, rows in sealed.slices.items()}, pairs)


def keep_answers(folder: StudyFolder, data: DataSet, sealed: SealedAnswers) -> None:
    """The answers and their seal, the slices and pairs, and the check of the split."""
    sighted, check = SightedFiles(folder), None
    with suppress(DamagedError):
        check = sighted.split_check() if sighted.seal() == sealed.fingerprint else None
    if not check:
        sighted.write_split_check(check_split(data, sealed))
    sighted.write_subsets(subsets_of(sealed))
    sighted.write_answers(sealed.labels, sealed.fingerprint)
