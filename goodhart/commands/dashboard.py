"""`goodhart dashboard`."""

import subprocess
import sys
from typing import Annotated

from study.errors import InputError
from study.options import (
    Option,
    PathLike,
    as_place,
)

_USUAL_FOLDER = "studies"


def dashboard(
    folder: Annotated[
        PathLike, Option("A study, or a folder of studies.", "[DIR]", "path", positional=True)
    ] = _USUAL_FOLDER,
    *,
    port: Annotated[int, Option("The port to listen on.", least=1, most=65535)] = 8501,
    host: Annotated[
        str, Option("The address to listen on. The dashboard has no log-in.")
    ] = "127.0.0.1",
    blind: Annotated[
        bool, Option("Never show a sealed score, whatever a visitor asks for.")
    ] = False,
) -> "subprocess.Popen[bytes]":
    """Open the dashboard, which only reads.

    In Python, it returns the server's process at once. Call its `terminate` to end it.

    Example:
        server = goodhart.dashboard("studies")
    """
    return subprocess.Popen(server_command(folder, port, host, blind))


def server_command(folder: PathLike, port: int, host: str, blind: bool) -> list[str]:
    path = as_place(folder)
    if str(path) != _USUAL_FOLDER and not path.is_dir():
        raise InputError(
            f"{path} is not a folder. Name a study, or the folder that holds your studies."
        )
    # With -P, a study.py in the user's folder cannot stand in for our package.
    command = [sys.executable, "-P", "-m", "dashboard", str(path.resolve()), host, str(port)]
    return [*command, "blind"] if blind else command
