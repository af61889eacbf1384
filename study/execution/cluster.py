"""The Ray that a study runs on: the caller's, the one at RAY_ADDRESS, or a local one of our own.

Ray is slow to import. Here that is put off until a local Ray has begun to start.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.text import Text

from study.execution.brake import Brake
from study.execution.errands import Errand, Reply
from study.execution.local_ray import local_ray
from study.execution.needs import Needs
from study.execution.process import unwinding_on_termination
from study.places.address import Place
from study.search.plan import TaskNeeds
from study.settings.schema import Resources, StudyFile

if TYPE_CHECKING:
    from study.execution.capacity import Capacity
    from study.search.search import Search


class Cluster:
    """Entering starts a local Ray in the background, if one is needed.

    Then `check` the study, and `run` each search. Leaving ends only what was begun here.
    """

    def __init__(self, console: Console) -> None:
        self._console = console
        self._working_folder = Path.cwd()
        self._address = os.environ.get("RAY_ADDRESS") or "local"
        self._brake = Brake()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(unwinding_on_termination())
            needs_its_own = self._address == "local" and not _is_connected()
            self._local = stack.enter_context(local_ray()) if needs_its_own else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_for(self, wanted: Resources, timeout: float) -> "Capacity":
        """Join Ray, and return once some worker has these resources."""
        from study.execution.capacity import Capacity
        from study.execution.connection import joined, joined_locally

        if not _is_connected():
            connection = joined_locally(self._local) if self._local else joined(self._address)
            self._stack.enter_context(connection)
        capacity = Capacity(wanted, timeout, self._local is not None, self._say, self._brake)
        capacity.wait_for_a_worker()
        return capacity

    def check(
        self, study: StudyFile, folder: Place, task_needs: Sequence[TaskNeeds], brake: Brake
    ) -> None:
        """Refuse a study, while its folder is still untouched, unless workers can run it.

        From now on, whatever waits for the cluster raises HaltError once the `brake` says so.
        """
        from study.execution.checking import check_out_folder, check_workers

        self._brake = brake
        check_out_folder(folder)
        self._capacity = self.wait_for(study.resources, study.worker_timeout)
        workers = self._capacity.workers
        gpus = study.resources.gpu
        if not gpus and any(node["Resources"].get("GPU") for node in workers):
            self._warn("There are GPUs, but resources.gpu is 0: the trials run on the CPU.")
        nodes = [node["NodeID"] for node in workers]
        check_workers(nodes, folder, task_needs, gpus, self._working_folder)

    def run(self, search: "Search", task_needs: TaskNeeds) -> None:
        """Train until the search has no trial left."""
        from study.execution.display import Display
        from study.execution.searcher import BlindSearcher
        from study.execution.tuning import run_on_tune

        self._brake.check()
        needs = Needs(
            marker=str(search.root.folder.study_file.resolve()),
            working_folder=str(self._working_folder),
            gpus=search.plan.study.resources.gpu,
            of_task=task_needs,
        )
        try:
            with Display(search, self._console, self._warn) as display:
                searcher = BlindSearcher(search, needs, self._capacity, display)
                run_on_tune(searcher, self._capacity.bundle)
        finally:
            self._capacity.request(0)

    def carry_out(self, errands: Sequence[Errand]) -> Iterator[Reply]:
        """Let the workers carry out errands, as many at once as there is room for trials."""
        from study.execution.dispatching import dispatch

        return dispatch(errands, self._capacity, self._working_folder)

    def _say(self, message: str, style: str = "") -> None:
        self._console.print(Text(message, style), soft_wrap=True)

    def _warn(self, message: str) -> None:
        self._say(message, "yellow")


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()
