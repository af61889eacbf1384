"""A real two-node Ray cluster, PostgreSQL and an MLflow server, all on loopback."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests import needs
from tests.commands import BIN, Process, free_port, listens, started, wait_for

PASSWORD = "sesame-7f3a"
# The `ray` command. One switch both keeps Ray on loopback and makes `ray start` turn a second node down;
# setting it would have Ray look its address up through a public host, so only that check is changed.
RAY = """
from types import SimpleNamespace
from ray.scripts import scripts
scripts.ray_constants = SimpleNamespace(**vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True})
scripts.main()
"""


def answers(url):
    try:
        with urllib.request.urlopen(url, timeout=5) as response:
            return response.status == 200
    except OSError:
        return False


class Cluster:
    """As on Kubernetes, the head runs no trials. Under root, `disk` is small and the worker cannot see `hidden`."""

    def __init__(self, home):
        self.home, self.hidden, self.disk = home, home / "hidden", home / "disk"
        self.programs = home / "programs"  # First on the nodes' PATH.
        self.programs.mkdir()
        self.hidden.mkdir()
        self.disk.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        self.address, self.dashboard_port = f"127.0.0.1:{free_port()}", free_port()
        self.jobs_url = f"http://127.0.0.1:{self.dashboard_port}"
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(16)
        self.environment = os.environ | {
            "HOME": str(home),
            "PATH": f"{self.programs}:{BIN}:{os.environ['PATH']}",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_worker_niceness": "0",  # Or the trials starve beside other tests.
        }
        self.head = self.worker = None

    def start_head(self):
        ports = (
            f"--port={self.address.split(':')[1]}",
            f"--dashboard-port={self.dashboard_port}",
            f"--ray-client-server-port={free_port()}",
        )
        self.head = self._node("head", "--head", "--num-cpus=0", f"--temp-dir={self.home}", *ports)

    def start_worker(self):
        hide = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs none "$0" && exec "$@"',
            self.hidden,
        ]
        self.worker = self._node(
            "worker",
            f"--address={self.address}",
            "--num-cpus=2",
            "--num-gpus=1",
            prefix=hide if needs.can_isolate() else [],
        )

    def _node(self, name, *options, prefix=()):
        self.agent_port, log = free_port(), self.home / f"{name}.log"
        log.unlink(missing_ok=True)
        usual = (
            "--block",
            "--node-ip-address=127.0.0.1",
            "--disable-usage-stats",
            "--object-store-memory=100000000",
        )
        ports = (
            "--min-worker-port=0",
            "--max-worker-port=0",
            f"--dashboard-agent-listen-port={self.agent_port}",
        )
        node = Process(
            [*prefix, sys.executable, "-c", RAY, "start", *usual, *ports, *options],
            log,
            env=self.environment | {"PYTHONUNBUFFERED": "1"},
            cwd=self.home,
        )
        node.until(lambda: "Ray runtime started" in log.read_text())
        return node


@contextmanager
def ray_cluster():
    # Not pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        cluster = Cluster(Path(home))
        try:
            if needs.can_isolate():
                subprocess.run(
                    ["mount", "-t", "tmpfs", "-o", "size=16m", "none", cluster.disk], check=True
                )
            cluster.start_head()
            cluster.start_worker()
            yield cluster
        finally:
            for node in filter(None, (cluster.worker, cluster.head)):
                node.kill()
            if cluster.disk.is_mount():
                subprocess.run(["umount", "--lazy", cluster.disk], check=True)


@contextmanager
def postgres():
    """Yields a URI with a password in it."""
    programs = Path(
        max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        or needs.program("initdb")
    ).parent
    user, port = (
        {"user": "nobody"} if os.geteuid() == 0 else {},
        free_port(),
    )  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="postgres-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, **user)
        options = (
            "--username=mlflow",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--encoding=UTF8",
        )
        subprocess.run(
            [programs / "initdb", "data", *options],
            check=True,
            capture_output=True,
            cwd=folder,
            **user,
        )
        command = [
            programs / "postgres",
            "-D",
            "data",
            "-F",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            port,
        ]
        with started(command, folder / "log", cwd=folder, **user) as server:
            server.until(lambda: "ready to accept" in server.log.read_text())
            yield f"postgresql+psycopg://mlflow:{PASSWORD}@127.0.0.1:{port}/postgres"


class MlflowServer:
    def __init__(self, store, folder):
        self.store, self.folder, self.port, self.process = store, folder, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        if self.process is None:
            command = [
                BIN / "mlflow",
                "server",
                "--backend-store-uri",
                self.store,
                "--host=127.0.0.1",
                f"--port={self.port}",
                "--workers=1",
            ]
            environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
            self.process = Process(command, self.folder / "log", cwd=self.folder, env=environment)
        self.process.until(lambda: answers(f"{self.url}/health"))
        return self.url

    def kill(self):
        if self.process:
            self.process.kill()
            self.process = None
            wait_for(lambda: not listens(self.port))
