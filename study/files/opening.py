"""Opening a user's file, plain or compressed, within the limits on size and nesting."""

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
MOST_EXPANSION = (
    300  # VQA's annotations, which repeat themselves a lot, unpack to about 20 times their size.
)
_ANY_EXPANSION_BYTES = 16 << 20
_CHUNK = 1 << 20
_PAPERWORK = re.compile(r"readme|licen[cs]e", re.IGNORECASE)


def is_litter(name: str) -> bool:
    """Whether this is one of the files that macOS and Windows add to archives and folders."""
    return any(
        part.startswith(".") or part in ("__MACOSX", "Thumbs.db")
        for part in PurePosixPath(name).parts
    )


@contextmanager
def open_input(path: Path, most_bytes: int | None = None, member: str = "") -> Iterator[IO[bytes]]:
    """`member` is a pattern for the name of the wanted file, in a zip that holds several."""
    try:
        with path.open("rb", buffering=_CHUNK) as raw:
            _check_size(path, path.stat().st_size, most_bytes)
            compression = infer_compression(path.name)
            if compression == "zip":
                yield _open_member(path, zipfile.ZipFile(raw), member, most_bytes)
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


def content_suffix(path: Path, member: str = "") -> str:
    """The suffix of what the file holds once it is unpacked."""
    compression = infer_compression(path.name)
    if compression == "zip":
        with open_input(path, member=member) as file:
            return PurePosixPath(file.name).suffix.lower()
    return Path(path.stem if compression else path.name).suffix.lower()


def read_bytes(path: Path, most_bytes: int = MOST_BYTES, member: str = "") -> bytes:
    content = io.BytesIO()
    with within_memory(path), open_input(path, most_bytes, member) as file:
        plausible = max(_ANY_EXPANSION_BYTES, MOST_EXPANSION * path.stat().st_size)
        while chunk := file.read(_CHUNK):
            content.write(chunk if content.tell() else chunk.removeprefix(codecs.BOM_UTF8))
            _check_size(path, content.tell(), most_bytes)
            if content.tell() > plausible and infer_compression(path.name):
                raise InputError(
                    f"{path} unpacks to more than the limit of {MOST_EXPANSION} times its size. "
                    "If it is the right file, unpack it and name the result."
                )
        return content.getvalue()


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        with within_memory(path):
            return read_bytes(path, most_bytes).decode()
    except UnicodeDecodeError as error:
        raise not_utf8(path, error.object) from error


def read_json(path: Path, shape: Any, expected: str) -> Any:
    """Decode a JSON file into `shape`; `expected` describes that shape to the user."""
    content = read_bytes(path)
    with decoding_json(path, content, expected):
        return msgspec.json.decode(content, type=shape)


@contextmanager
def within_memory(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(
            f"{path} does not fit in the memory at hand. Split it, or allow more memory."
        ) from None


@contextmanager
def decoding_json(path: Path, content: bytes, expected: str) -> Iterator[None]:
    """Turns what goes wrong in decoding `content` into a refusal that names the place."""
    try:
        with within_memory(path):
            yield
    except msgspec.ValidationError as error:
        raise InputError(f"{path} does not hold {expected}: {error}.") from error
    except UnicodeDecodeError as error:
        raise not_utf8(path, content) from error
    except msgspec.DecodeError as error:
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise not_utf8(path, content) from error
        if not (found := re.search(r"(.*) \(byte (\d+)\)", str(error))):
            raise InputError(
                f"{path} is not complete JSON: it ends too soon. Save or fetch it again."
            ) from error
        byte = int(found[2])
        line, near = (
            content.count(b"\n", 0, byte) + 1,
            content[max(byte - 20, 0) : byte + 20].decode(errors="replace"),
        )
        remedy = (
            "JSON has no such number: write null."
            if re.search("NaN|Infinity", near)
            else "Mend it there."
        )
        raise InputError(
            f"{path}, line {line}: {found[1]}, near {' '.join(near.split())!r}. {remedy}"
        ) from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to hold {expected}.") from error


def not_utf8(path: Path, content: bytes) -> InputError:
    place = str(path)
    try:
        content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        place = f"{path}, line {line}"
    return InputError(f"{place}: the text is not UTF-8. Save the file as UTF-8.")


def _open_member(
    path: Path, archive: zipfile.ZipFile, pattern: str, most_bytes: int | None
) -> IO[bytes]:
    files = [
        info for info in archive.infolist() if not info.is_dir() and not is_litter(info.filename)
    ]
    names = {info: PurePosixPath(info.filename).name for info in files}
    wanted = [info for info in files if not _PAPERWORK.match(names[info])]
    wanted = [info for info in wanted if re.search(pattern, names[info], re.IGNORECASE)] or wanted
    if len(wanted) != 1:
        held = some_of([info.filename for info in files]) or "nothing"
        raise InputError(
            f"{path} holds {held}, and it is not clear which to read. Unpack it and name the file."
        )
    if wanted[0].flag_bits & 1:
        raise InputError(f"{path} is encrypted. Unpack it and name the file.")
    _check_size(path, wanted[0].file_size, most_bytes)
    try:
        return archive.open(wanted[0])
    except NotImplementedError as error:
        method = zipfile.compressor_names.get(wanted[0].compress_type, "an unknown method")  # type: ignore[attr-defined]
        raise InputError(
            f"{path} is packed with {method}, which is not read. Unpack it and name the file."
        ) from error


def _check_size(path: Path, size: int, most_bytes: int | None) -> None:
    if most_bytes is not None and size > most_bytes:
        raise InputError(
            f"{path} is larger than the limit of {most_bytes >> 20:,} MiB for such a file."
        )
