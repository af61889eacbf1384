"""Visits one worker of each kind, and tries there all that a study would need of it."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.errors import InputError
from study.execution.capacity import describe, live_nodes
from study.execution.checking import SAME_SOFTWARE, last_line
from study.execution.needs import Needs, readiness
from study.execution.remote import on_worker
from study.execution.trial import TrialEnded, run_trial
from study.places.address import Place, place_at
from study.record.facts import ReportedEpoch
from study.record.store import store_at
from study.search.plan import Assignment, TaskNeeds

_SECONDS = 240


class Observation(msgspec.Struct, frozen=True):
    subject: str
    text: str
    is_fault: bool = False


class _Errand(msgspec.Struct, kw_only=True):
    kind: str
    needs: list[Needs]
    assignment: Assignment
    hidden: dict[str, str]  # Files that the worker should not be able to read, by what they hold.


def visit_workers(
    folder: Place,
    task_needs: Sequence[TaskNeeds],
    assignment_for: Callable[[float], Assignment],
    hidden: Mapping[str, Place],
    working_folder: Path,
) -> Iterator[Observation]:
    """Let each train for an epoch in `folder`. `assignment_for` takes its number of GPUs."""
    kinds = {
        f"{node['Labels'].get('ray.io/node-group', 'Worker')} ({describe(node['Resources'])})": node
        for node in live_nodes()
        if node["Resources"].get("CPU")
    }
    visit = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(on_worker(f"{__name__}:run_errand"))
    marker = folder.resolve() / "marker"
    store_at(marker.parent).put(marker.name, b"")
    for kind, node in kinds.items():
        gpus = min(node["Resources"].get("GPU", 0), 1)
        is_here = node["NodeID"] == ray.get_runtime_context().get_node_id()
        errand = _Errand(
            kind=kind,
            needs=[
                Needs(
                    marker=str(marker), working_folder=str(working_folder), gpus=gpus, of_task=each
                )
                for each in task_needs
            ],
            assignment=assignment_for(gpus),
            hidden={} if is_here else {what: str(file.resolve()) for what, file in hidden.items()},
        )
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        reply = visit.options(scheduling_strategy=there).remote(msgspec.json.encode(errand))
        try:
            observations = ray.get(reply, timeout=_SECONDS)
        except ray.exceptions.RayError as error:
            text = f"It did not reply ({last_line(error)}). {SAME_SOFTWARE}."
            yield Observation(kind, text, is_fault=True)
        else:
            yield from msgspec.json.decode(observations, type=list[Observation])


def run_errand(encoded: bytes) -> bytes:
    """Make the observations. This runs on the worker."""
    return msgspec.json.encode(list(_observe(msgspec.json.decode(encoded, type=_Errand))))


def _observe(errand: _Errand) -> Iterator[Observation]:
    kind = errand.kind
    for needs in errand.needs:
        problem = readiness(needs).problem
        if problem:
            yield Observation(kind, f"It {problem}", is_fault=True)
            return
    yield Observation(kind, "It sees the data, and can write the studies' folder.")
    for what, file in errand.hidden.items():
        yield _try_to_see(kind, what, place_at(file))
    yield _train_an_epoch(kind, errand.assignment, errand.needs[0].gpus)


def _try_to_see(kind: str, what: str, file: Place) -> Observation:
    with suppress(OSError, InputError):
        if file.is_file():
            remedy = (
                f"Keep {what} where the workers' mounts and keys do not reach, as "
                "docs/kubernetes.md shows."
            )
            return Observation(kind, f"It can see {what} in {file.parent}. {remedy}", is_fault=True)
    return Observation(kind, f"It cannot see {what}.")


def _train_an_epoch(kind: str, assignment: Assignment, gpus: float) -> Observation:
    compute: dict[str, str] = {}

    def take_the_first(epochs: list[ReportedEpoch]) -> None:
        compute.update(epochs[0].checkpoint.compute)
        raise TrialEnded

    started = time.monotonic()
    failure = run_trial(assignment, take_the_first)
    if failure:
        text = f"Training failed: {failure}. docs/kubernetes.md says what a worker needs."
        return Observation(kind, text, is_fault=True)
    the_cpu = "the CPU, as its GPU is only a logical one" if gpus else "the CPU"
    seconds = time.monotonic() - started
    text = f"torch {compute['torch']} trained an epoch in {seconds:.0f} s"
    return Observation(kind, f"{text} on {compute.get('card', the_cpu)}.")
