"""`goodhart doctor`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from goodhart.commands.options import Sealed
from study.options import (
    Option,
    PathLike,
    as_optional_place,
    as_place,
)

if TYPE_CHECKING:
    from study.execution.visit import Observation


def doctor(
    *,
    out: Annotated[
        PathLike, Option("The folder that will hold the studies.", "DIR", "place")
    ] = "studies",
    data: Annotated[
        PathLike | None, Option("A prepared data set that the workers should see.", "DATA", "text")
    ] = None,
    sealed: Sealed = None,
    resources: Annotated[
        Sequence[str],
        Option(
            "Ask for a worker with these. May be repeated. [default: cpu=1]", "cpu=N,gpu=N", "texts"
        ),
    ] = (),
    timeout: Annotated[
        float, Option("How long to wait for each worker.", "SECONDS", least=0)
    ] = 900,
    show: "Callable[[Observation], None] | None" = None,
) -> "list[Observation]":
    """Check a machine or cluster: volumes or buckets, MLflow, and training on each kind of worker.

    In Python, it returns the observations, each with a `text` and whether it `is_fault`. `show` is
    called with each as soon as it is made.

    Example:
        any(observation.is_fault for observation in goodhart.doctor(resources=["gpu=1"]))
    """
    from goodhart.examining import examine, parse_resources

    requests = [parse_resources(text) for text in resources or ["cpu=1"]]
    data_path = None if data is None else str(data)
    observations = []
    for observation in examine(
        as_place(out), data_path, as_optional_place(sealed), requests, timeout
    ):
        observations.append(observation)
        if show:
            show(observation)
    return observations
