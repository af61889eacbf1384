"""Starts or joins Ray, and checks that it can run the study before anything trains."""

import logging
import math
import os
import secrets
import site
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from search_spaces.schema import Resources
from study.planning.plan import Plan
from trainables.methods.shared.lookup import load_method
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError

_MOST_CONCURRENT = 256
_SILENT: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
_NO_METRICS = {"enable_metrics_collection": False}  # Nothing reads a local Ray's, and they take CPU from the trials.


@contextmanager
def connected() -> Iterator[None]:
    """Uses the Ray that this process has, or the one at RAY_ADDRESS, or else a local one of its own."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    if not ray.is_initialized() and address != "local":
        _join(address)
    if ray.is_initialized():
        yield  # Not ours to shut down.
        return
    with tempfile.TemporaryDirectory(prefix="goodhart-ray-") as home:
        os.environ.setdefault("REPORTER_UPDATE_INTERVAL_MS", str(3_600_000))  # For the dashboard, which is off.
        try:
            with _private_home(Path(home)):
                ray.init("local", include_dashboard=False, _system_config=_NO_METRICS, **_SILENT)
            # It would poll the workers' logs ten times a second, for a driver that does not show them.
            if node := ray._private.worker._global_node:
                node.kill_log_monitor(check_alive=False)
            yield
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, but a study's driver has to run on the cluster. "
            "Use `ray job submit -- python -m study run …`, or unset RAY_ADDRESS to run here."
        )
    try:
        ray.init(address, **_SILENT)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Ray at RAY_ADDRESS={address} cannot be joined: {error}") from error


@contextmanager
def _private_home(home: Path) -> Iterator[None]:
    """Ray asks cloud metadata addresses unless it finds this file in its home. No switch does the same."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())  # Packages installed with --user stay found.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    before = os.environ.get("HOME", str(Path.home()))
    os.environ["HOME"] = str(home)
    try:
        yield
    finally:
        os.environ["HOME"] = before


def concurrency(plan: Plan) -> int:
    """How many trials to run at once. Tune itself would wait for ever on a request that no node can meet."""
    wanted, shapes = plan.study.resources, _node_shapes()
    room = sum(count * _trials_that_fit(resources, wanted) for resources, count in shapes)
    if not room:
        offered = {f"cpu: {node.get('CPU', 0):g}, gpu: {node.get('GPU', 0):g}" for node, _ in shapes}
        raise InputError(
            f"resources: a trial asks for cpu: {wanted.cpu:g}, gpu: {wanted.gpu:g}, and no machine has that "
            f"(there is {'; '.join(sorted(offered))}). Lower resources.cpu or resources.gpu."
        )
    return min(room, plan.study.max_concurrent or _MOST_CONCURRENT)


def _node_shapes() -> list[tuple[Mapping[str, float], int]]:
    """The nodes that there are or, under an autoscaler, that there may be."""
    autoscaling = ray._private.state.state.get_cluster_config()  # Private, but Ray's version is pinned.
    if autoscaling and autoscaling.node_group_configs:
        groups = autoscaling.node_group_configs
        return [
            (dict(group.resources), _MOST_CONCURRENT if group.max_count < 0 else group.max_count) for group in groups
        ]
    return [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]


def _trials_that_fit(node: Mapping[str, float], wanted: Resources) -> int:
    def fitting(units: float, each: float) -> int:
        return int(units * math.floor(1 / each + 1e-9) if each < 1 else units // each)

    on_cards = fitting(node.get("GPU", 0), wanted.gpu) if wanted.gpu else sys.maxsize
    return min(int(node.get("CPU", 0) / wanted.cpu + 1e-9), on_cards)


def check_workers(plan: Plan) -> None:
    """Asks every other node that could run a trial whether it sees the data, the folder and the methods."""
    folder, wanted = plan.folder.path.resolve(), plan.study.resources
    if "working_dir_files" in folder.parts:
        raise InputError(f"{folder} is in the job's working copy, which Ray deletes. Give --out on a shared volume.")
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and _trials_that_fit(node["Resources"], wanted)]
    here = ray.get_runtime_context().get_node_id()
    placements = [
        {"num_cpus": 0, "scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)}
        for node in nodes
        if node != here
    ]
    if not nodes:  # Asking for a trial's resources makes the autoscaler bring a worker up.
        print("Waiting for the cluster to start a worker.", file=sys.stderr)
        placements = [{"num_cpus": wanted.cpu, "num_gpus": wanted.gpu}]
    marker = folder / f".visible-{uuid.uuid4().hex}"
    marker.touch()
    try:
        references = [method.reference for method in plan.methods.values()]
        question = (plan.data.path.resolve(), plan.data.manifest.fingerprint, marker, references, plan.import_paths)
        problems = ray.get([ray.remote(_look_around).options(**place).remote(*question) for place in placements])
    finally:
        marker.unlink()
    if any(problems):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))


def _look_around(data: Path, fingerprint: str, marker: Path, methods: Sequence[str], paths: Sequence[Path]) -> str:
    worker = f"The worker at {ray.util.get_node_ip_address()}"
    remedy = "Put it on a volume that every node mounts at the same path."
    try:
        found = DataSet(data)
        if found.manifest.fingerprint != fingerprint or not len(found.regions.features):
            return f"{worker} sees another data set at {data}. {remedy}"
    except InputError:
        return f"{worker} cannot see the data set {data}. {remedy}"
    if not os.access(marker, os.R_OK) or not os.access(marker.parent, os.W_OK):
        return f"{worker} cannot see or write the study folder {marker.parent}. {remedy}"
    try:
        for reference in methods:
            load_method(reference, paths)
    except ValueError as error:
        return f"{worker}: {error} `ray job submit --working-dir` brings it along."
    return ""
