"""The `goodhart` command. It turns arguments into calls of `goodhart.commands`, and prints."""

import atexit
import errno
import gc
import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import Annotated

import typer

from goodhart.cli import data, results, studies
from goodhart.cli.declaring import Command
from study import __version__
from study.errors import InputError
from study.terminal import PrintableStream

# With these, the user named a path that will not do. Any other system error is the machine's.
_BAD_PATHS = {
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.EACCES,
    errno.EPERM,
    errno.ENAMETOOLONG,
}
_FULL = {errno.ENOSPC, errno.EDQUOT}
_FAULTS = {errno.EIO, errno.ESTALE, errno.ENOMEM, errno.EMFILE, errno.ENFILE, *_FULL}

_COMMANDS = {
    "prepare": data.prepare,
    "inspect": data.inspect,
    "splits": data.splits,
    "methods": studies.methods,
    "run": studies.run,
    "status": studies.status,
    "stop": studies.stop,
    "sync": studies.sync,
    "verify": studies.verify,
    "export": studies.export,
    "doctor": studies.doctor,
    "trials": results.trials,
    "report": results.report,
    "paper": results.paper,
    "dashboard": results.dashboard,
    "predict": results.predict,
    "score": results.score,
    "compare": results.compare,
    "import": results.import_runs,
}

app = typer.Typer(
    help="Tune methods blind to the OOD test set, and see what test-set selection buys.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=Command)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"goodhart-study {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing torch, Ray and MLflow makes millions of objects, and searching them for garbage
    # takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal's encoding may lack some letter.
        sys.stdout.reconfigure(errors="backslashreplace")

    with redirect_stdout(PrintableStream(sys.stdout)), redirect_stderr(PrintableStream(sys.stderr)):
        _run_command()


def _run_command() -> None:
    try:
        app(prog_name="goodhart")
    except InputError as error:
        is_the_machines = getattr(error.__cause__, "errno", None) in _FAULTS
        _fail(str(error), code=1 if is_the_machines else 2)
    except MemoryError as error:
        _fail(f"this machine ran out of memory. {error}".strip(), code=1)
    except OSError as error:
        message = f"{error}."
        if error.errno in _FULL:
            message += " Free some space and run the same command: finished work is kept."
        _fail(message, code=2 if error.errno in _BAD_PATHS else 1)


def _fail(message: str, code: int) -> None:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(code)
