"""These functions open a user's file, plain or compressed, within limits on size and nesting."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import msgspec
from fsspec.compression import compr
from fsspec.utils import infer_compression

from study.errors import InputError, some_of

MOST_BYTES = 2 << 30
# Real JSON that repeats itself a lot unpacks to about 20 times its size.
MOST_EXPANSION = 300
# Up to this size, a file may unpack by any factor.
_ANY_EXPANSION_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 20
_README_OR_LICENCE = re.compile(r"readme|licen[cs]e", re.IGNORECASE)
_PROBLEM_AT_BYTE = re.compile(r"(?P<problem>.*) \(byte (?P<byte>\d+)\)")


def is_litter(name: str) -> bool:
    """Return whether a path is one of those that macOS and Windows add to archives and folders."""
    parts = PurePosixPath(name).parts
    return any(part.startswith(".") or part in ("__MACOSX", "Thumbs.db") for part in parts)


@contextmanager
def open_input(path: Path, most_bytes: int | None = None, member: str = "") -> Iterator[IO[bytes]]:
    """Open a file for reading bytes, and unpack it on the way if it is compressed.

    `member` is a pattern for the name of the wanted file, in a zip that holds several.
    """
    try:
        with path.open("rb", buffering=_CHUNK_BYTES) as raw:
            _check_size(path, path.stat().st_size, most_bytes)
            compression = infer_compression(path.name)
            if compression == "zip":
                # fsspec takes a zip's first file, which may be a README or a Mac's litter.
                yield _open_member(path, zipfile.ZipFile(raw), member, most_bytes)
            elif compression:
                yield compr[compression](raw, mode="rb")
            else:
                yield raw
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Name a file in it.") from error
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: permission denied.") from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is cut short or damaged ({error}). Fetch it again.") from error


def content_suffix(path: Path, member: str = "") -> str:
    """Return the suffix that a file has once it is unpacked, in lower case."""
    compression = infer_compression(path.name)
    if compression == "zip":
        with open_input(path, member=member) as file:
            return PurePosixPath(file.name).suffix.lower()
    unpacked_name = path.stem if compression else path.name
    return Path(unpacked_name).suffix.lower()


def read_bytes(path: Path, most_bytes: int = MOST_BYTES, member: str = "") -> bytes:
    """Return a file's unpacked content, without the byte-order mark that msgspec would refuse."""
    content = io.BytesIO()
    is_packed = infer_compression(path.name) is not None
    with within_memory(path), open_input(path, most_bytes, member) as file:
        chunk = file.read(_CHUNK_BYTES).removeprefix(codecs.BOM_UTF8)
        while chunk:
            content.write(chunk)
            _check_size(path, content.tell(), most_bytes)
            if is_packed:
                require_plausible_size(path, content.tell(), "unpack it and name the result")
            chunk = file.read(_CHUNK_BYTES)
        return content.getvalue()


def require_plausible_size(path: Path, unpacked_bytes: int, remedy: str) -> None:
    """Raise `InputError` if a file unpacks to far more than real data of its size would."""
    _check_size(path, unpacked_bytes, MOST_BYTES)
    if unpacked_bytes > max(_ANY_EXPANSION_BYTES, MOST_EXPANSION * path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than the limit of {MOST_EXPANSION} times its size. "
            f"If it is the right file, {remedy}."
        )


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    """Return the text of a file in UTF-8."""
    content = read_bytes(path, most_bytes)
    with decoding_text(path, content):
        return content.decode()


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Decode a JSON file into the type `shape`, which `expected` describes to the user."""
    content = read_bytes(path)
    with decoding_json(path, content, expected):
        return msgspec.json.decode(content, type=shape)


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    """Raise an `InputError` that names the file if reading it uses up the memory."""
    try:
        yield
    except MemoryError:
        raise InputError(
            f"{path} does not fit in the memory at hand. Split it, or allow more memory."
        ) from None


@contextmanager
def decoding_text(path: Path, content: bytes) -> Iterator[None]:
    """Raise an `InputError` that names the line if a file's content is not UTF-8."""
    try:
        with within_memory(path):
            yield
    except UnicodeDecodeError as error:
        raise InputError(
            f"{_place_of_bad_byte(path, content)}: the text is not UTF-8. Save the file as UTF-8."
        ) from error


