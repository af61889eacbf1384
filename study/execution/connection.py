"""Joins a Ray as its driver, and leaves it again."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from study.errors import InputError
from study.execution.local_ray import LocalRay
from study.execution.process import environment, signal_handlers_kept

_SECONDS_TO_REPLY = 8
_REMEDY = "Use `ray job submit -- goodhart run …`, or unset RAY_ADDRESS to run here."


@contextmanager
def joined_locally(local: LocalRay) -> Iterator[None]:
    # Ray keeps a process's first token for good, which would lock it out of any later Ray. No
    # public call drops it.
    forget_token = AuthenticationTokenLoader.instance().reset_cache
    own_home = {"env_vars": {"HOME": str(Path.home())}}  # For the trials, in place of Ray's.
    with environment({"RAY_AUTH_TOKEN": local.token}):
        forget_token()
        try:
            _join(local.address(), runtime_env=own_home)
            yield
        finally:
            _leave()
            forget_token()


@contextmanager
def joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, but a study's driver has to run on the cluster. {_REMEDY}"
        )
    if address != "auto" and not _replies(address):
        raise InputError(
            f"No Ray replies at RAY_ADDRESS={address}. It should be the host and port of a running "
            f"head, usually 6379 and not the dashboard's 8265. {_REMEDY}"
        )
    try:
        _join_cluster(address)
        yield
    finally:
        _leave()


def _replies(address: str) -> bool:
    """Try the address first, since Ray's own attempt is slow and fills the terminal with noise."""
    import grpc  # type: ignore[import-untyped]

    if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
        return True  # Only Ray can ask.
    with grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)]) as channel:
        try:
            grpc.channel_ready_future(channel).result(_SECONDS_TO_REPLY)
        except grpc.FutureTimeoutError:
            return False
    return True


def _join_cluster(address: str) -> None:
    try:
        with environment({"RAY_gcs_server_port_wait_time_s": "1"}):  # One attempt, and not twenty.
            _join(address)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.AuthenticationError) as error:
        reason = str(error).rstrip(".")
        raise InputError(
            f"Ray at RAY_ADDRESS={address} cannot be joined: {reason}. {_REMEDY}"
        ) from error


def _join(address: str, **options: Any) -> None:
    with signal_handlers_kept():
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)


def _leave() -> None:
    with signal_handlers_kept():
        ray.shutdown()
