"""`run`. The study file is read before torch and Ray are imported, so that a typo costs no wait."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from search_spaces.loading import load_study
from study.commands.arguments import PathLike, as_path
from study.commands.results import Results, load

if TYPE_CHECKING:
    from study.planning.plan import Plan


class IncompleteError(RuntimeError):
    """Some trials failed. `results` holds the rest, and the same call tries them again."""

    def __init__(self, results: Results, failures: Mapping[str, str]) -> None:
        super().__init__("\n".join(f"{name} failed: {error}" for name, error in failures.items()))
        self.results = results


def run(
    study: PathLike | Mapping[str, Any],
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    overrides: Mapping[str, Any] | Sequence[str] = (),
    sealed: PathLike | None = None,
    quiet: bool = False,
) -> Results:
    """Run, resume or extend a study: a study file's path, a preset's name, or the file's content as a dict.

    `data` replaces its data set, `overrides` other settings by their dotted keys, and `out` its folder, which is
    `studies/NAME`. `sealed` says where the sealed answers are, if not in the data set. It uses the Ray that this
    process has, or else the one at RAY_ADDRESS, or else starts one for the time of the call.

    Raises `InputError` for bad input, and `IncompleteError` if trials fail.

    Example:
        study = goodhart.run("random-image", data="data/mine", overrides={"seeds": [0]})
    """
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    settings, origin = load_study(study, overrides, None if data is None else str(data))
    from study.execution.cluster import Cluster

    console = Console(stderr=True, highlight=False, quiet=quiet)
    with Cluster(console) as cluster:  # First, so that a local Ray starts during the other imports.
        from study.commands.process import restored_process

        with restored_process():
            from study.commands.driver import drive
            from study.commands.request import make_request

            request = make_request(settings, origin, as_path(out) if out else None)
            drive(request, as_path(sealed) if sealed else None, cluster, console)
    folder = request.plan.folder
    retraining = folder.retrained.progress().failures
    if failures := folder.progress().failures | {f"retrained {name}": error for name, error in retraining.items()}:
        raise IncompleteError(load(folder.path), failures)
    return load(folder.path)


def plans(study: str, data: str | None, out: Path | None, overrides: Sequence[str]) -> Iterator["Plan"]:
    """What `run` would do, checked but with nothing written. A retraining has a plan of its own."""
    settings, origin = load_study(study, overrides, data)
    from study.commands.request import make_request

    with tempfile.TemporaryDirectory() as scratch:
        yield from (each.plan for each in make_request(settings, origin, out, scenes_in=Path(scratch)).studies)