@contextmanager
def decoding_json(path: Path, content: bytes, expected: str) -> Iterator[None]:
    """Raise an `InputError` that names the place if a file's content is not the expected JSON."""
    try:
        with decoding_text(path, content):
            yield
    except msgspec.ValidationError as error:
        raise InputError(f"{path} does not hold {expected}: {error}.") from error
    except msgspec.DecodeError as error:
        raise _malformed_json(path, content, error) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to hold {expected}.") from error


def _malformed_json(path: Path, content: bytes, error: msgspec.DecodeError) -> InputError:
    """Return an error that gives the line and the text where msgspec gives only a byte offset."""
    located = _PROBLEM_AT_BYTE.search(str(error))
    if not located:
        return InputError(f"{path} is not complete JSON: it ends too soon. Save or fetch it again.")
    byte = int(located["byte"])
    excerpt = content[max(byte - 20, 0) : byte + 20].decode(errors="replace")
    excerpt = " ".join(excerpt.split())
    if "NaN" in excerpt or "Infinity" in excerpt:
        remedy = "JSON has no such number: write null."
    else:
        remedy = "Fix it there. The file must be JSON in UTF-8."
    return InputError(
        f"{path}, line {_line_at(content, byte)}: {located['problem']}, near {excerpt!r}. {remedy}"
    )


def _place_of_bad_byte(path: Path, content: bytes) -> str:
    # A streaming decoder's error gives only a position within the piece that it was decoding.
    try:
        content.decode()
    except UnicodeDecodeError as error:
        return f"{path}, line {_line_at(content, error.start)}"
    return str(path)


def _line_at(content: bytes, byte: int) -> int:
    return content.count(b"\n", 0, byte) + 1


def _open_member(
    path: Path, archive: zipfile.ZipFile, pattern: str, most_bytes: int | None
) -> IO[bytes]:
    member = _choose_member(path, archive, pattern)
    is_encrypted = member.flag_bits & 1
    if is_encrypted:
        raise InputError(f"{path} is encrypted. Unpack it and name the file.")
    _check_size(path, member.file_size, most_bytes)
    try:
        return archive.open(member)
    except NotImplementedError as error:
        method_names = zipfile.compressor_names  # type: ignore[attr-defined]
        method = method_names.get(member.compress_type, "an unknown method")
        raise InputError(
            f"{path} is packed with {method}, which is not read. Unpack it and name the file."
        ) from error


def _choose_member(path: Path, archive: zipfile.ZipFile, pattern: str) -> zipfile.ZipInfo:
    """Return the zip's one file whose name matches the pattern, or else its only file of data."""
    files = [
        info for info in archive.infolist() if not info.is_dir() and not is_litter(info.filename)
    ]
    names = {info: PurePosixPath(info.filename).name for info in files}
    data_files = [info for info in files if not _README_OR_LICENCE.match(names[info])]
    matching = [info for info in data_files if re.search(pattern, names[info], re.IGNORECASE)]
    candidates = matching or data_files
    if len(candidates) != 1:
        listing = some_of([info.filename for info in files]) or "nothing"
        raise InputError(
            f"{path} holds {listing}, and it is not clear which to read. "
            "Unpack it and name the file."
        )
    return candidates[0]


def _check_size(path: Path, size: int, most_bytes: int | None) -> None:
    if most_bytes is not None and size > most_bytes:
        raise InputError(
            f"{path} is larger than the limit of {most_bytes >> 20:,} MiB for such a file."
        )
