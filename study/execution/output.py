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


def without_folders(text: str) -> str:
    """For what is stored. Source files are left with their path as a module, and other files with their name."""
    for root in sorted(
        {str(Path(path).absolute()) for path in sys.path} - {os.sep}, key=len, reverse=True
    ):
        text = text.replace(root + os.sep, "")
    return _FOLDERS.sub("", text)


@contextmanager
def output_kept(log: Path) -> Iterator[None]:
    """Redirects the descriptors too, which a logging handler or compiled code writes to."""
    log.parent.mkdir(parents=True, exist_ok=True)
    streams, hook = {1: os.dup(1), 2: os.dup(2)}, sys.breakpointhook
    try:
        with log.open("ab") as file:
            for descriptor in streams:
                os.dup2(file.fileno(), descriptor)
        sys.breakpointhook = _skip_breakpoint
        with (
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
    finally:
        sys.breakpointhook = hook
        for descriptor, original in streams.items():
            os.dup2(original, descriptor)
            os.close(original)


def _show_warning(
    message: Warning | str,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: Any = None,
    line: Any = None,
) -> None:
    print(without_folders(f"{filename}:{lineno}: {category.__name__}: {message}"), file=sys.stderr)


def _skip_breakpoint(*_: object, **__: object) -> None:
    warnings.warn(
        "A worker has no terminal, so breakpoint() is skipped. Use `run --debug LABEL`.",
        stacklevel=2,
    )
