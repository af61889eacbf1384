"""A stand-in for the cluster in k8s/, shaped by its manifests.

It has Ray's real autoscaler, with workers on this machine.
"""

import json
import os
import secrets
import shlex
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from tests.commands import BIN, ROOT, free_port, started

CLUSTER = YAML(typ="safe").load(ROOT / "k8s/ray/cluster.yaml")["spec"]
ENTRYPOINT = shlex.split(
    YAML(typ="safe").load(ROOT / "k8s/components/one-shot/job.yaml")["spec"]["entrypoint"]
)
MOST_WORKERS = 2
# This provider is Ray's own for trying an autoscaler on one machine. It insists on the head's
# name and id.
PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
HEAD_TYPE = "ray.head.default"
HEAD_ID = "f" * 51 + "00000"


def node_type(group):
    """Describe one of the manifest's groups, with one CPU for each worker. Its GPUs are logical."""
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    gpus = int(limits["nvidia.com/gpu"])
    return {
        "resources": {"CPU": 1, "GPU": gpus, "object_store_memory": 100_000_000},
        "min_workers": max(group["replicas"], group["minReplicas"]),
        "max_workers": min(group["maxReplicas"], MOST_WORKERS),
        "node_config": {},
    }


def autoscaler_settings(address):
    groups = {group["groupName"]: node_type(group) for group in CLUSTER["workerGroupSpecs"]}
    switches = dict.fromkeys(
        ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check"), True
    )
    commands = (
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    )
    return {
        "cluster_name": "goodhart",
        "max_workers": MOST_WORKERS,
        "idle_timeout_minutes": 0.2,
        "provider": {"type": "external", "module": PROVIDER, "gcs_address": address, **switches},
        "head_node_type": HEAD_TYPE,
        "available_node_types": {
            HEAD_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            **groups,
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{name}_commands": [] for name in commands},
    }


class AutoscalingCluster:
    def __init__(self, head, jobs_url, environment):
        self._head = head
        self._jobs_url = jobs_url
        self._environment = environment

    def submitted(self, command, working_dir, log):
        submit = [BIN / "ray", "job", "submit", "--address", self._jobs_url]
        submission = [*submit, "--working-dir", working_dir, "--", *command]
        return started(submission, log, env=self._environment)

    def raylets(self):
        raylets = []
        for process in psutil.Process(self._head.popen.pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.name() == "raylet" and process.status() != psutil.STATUS_ZOMBIE:
                    raylets.append(process)
        return raylets

    def workers(self):
        return [raylet for raylet in self.raylets() if raylet.ppid() != self._head.popen.pid]

    def kill_the_driver(self):
        for process in psutil.Process(self._head.popen.pid).children(recursive=True):
            with suppress(psutil.Error):
                if process.cmdline()[1:3] == [str(BIN / "goodhart"), "run"]:
                    process.kill()

    def take_away_the_worker_of(self, pid):
        """Kill its node without notice, as when a machine is reclaimed."""
        (raylet,) = set(self.workers()) & set(psutil.Process(pid).parents())
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def entrypoint(study, **options):
    """Return the one-shot job's command, with another study and other values for its options."""
    start = ENTRYPOINT.index("run") + 1
    command = [*ENTRYPOINT[:start], study]
    for flag in ENTRYPOINT[start + 1 :: 2]:
        command += [flag, options[flag.removeprefix("--")]]
    return command


@contextmanager
def autoscaling_cluster(mlflow_url, for_workers):
    """The variables `for_workers` are those of every node. A job sets its driver's own."""
    assert CLUSTER["enableInTreeAutoscaling"]
    head = CLUSTER["headGroupSpec"]
    variables = head["template"]["spec"]["containers"][0]["env"]
    (tracking,) = [variable["name"] for variable in variables if "mlflow" in variable["value"]]
    # The path of pytest's own folder is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as scratch:
        home = Path(scratch)
        port = free_port()
        dashboard_port = free_port()
        # This file in its home keeps Ray from asking cloud metadata addresses.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        (home / "autoscaler.yaml").write_text(json.dumps(autoscaler_settings(f"127.0.0.1:{port}")))
        environment = os.environ | {
            "HOME": scratch,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "RAY_AUTH_MODE": CLUSTER["authOptions"]["mode"],
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "PYTHONUNBUFFERED": "1",
        }
        on_the_head = {
            tracking: mlflow_url,
            "RAY_enable_autoscaler_v2": str(int(CLUSTER["autoscalerOptions"]["version"] == "v2")),
            "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
            "RAY_FAKE_CLUSTER": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "AUTOSCALER_METRIC_PORT": str(free_port()),
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_prestart_worker_first_driver": "false",
            "RAY_enable_worker_prestart": "false",
            "RAY_worker_niceness": "0",
        }
        options = head["rayStartParams"] | {
            "node-ip-address": "127.0.0.1",
            "port": port,
            "dashboard-port": dashboard_port,
            "dashboard-agent-listen-port": free_port(),
            "ray-client-server-port": free_port(),
            "min-worker-port": 0,
            "max-worker-port": 0,
            "object-store-memory": 100_000_000,
            "temp-dir": home,
            "autoscaling-config": home / "autoscaler.yaml",
        }
        command = [sys.executable, BIN / "ray", "start", "--head", "--block"]
        command += ["--disable-usage-stats"]
        command += [f"--{name}={value}" for name, value in options.items()]
        log = home / "head.log"
        with started(
            command, log, env=environment | on_the_head | for_workers, cwd=home
        ) as process:
            process.until(lambda: "Ray runtime started" in process.log.read_text())
            yield AutoscalingCluster(process, f"http://127.0.0.1:{dashboard_port}", environment)
