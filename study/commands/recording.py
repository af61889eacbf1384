"""Keeps the records and MLflow up to date beside a running search, and never holds it up."""

import threading
import time
from collections.abc import Callable
from typing import Self

from study.audit.study import Study
from study.errors import InputError
from study.scoring.scorer import Scorer
from study.store.folder import StudyFolder
from study.tracking.address import in_brief, remedy_for, without_secrets
from study.tracking.mirror import Mirror

_LEAST_PAUSE = 2.0
_WORKING_SHARE = 0.01  # Pauses grow with the study, so that its cost per trial does not.


class Recorder:
    def __init__(
        self, folder: StudyFolder, scorer: Scorer | None, uri: str, warn: Callable[[str], None]
    ) -> None:
        self._folder, self._scorer, self._uri, self._warn = folder, scorer, uri, warn
        self._mirror: Mirror | None = None
        self._closing = threading.Event()
        self._troubled: set[str] = set()
        # Apart, so that a silent MLflow server does not delay the records.
        self._threads = [
            threading.Thread(target=self._repeat, args=[chore], daemon=True)
            for chore in (self._score, self._track)
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._score()
        self.finish_mirror()

    def finish_mirror(self, with_artifacts: bool = False) -> bool:
        """Returns whether MLflow now shows all that the folder holds."""
        if not with_artifacts:
            self._troubled.discard("mlflow")
        elif "mlflow" in self._troubled:
            return False  # It was behind a moment ago.
        return self._track(running=False, with_artifacts=with_artifacts)

    def _repeat(self, chore: Callable[[], object]) -> None:
        pause = 0.0
        while not self._closing.wait(pause):
            started = time.thread_time()
            chore()
            spent = (
                time.thread_time() - started if pause else 0
            )  # The first round pays for imports.
            pause = max(_LEAST_PAUSE, spent / _WORKING_SHARE)

    def _score(self) -> None:
        try:
            if self._scorer:
                self._scorer.update()
        except (OSError, InputError) as error:
            self._warn_once(
                "records",
                f"The records are behind: {error} `goodhart sync` brings them up to date.",
            )

    def _track(self, running: bool = True, with_artifacts: bool = False) -> bool:
        try:
            study = Study.open(self._folder.path)
            self._mirror = self._mirror or Mirror(study, self._uri)
            self._mirror.update(study, running)
            if with_artifacts and study.progress.finished:
                self._mirror.publish(study)
        except Exception as error:  # Each of MLflow's stores and transports fails in its own way.
            self._mirror = (
                None  # A request may have arrived though its reply did not, so look again.
            )
            message = f"MLflow at {without_secrets(self._uri, self._uri)} is behind ({in_brief(error, self._uri)})."
            self._warn_once(
                "mlflow",
                f"{message} Nothing is lost: {remedy_for(error, self._uri)} brings it up to date.",
            )
            return False
        return True

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._troubled:
            self._troubled.add(topic)
            self._warn(message)
