"""What runs on a worker: the check that it has all that a study needs, and then its trials."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import ray
from ray import tune

from study.execution.needs import Needs, Readiness, enter_working_folder, readiness
from study.execution.trial import TrialEnded, run_trial
from study.places.bucket import patiently
from study.record.facts import ReportedEpoch
from study.search.plan import Assignment

# Tune gives a stopped function 2 s to end before it reuses the process. If that is not enough, it
# drops the next trial without telling its searcher.
_SECONDS_TO_UNWIND = 10**6


def check(needs_json: str) -> str | None:
    """Return what this worker lacks, in a sentence."""
    return _check(needs_json).problem


def train(config: dict[str, Any]) -> None:
    """Run one of Tune's trials.

    The first report says where it is and what is lacking there. Tune places a trial on any node,
    however lately that has joined, so only here is the check sure to come before training. The
    last report says how it ended. Tune reuses the process unless this function raises an error.
    """
    if "assignment" not in config:
        raise RuntimeError("There is no work, and Tune lets an actor go only when it fails.")
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = str(_SECONDS_TO_UNWIND)
    with patiently():
        state = _check_once(config["needs"])
    node = ray.get_runtime_context().get_node_id()
    tune.report(
        {"node": node, "pid": os.getpid(), "problem": state.problem, "warning": state.warning}
    )

    working_folder = msgspec.json.decode(config["needs"], type=Needs).working_folder
    is_stopped = False

    def send(epochs: list[ReportedEpoch]) -> None:
        nonlocal is_stopped
        if is_stopped:
            raise TrialEnded
        try:
            tune.report({"epochs": msgspec.msgpack.encode(epochs)})
        except SystemExit:  # This is how Tune stops a function.
            is_stopped = True
            raise TrialEnded from None
        if _has_lost_its_folder():
            enter_working_folder(working_folder)

    enter_working_folder(working_folder)
    # A failure is reported and not raised, since Tune could not tell it from a lost machine.
    failure = run_trial(msgspec.json.decode(config["assignment"], type=Assignment), send)
    if is_stopped:
        raise SystemExit  # If it returned, Tune would wait for a last report to be taken.
    tune.report({"failure": failure})
    if failure:
        raise RuntimeError("A failure can ruin a process, as a CUDA error does, so this one ends.")


def _has_lost_its_folder() -> bool:
    """Return whether the current folder was deleted. A function may have chosen another."""
    try:
        Path.cwd()
    except OSError:
        return True
    return False


def _check(needs_json: str) -> Readiness:
    state = readiness(msgspec.json.decode(needs_json, type=Needs))
    if state.problem is None:
        return state
    return Readiness(f"The worker at {ray.util.get_node_ip_address()} {state.problem}")


_check_once = cache(_check)
