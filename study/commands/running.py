"""`run`. The study file is read before torch and Ray are imported, so that a typo costs no wait."""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from search_spaces.loading import Origin, load_study
from search_spaces.schema import StudyFile
from study.commands.arguments import PathLike, as_path
from study.commands.results import Results, load

if TYPE_CHECKING:
    from study.planning.plan import Plan


class IncompleteError(RuntimeError):
    """Some trials failed. `results` holds the rest, and the same call tries them again."""

    def __init__(
        self, results: Results, failures: Mapping[str, str], logs: Mapping[str, Path] | None = None
    ) -> None:
        self.results, self.logs = (
            results,
            {name: log for name, log in (logs or {}).items() if name in failures},
        )
        places = {name: f" See {log}." for name, log in self.logs.items()}
        super().__init__(
            "\n".join(
                f"{name} failed: {error}{places.get(name, '')}" for name, error in failures.items()
            )
        )


def run(
    study: PathLike | Mapping[str, Any],
    *,
    data: PathLike | None = None,
    out: PathLike | None = None,
    overrides: Mapping[str, Any] | Sequence[str] = (),
    sealed: PathLike | None = None,
    redo: Sequence[str] = (),
    quiet: bool = False,
) -> Results:
    """Run, resume or extend a study: a study file's path, a preset's name, or the file's content as a dict.

    `data` replaces its data set, `overrides` other settings by their dotted keys, and `out` its folder, which is
    `studies/NAME`. `sealed` says where the sealed answers are, if not in the data set. `redo` names entries or trials
    to delete and train again. It uses the Ray that this process has, or else the one at RAY_ADDRESS, or else starts
    one for the time of the call.

    Raises `InputError` for bad input, and `IncompleteError` if trials fail.

    Example:
        study = goodhart.run("random-image", data="data/mine", overrides={"seeds": [0]})
    """
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={json.dumps(value, default=str)}" for key, value in overrides.items()]
    data, out = None if data is None else str(data), as_path(out) if out else None
    settings, origin = load_study(study, overrides, data)
    from study.execution.cluster import Cluster

    console = Console(stderr=True, highlight=False, quiet=quiet)
    with Cluster(console) as cluster:  # First, so that a local Ray starts during the other imports.
        from study.commands.process import restored_process

        with restored_process():
            from study.commands.driver import drive
            from study.commands.request import folder_for, make_request

            for each in (folder := folder_for(settings, out), folder.retrained):
                each.mend_manifest()
            settings, origin = _as_begun(settings, origin, out, overrides, data, console)
            request = make_request(
                settings, origin, out, redo=[redo] if isinstance(redo, str) else redo
            )
            drive(request, as_path(sealed) if sealed else None, cluster, console)
    failures, logs = folder.progress().failures, folder.logs()
    if folder.retrained.exists:
        failures |= {
            f"retrained {name}": error
            for name, error in folder.retrained.progress().failures.items()
        }
        logs |= {f"retrained {name}": log for name, log in folder.retrained.logs().items()}
    if failures:
        raise IncompleteError(load(folder.path), failures, logs)
    if logs:
        example = next(iter(logs.values()))
        console.print(
            Text(f"What trials printed is beside their records, as in {example}."), soft_wrap=True
        )
    return load(folder.path)


def plans(
    study: str,
    data: str | None,
    out: Path | None,
    overrides: Sequence[str],
    redo: Sequence[str] = (),
) -> Iterator["Plan"]:
    """What `run` would do, checked but with nothing written. A retraining has a plan of its own."""
    settings, origin = load_study(study, overrides, data)
    from study.commands.request import make_request

    settings, origin = _as_begun(
        settings, origin, out, overrides, data, Console(stderr=True, highlight=False)
    )
    with tempfile.TemporaryDirectory() as scratch:
        yield from (
            each.plan for each in make_request(settings, origin, out, Path(scratch), redo).studies
        )


def _as_begun(
    study: StudyFile,
    origin: Origin,
    out: Path | None,
    overrides: Sequence[str],
    data: str | None,
    console: Console,
) -> tuple[StudyFile, Origin]:
    from study.commands.presets import outlived_preset
    from study.commands.request import folder_for

    folder = folder_for(study, out)
    if (own := outlived_preset(study, origin, folder)) is None:
        return study, origin
    message = (
        f"The {origin.name} has changed since this study began, so it goes on from {folder.study_file}. "
        "For the new preset, choose another --out."
    )
    console.print(Text(message, "yellow"), soft_wrap=True)
    return load_study(own, overrides, data)
