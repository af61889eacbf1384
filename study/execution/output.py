"""Keeps what a trial prints, and its traceback, in a file."""

import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

_FOLDERS = re.compile(r"(?<![\w.)\]])(?:/[^\s/'\"]+)+/")
_STANDARD_STREAMS = (1, 2)


def without_folders(text: str) -> str:
    """Cut the folders out of text that will be stored.

    A source file is left with its path as a module, and any other file with its name.
    """
    roots = {str(Path(path).absolute()) for path in sys.path} - {os.sep}
    for root in sorted(roots, key=len, reverse=True):
        text = text.replace(root + os.sep, "")
    return _FOLDERS.sub("", text)


@contextmanager
def output_kept(log: Path) -> Iterator[None]:
    """Append all that the block prints to a log, and also the traceback of its error."""
    with (
        _descriptors_sent_to(log),
        _breakpoints_skipped(),
        redirect_stdout(sys.__stderr__),
        redirect_stderr(sys.__stderr__),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = _show_warning
        try:
            yield
        except (Exception, SystemExit):
            with suppress(OSError):
                print(without_folders(traceback.format_exc()), file=sys.stderr)
            raise
        finally:
            with suppress(OSError):
                sys.stderr.flush()


@contextmanager
def _descriptors_sent_to(log: Path) -> Iterator[None]:
    """Redirect the descriptors themselves, which logging handlers and compiled code write to."""
    log.parent.mkdir(parents=True, exist_ok=True)
    originals = {descriptor: os.dup(descriptor) for descriptor in _STANDARD_STREAMS}
    try:
        with log.open("ab") as file:
            for descriptor in originals:
                os.dup2(file.fileno(), descriptor)
        yield
    finally:
        for descriptor, original in originals.items():
            os.dup2(original, descriptor)
            os.close(original)


@contextmanager
def _breakpoints_skipped() -> Iterator[None]:
    def skip(*_: object, **__: object) -> None:
        message = "A worker has no terminal, so breakpoint() is skipped. Use `run --debug LABEL`."
        warnings.warn(message, stacklevel=2)

    usual_hook = sys.breakpointhook
    sys.breakpointhook = skip
    try:
        yield
    finally:
        sys.breakpointhook = usual_hook


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: Any = None,
    line: Any = None,
) -> None:
    print(without_folders(f"{filename}:{lineno}: {category.__name__}: {message}"), file=sys.stderr)
