"""The Ray that a study runs on: the caller's, the one at RAY_ADDRESS, or else a local one of our own."""

import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from rich.console import Console
from rich.text import Text

from search_spaces.schema import Resources
from study.execution.capacity import Capacity
from study.execution.connection import cluster_address, joined, joined_locally
from study.execution.local_ray import local_ray
from study.execution.process import unwinding_on_termination
from vqa_data.errors import InputError

if TYPE_CHECKING:  # These are slow to import, and a local Ray starts in the meantime.
    from study.execution.worker import Needs
    from study.planning.plan import Plan
    from study.search.search import Search


class Cluster:
    """Entering starts a local Ray in the background, if one is needed. Then `check` the plans, and `run` each search.

    Leaving ends only what was started or joined here.
    """

    def __init__(self, console: Console) -> None:
        self._console, self._working_folder = console, Path.cwd()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(unwinding_on_termination())
            needs_one = not ray.is_initialized() and not cluster_address()
            self._local = stack.enter_context(local_ray()) if needs_one else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def connect(self) -> None:
        if ray.is_initialized():
            return
        if self._local:
            self._stack.enter_context(joined_locally(self._local))
        elif address := cluster_address():
            self._stack.enter_context(joined(address))

    def capacity(self, wanted: Resources, timeout: float) -> Capacity:
        """Returns once some worker has these resources."""
        self.connect()
        capacity = Capacity(wanted, timeout, self._local is not None, self._say)
        capacity.wait_for_a_worker()
        return capacity

    def check(self, plans: Sequence["Plan"]) -> None:
        """Waits for a worker, and asks those that there are whether they can run a study and its retraining.

        A worker is checked again before its first trial. This is for refusing while the folder is still untouched.
        """
        from study.execution.worker import unmet
        from trainables.trainable import enter_working_folder

        study, folder = plans[0].study, plans[0].folder.path.resolve()
        if "working_dir_files" in folder.parts:
            raise InputError(
                f"{folder} is in the job's working copy, which Ray deletes. Give --out on a shared volume."
            )
        marker = folder / f".visible-{uuid.uuid4().hex}"
        needs = [self._needs(plan, marker) for plan in plans]
        self._capacity = self.capacity(study.resources, study.worker_timeout)
        if not study.resources.gpu and any(node["Resources"].get("GPU") for node in self._capacity.workers):
            self._warn("There are GPUs, but resources.gpu is 0: the trials run on the CPU.")
        # Of this node, only the card is in doubt.
        known = None if study.resources.gpu else ray.get_runtime_context().get_node_id()
        nodes = [node["NodeID"] for node in self._capacity.workers if node["NodeID"] != known]
        # A process that has tried the card holds some of its memory until it ends.
        ask = ray.remote(num_cpus=0, max_calls=1 if study.resources.gpu else 0)(unmet)
        marker.touch()
        try:
            places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
            problems = ray.get([ask.options(scheduling_strategy=at).remote(each) for at in places for each in needs])
        except ray.exceptions.RayError as error:
            reason = str(error).strip().rpartition("\n")[2]
            raise OSError(f"A worker cannot run goodhart ({reason}). Give every node the same image") from error
        finally:
            marker.unlink()
            enter_working_folder(self._working_folder)
        if any(problems):
            raise InputError("\n".join(sorted(set(filter(None, problems)))))

    def run(self, search: "Search") -> None:
        """Trains until the search has no job left."""
        from study.execution.display import Display
        from study.execution.searcher import BlindSearcher
        from study.execution.tuning import run_on_tune

        needs = self._needs(search.plan, search.plan.folder.manifest_file.resolve())
        try:
            with Display(search, self._console, self._warn) as display:
                run_on_tune(BlindSearcher(search, needs, self._capacity, display), self._capacity.bundle)
        finally:
            self._capacity.request(0)

    def _needs(self, plan: "Plan", marker: Path) -> "Needs":
        from study.execution.worker import Needs

        return Needs(
            data=plan.data.path.resolve(),
            fingerprint=plan.data.manifest.fingerprint,
            marker=marker,
            methods=[method.reference for method in plan.methods.values()],
            import_paths=list(plan.import_paths),
            working_folder=self._working_folder,
            gpus=plan.study.resources.gpu,
        )

    def _say(self, message: str, style: str = "") -> None:
        self._console.print(Text(message, style), soft_wrap=True)

    def _warn(self, message: str) -> None:
        self._say(message, "yellow")
