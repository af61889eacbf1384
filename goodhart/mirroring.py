"""Keeps MLflow up to date with a study folder. An MLflow that fails costs only a warning."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

import msgspec
import pandas as pd
from rich.console import Console

from goodhart.messages import caution
from goodhart.tasks import audit_of
from goodhart.vqa.details import kept_weights
from study.audit.scored_split import Key
from study.audit.study import Study
from study.errors import InputError
from study.files.stored import digest
from study.record.folder import StudyFolder
from study.record.lease import ReplacedError, require_held
from study.record.stored import StoredStudy
from study.settings.parsing import to_yaml
from study.settings.source import read_source
from study.tracking.address import tracking_uri, why_behind
from study.tracking.client import RunKey
from study.tracking.mirror import Artifacts, Mirror
from study.tracking.summaries import REPORT


class Mirroring:
    def __init__(self, folder: StudyFolder, console: Console) -> None:
        self._folder = folder
        self._console = console
        self._uri = tracking_uri(folder)
        self._stored: StoredStudy | None = None
        self._study: Study | None = None
        self._mirror: Mirror | None = None
        self._has_warned = False
        self._has_given_up = False

    def look(self) -> None:
        with suppress(OSError, InputError):  # The next round looks again, and `finish` warns.
            self._read(with_linked=False)

    def work(self, is_last: bool) -> None:
        if is_last:
            self._has_warned = False  # If it is still behind at the end, that is worth repeating.
        if self._study:
            is_up_to_date = self._update(self._study, running=not is_last)
            self._has_given_up = is_last and not is_up_to_date

    def finish(self) -> bool:
        """Give MLflow the final verdicts and the artifacts. Return whether it is up to date."""
        if self._has_given_up:
            return False
        try:
            study = self._read(with_linked=True)
        except (OSError, InputError) as error:
            self._warn(error)
            return False
        return self._update(study, running=False, with_artifacts=study.progress.finished)

    def _read(self, with_linked: bool) -> Study:
        if self._stored:
            self._stored.refresh()
        else:
            self._stored = StoredStudy.open(self._folder.path)
        self._study = audit_of(self._stored.record(with_linked))
        return self._study

    def _update(self, study: Study, running: bool, with_artifacts: bool = False) -> bool:
        try:
            require_held(self._folder.path.resolve())
            self._mirror = self._mirror or Mirror(self._uri, self._folder, study)
            self._mirror.update(study, running, self._weights_of)
            if with_artifacts:
                self._mirror.publish(study, _version(study), partial(self._artifacts, study))
        except ReplacedError:  # MLflow is now another's to keep.
            return False
        except Exception as error:  # Each of MLflow's stores and transports fails in its own way.
            self._mirror = None  # A request may have arrived though its reply did not.
            self._warn(error)
            return False
        return True

    def _warn(self, error: Exception) -> None:
        if not self._has_warned:
            caution(self._console, why_behind(error, self._uri))
        self._has_warned = True

    def _weights_of(self, checkpoints: Collection[Key]) -> dict[Key, str]:
        assert self._stored
        root = self._stored.root
        trained = root.runs
        kept = kept_weights(root, [key for key in checkpoints if key[0] in trained])
        return {key: str(self._folder.path.resolve() / blob.name) for key, blob in kept.items()}

    def _artifacts(self, study: Study) -> Artifacts:
        """Return the report, and for each method the front, the study file and the user's code."""
        from goodhart.sections import report_of  # Altair takes a second to import.
        from study.report.formats.figures import render
        from study.report.formats.markdown import to_markdown

        info = study.info
        report = report_of(study)
        shared = {"study.yaml": to_yaml(info.settings)}
        for figure in report.figures:
            if figure.key == f"front_{study.objective}":
                shared["front.svg"] = render(figure, "svg").decode()
        # Code that is no method's, such as a backbone, belongs to all of them.
        shared_code = info.code.keys() - {facts.name for facts in info.methods.values()}
        artifacts = {REPORT: shared | {"report.md": to_markdown(report)}}
        for label, facts in info.methods.items():
            own = artifacts[RunKey(label)] = dict(shared)
            for reference in shared_code | (info.code.keys() & {facts.name}):
                with suppress(SyntaxError):  # `verify` reports it.
                    files = read_source(reference, [self._folder.local_code()]).files
                    for name, content in files.items():
                        own[f"code/{name}"] = content.decode(errors="replace")
        return artifacts


def _version(study: Study) -> str:
    """Return a hash that changes whenever the artifacts would."""
    parts = []
    for record in filter(None, [study.record, study.record.linked]):
        parts.append(msgspec.json.encode([record.info, record.attachments.names]))
        parts.append(pd.util.hash_pandas_object(record.candidates).to_numpy().tobytes())
    return digest(parts)
