"""The `goodhart` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import errno
import gc
import io
import sys
from typing import Annotated

import typer

from study import __version__
from study.cli import data, doctor, importing, predicting, record, results, scoring, studies
from study.cli.options import Command
from study.errors import InputError

# With these, the user named a path that will not do. Any other error of the system's is the machine's fault.
_BAD_PATHS = {
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.EACCES,
    errno.EPERM,
    errno.ENAMETOOLONG,
}
_FAULTS = {
    errno.EIO,
    errno.ESTALE,
    errno.ENOMEM,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOSPC,
    errno.EDQUOT,
}

app = typer.Typer(
    help="Tune VQA debiasing methods blind to the OOD test set, and see what test-set selection would have bought.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    data.prepare,
    data.inspect,
    data.splits,
    studies.methods,
    studies.run,
    studies.status,
    studies.sync,
    record.verify,
    record.export,
    doctor.doctor,
    results.trials,
    results.report,
    results.dashboard,
    predicting.predict,
    scoring.score,
    scoring.compare,
):
    app.command(cls=Command)(_command)
app.command("import", cls=Command)(importing.import_runs)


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
    # Importing torch, Ray and MLflow makes millions of objects, and searching them for garbage takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # A terminal's encoding may lack a sign, or a letter of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="goodhart")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if getattr(error.__cause__, "errno", None) in _FAULTS else 2)
    except MemoryError as error:
        print(f"Error: this machine ran out of memory. {error}".strip(), file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = " Free some space and run the same command: finished work is kept." if full else ""
        print(f"Error: {error}.{remedy}", file=sys.stderr)
        sys.exit(2 if error.errno in _BAD_PATHS else 1)
