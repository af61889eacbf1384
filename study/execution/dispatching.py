"""Sends errands to the workers that ran a study's trials, each in the room of one trial."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import ray

from study.execution.capacity import Capacity
from study.execution.checking import last_line
from study.execution.errands import Errand, Reply
from study.execution.remote import on_worker


def dispatch(
    errands: Sequence[Errand], capacity: Capacity, working_folder: Path
) -> Iterator[Reply]:
    """Yield the replies in order. Raises TimeoutError if the workers are gone for too long."""
    gpus = capacity.bundle.get("GPU", 0)
    # A process that has used a card holds some of its memory, and may have been ruined by an error.
    as_a_task = ray.remote(num_cpus=capacity.bundle["CPU"], num_gpus=gpus, max_calls=int(gpus > 0))
    task = as_a_task(on_worker("study.execution.errands:on_this_worker"))
    pending = [
        task.remote((msgspec.msgpack.encode(errand), str(working_folder))) for errand in errands
    ]
    try:
        while pending:
            while not ray.wait(pending[:1], timeout=1)[0]:
                capacity.update()
            yield _reply_to(pending.pop(0))
    finally:
        for unwanted in pending:
            ray.cancel(unwanted, force=True)


def _reply_to(finished: "ray.ObjectRef[bytes]") -> Reply:
    try:
        return msgspec.msgpack.decode(ray.get(finished), type=Reply)
    except ray.exceptions.RayError as error:
        return Reply(failure=f"Its worker died ({last_line(error)})")
