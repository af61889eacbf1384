"""Asks the workers that there are whether they can run a study, before anything is written."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import msgspec
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.errors import InputError
from study.execution.needs import Needs, enter_working_folder
from study.execution.remote import on_worker
from study.places.address import Place
from study.record.store import store_at
from study.search.plan import TaskNeeds

SAME_SOFTWARE = "Give every node the same software"


def check_out_folder(folder: Place) -> None:
    if isinstance(folder, Path) and "working_dir_files" in folder.resolve().parts:
        raise InputError(
            f"{folder.resolve()} is in the job's working copy, which Ray deletes. Give --out on a "
            "shared volume, or in a bucket."
        )


def check_workers(
    nodes: Sequence[str],
    folder: Place,
    task_needs: Sequence[TaskNeeds],
    gpus: float,
    working_folder: Path,
) -> None:
    """Raise InputError unless each of these nodes can run the trials of a study in `folder`."""
    if not gpus:  # On the driver's own node, only the card can be in doubt.
        nodes = [node for node in nodes if node != ray.get_runtime_context().get_node_id()]
    if not nodes:
        return
    marker = folder.resolve() / f".visible-{uuid.uuid4().hex}"
    store = store_at(marker.parent)
    # A process that has tried the card holds some of its memory until it ends.
    ask = ray.remote(num_cpus=0, max_calls=1 if gpus else 0)(
        on_worker("study.execution.worker:check")
    )

    store.put(marker.name, b"")
    try:
        replies = []
        for node in nodes:
            there = ask.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True))
            for of_task in task_needs:
                needs = Needs(
                    marker=str(marker),
                    working_folder=str(working_folder),
                    gpus=gpus,
                    of_task=of_task,
                )
                replies.append(there.remote(msgspec.json.encode(needs).decode()))
        problems = set(filter(None, ray.get(replies)))
    except ray.exceptions.RayError as error:
        raise OSError(
            f"A worker cannot run goodhart ({last_line(error)}). {SAME_SOFTWARE}"
        ) from error
    finally:
        store.delete(marker.name)
        enter_working_folder(working_folder)
    if problems:
        raise InputError("\n".join(sorted(problems)))


def last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
