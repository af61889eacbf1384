"""The Ray that a study runs on: the caller's, the one at RAY_ADDRESS, or else a local one of our own.

Ray and torch are slow to import. Here that is put off until a local Ray has begun to start.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.text import Text

from search_spaces.schema import Resources
from study.execution.local_ray import local_ray
from study.execution.process import unwinding_on_termination

if TYPE_CHECKING:
    from study.execution.capacity import Capacity
    from study.planning.plan import Plan
    from study.search.search import Search


class Cluster:
    """Entering starts a local Ray in the background, if one is needed. Then `check` the plans, and `run` each search.

    Leaving ends only what was started or joined here.
    """

    def __init__(self, console: Console) -> None:
        self._console, self._working_folder = console, Path.cwd()
        self._address = os.environ.get("RAY_ADDRESS") or "local"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(unwinding_on_termination())
            needs_one = self._address == "local" and not _is_connected()
            self._local = stack.enter_context(local_ray()) if needs_one else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def wait_for(self, wanted: Resources, timeout: float) -> "Capacity":
        """Joins Ray, and returns once some worker has these resources."""
        from study.execution.capacity import Capacity
        from study.execution.connection import joined, joined_locally

        if not _is_connected():
            self._stack.enter_context(
                joined_locally(self._local) if self._local else joined(self._address)
            )
        capacity = Capacity(wanted, timeout, self._local is not None, self._say)
        capacity.wait_for_a_worker()
        return capacity

    def check(self, plans: Sequence["Plan"]) -> None:
        """Refuses a study and its retraining, while the folder is still untouched, unless workers can run them."""
        from study.execution.checking import check_out_folder, check_workers

        study = plans[0].study
        check_out_folder(plans[0].folder.path)
        self._capacity = self.wait_for(study.resources, study.worker_timeout)
        if not study.resources.gpu and any(
            node["Resources"].get("GPU") for node in self._capacity.workers
        ):
            self._warn("There are GPUs, but resources.gpu is 0: the trials run on the CPU.")
        check_workers(
            [node["NodeID"] for node in self._capacity.workers], plans, self._working_folder
        )

    def run(self, search: "Search") -> None:
        """Trains until the search has no job left."""
        from study.execution.checking import needs_of
        from study.execution.display import Display
        from study.execution.searcher import BlindSearcher
        from study.execution.tuning import run_on_tune

        needs = needs_of(search.plan, search.plan.folder.manifest_file, self._working_folder)
        try:
            with Display(search, self._console, self._warn) as display:
                run_on_tune(
                    BlindSearcher(search, needs, self._capacity, display), self._capacity.bundle
                )
        finally:
            self._capacity.request(0)

    def _say(self, message: str, style: str = "") -> None:
        self._console.print(Text(message, style), soft_wrap=True)

    def _warn(self, message: str) -> None:
        self._say(message, "yellow")


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()
