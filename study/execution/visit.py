"""The doctor's visit to one worker of each kind."""

import fcntl
import os
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.execution.capacity import describe, live_nodes
from study.execution.checking import needs_of
from study.execution.worker import Needs, unmet
from study.planning.plan import Plan
from trainables.training.job import Job

_SECONDS = 240


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    is_fault: bool = False


def visit_workers(trial: Plan, others: Sequence[Plan], sealed: Path | None) -> Iterator[Finding]:
    """Each trains `trial`'s one method for an epoch, and must see the data of the `others` too."""
    folder, (method,) = trial.folder.path.resolve(), trial.methods.values()
    kinds = {
        f"{node['Labels'].get('ray.io/node-group', 'Worker')} ({describe(node['Resources'])})": node
        for node in live_nodes()
        if node["Resources"].get("CPU")
    }
    folder.mkdir()
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for kind, node in kinds.items():
            gpus = min(node["Resources"].get("GPU", 0), 1)
            needs = [needs_of(plan, folder / "lock", Path.cwd()) for plan in (trial, *others)]
            job = trial.job(method, method.rungs[0], 0, folder / node["NodeID"]).model_copy(
                update={"gpus": gpus}
            )
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            visit = ray.remote(num_cpus=0, max_calls=1, max_retries=0)(_visit).options(
                scheduling_strategy=there
            )
            is_here = node["NodeID"] == ray.get_runtime_context().get_node_id()
            try:
                yield from ray.get(
                    visit.remote(kind, needs, job, None if is_here else sealed), timeout=_SECONDS
                )
            except ray.exceptions.RayError as error:
                reason = str(error).strip().rpartition("\n")[2]
                yield Finding(
                    kind, f"It did not answer ({reason}). Give every node the same image.", True
                )


def _visit(kind: str, needs: Sequence[Needs], job: Job, sealed: Path | None) -> list[Finding]:
    if problem := next(
        filter(None, (unmet(each.model_copy(update={"gpus": job.gpus})) for each in needs)), None
    ):
        return [Finding(kind, problem, True)]
    findings = [
        Finding(kind, "It sees the data, and can write the studies' folder."),
        _lock(kind, needs[0].marker),
    ]
    if sealed and os.path.lexists(sealed):
        findings.append(
            Finding(kind, f"It can see {sealed}. Mount the sealed volume on the head alone.", True)
        )
    elif sealed:
        findings.append(Finding(kind, "It cannot see the sealed answers."))
    return [*findings, _train(kind, job)]


def _lock(kind: str, held: Path) -> Finding:
    remedy = "Two runs could write one study. Use a volume with file locks, such as NFS 4 without `nolock`."
    try:
        with held.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return Finding(kind, "It respects the driver's file lock.")
    except OSError as error:
        return Finding(kind, f"It cannot lock a file ({error.strerror}). {remedy}", True)
    return Finding(kind, f"It took a lock that the driver holds. {remedy}", True)


def _train(kind: str, job: Job) -> Finding:
    from trainables.training.compute import describe_compute
    from trainables.training.trial import Trial

    started = time.monotonic()
    try:
        job.folder.mkdir()
        Trial(job).epoch(1)
    except Exception as error:
        reason = traceback.format_exception_only(error)[-1].strip()
        return Finding(
            kind, f"Training failed: {reason} docs/kubernetes.md says what the image needs.", True
        )
    compute = describe_compute(job.gpus)
    device = compute.get(
        "card", "the CPU, as its GPU is only a logical one" if job.gpus else "the CPU"
    )
    return Finding(
        kind,
        f"torch {compute['torch']} trained an epoch in {time.monotonic() - started:.0f} s on {device}.",
    )
