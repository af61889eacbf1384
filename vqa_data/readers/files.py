"""Opening a user's file, plain or compressed, within the limits on size and nesting."""

import codecs
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import msgspec
from fsspec.compression import compr
from fsspec.utils import infer_compression

from vqa_data.errors import InputError, some_of

MOST_BYTES = 2 << 30


def is_litter(name: str) -> bool:
    """Whether this is one of the files that macOS and Windows add to archives and folders."""
    return any(part.startswith(".") or part in ("__MACOSX", "Thumbs.db") for part in PurePosixPath(name).parts)


@contextmanager
def open_input(path: Path, most_bytes: int | None = None) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb", buffering=1 << 20) as raw:
            _check_size(path, path.stat().st_size, most_bytes)
            compression = infer_compression(path.name)
            if compression == "zip":
                archive = zipfile.ZipFile(raw)
                member = _only_member(path, archive)
                _check_size(path, member.file_size, most_bytes)
                yield archive.open(member)
            else:
                yield compr[compression](raw, mode="rb") if compression else raw
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file in it.") from error
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied.") from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Fetch it again.") from error


def content_suffix(path: Path) -> str:
    """The suffix of what the file holds once it is unpacked."""
    compression = infer_compression(path.name)
    if compression == "zip":
        with open_input(path) as member:
            return PurePosixPath(member.name).suffix.lower()
    return Path(path.stem if compression else path.name).suffix.lower()


def read_bytes(path: Path, most_bytes: int = MOST_BYTES) -> bytes:
    with open_input(path, most_bytes) as file:
        content = file.read(most_bytes + 1)
    _check_size(path, len(content), most_bytes)
    return content


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        return read_bytes(path, most_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8.") from error


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Decode a JSON file into `shape`; `expected` describes that shape to the user."""
    content = read_bytes(path).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(content, type=shape)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} does not hold {expected}: {error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not complete JSON in UTF-8: {error}. Save or fetch it again.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to hold {expected}.") from error


def _only_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [info for info in archive.infolist() if not info.is_dir() and not is_litter(info.filename)]
    if len(members) != 1:
        names = some_of([info.filename for info in members]) or "nothing"
        raise InputError(f"{path} should hold one file, and holds {names}. Unpack it and name the file.")
    if members[0].flag_bits & 1:
        raise InputError(f"{path} is encrypted. Unpack it and name the file.")
    return members[0]


def _check_size(path: Path, size: int, most_bytes: int | None) -> None:
    if most_bytes is not None and size > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes >> 20:,} MiB for such a file.")
