"""Writes results into a user's folder, and replaces only what we put there ourselves."""

from collections.abc import Mapping
from pathlib import Path

from study.errors import InputError, some_of
from study.files.stored import digest, write_atomically

_LEDGER = ".goodhart-files"  # The hash of each file that was written into this folder.


def write_outputs(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write all of these files, or none if one would replace a file that is not as we left it."""
    ledger = folder / _LEDGER
    ours = set(ledger.read_bytes().split()) if ledger.is_file() else set()
    ours |= {digest([content]).encode() for content in files.values()}

    paths = [folder / name for name in files]
    in_the_way = [
        path.name
        for path in paths
        if path.exists() and not (path.is_file() and digest([path.read_bytes()]).encode() in ours)
    ]
    if in_the_way:
        raise InputError(
            f"{folder} holds {some_of(in_the_way)}, which goodhart did not write or which has been "
            "changed since. Move that away, or choose another folder."
        )

    write_atomically(ledger, b"\n".join(sorted(ours)) + b"\n")
    for name, content in files.items():
        write_atomically(folder / name, content)
