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
# This is the `ray` command. One switch both keeps Ray on loopback and makes `ray start` turn a
# second node down. Setting it would have Ray look its address up through a public host, so only
# that check is changed.
RAY = """
from types import SimpleNamespace
from ray.scripts import scripts
constants = vars(scripts.ray_constants) | {"ENABLE_RAY_CLUSTER": True}
scripts.ray_constants = SimpleNamespace(**constants)
scripts.main()
"""


def answers(url):
    """Return whether a server answers at this address without an error."""
    try:
        with urllib.request.urlopen(url, timeout=5) as response:
            return response.status == 200
    except OSError:
        return False


class Cluster:
    """A head that runs no trials, as on Kubernetes, and one worker.

    Under root, the folder `disk` is small and the worker cannot see into `hidden`.
    """

    def __init__(self, home):
        self.home = home
        self.hidden = home / "hidden"
        self.disk = home / "disk"
        self.programs = home / "programs"  # It is first on the nodes' PATH.
        for folder in (self.hidden, self.disk, self.programs):
            folder.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("{}")

        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.dashboard_port = free_port()
        self.jobs_url = f"http://127.0.0.1:{self.dashboard_port}"
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(16)
        self.environment = os.environ | {
            "HOME": str(home),
            "PATH": f"{self.programs}:{BIN}:{os.environ['PATH']}",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_initial_delay_ms": "1000",
            "RAY_worker_niceness": "0",  # Or the trials starve beside other tests.
        }
        self.head = None
        self.worker = None
        self.agent_port = None  # It is that of the node which was started last.

    def start_head(self):
        self.head = self._node(
            "head",
            "--head",
            "--num-cpus=0",
            f"--temp-dir={self.home}",
            f"--port={self._port}",
            f"--dashboard-port={self.dashboard_port}",
            f"--ray-client-server-port={free_port()}",
        )

    def start_worker(self):
        prefix = []
        if needs.can_isolate():
            hide_and_run = 'mount -t tmpfs none "$0" && exec "$@"'
            prefix = ["unshare", "--mount", "sh", "-c", hide_and_run, self.hidden]
        options = [f"--address={self.address}", "--num-cpus=2", "--num-gpus=1"]
        self.worker = self._node("worker", *options, prefix=prefix)

    def _node(self, name, *options, prefix=()):
        """Start a node, and return its process once it is ready."""
        self.agent_port = free_port()
        log = self.home / f"{name}.log"
        log.unlink(missing_ok=True)
        usual_options = [
            "--block",
            "--node-ip-address=127.0.0.1",
            "--disable-usage-stats",
            "--object-store-memory=100000000",
            "--min-worker-port=0",
            "--max-worker-port=0",
            f"--dashboard-agent-listen-port={self.agent_port}",
        ]
        command = [*prefix, sys.executable, "-c", RAY, "start", *usual_options, *options]
        environment = self.environment | {"PYTHONUNBUFFERED": "1"}
        node = Process(command, log, env=environment, cwd=self.home)
        node.until(lambda: "Ray runtime started" in log.read_text())
        return node


@contextmanager
def ray_cluster():
    """Run a cluster for the length of a `with` block."""
    # The path of pytest's own folder is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        cluster = Cluster(Path(home))
        try:
            if needs.can_isolate():
                mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "none", cluster.disk]
                subprocess.run(mount, check=True)
            cluster.start_head()
            cluster.start_worker()
            yield cluster
        finally:
            for node in (cluster.worker, cluster.head):
                if node:
                    node.kill()
            if cluster.disk.is_mount():
                subprocess.run(["umount", "--lazy", cluster.disk], check=True)


@contextmanager
def postgres():
    """Run PostgreSQL for the length of a `with` block, and yield a URI with a password in it."""
    programs = _postgres_programs()
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="postgres-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        create = [
            programs / "initdb",
            "data",
            "--username=mlflow",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--encoding=UTF8",
        ]
        subprocess.run(create, check=True, capture_output=True, cwd=folder, user=user)

        on_loopback_alone = ["-h", "127.0.0.1", "-k", "", "-p", port]
        serve = [programs / "postgres", "-D", "data", "-F", *on_loopback_alone]
        with started(serve, folder / "log", cwd=folder, user=user) as server:
            server.until(lambda: "ready to accept" in server.log.read_text())
            yield f"postgresql+psycopg://mlflow:{PASSWORD}@127.0.0.1:{port}/postgres"


def _postgres_programs():
    """Return the folder of PostgreSQL's programs, which Debian keeps off the PATH."""
    in_debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = in_debian[-1] if in_debian else Path(needs.program("initdb"))
    return initdb.parent


class MlflowServer:
    """A tracking server that can be killed, and started again at the same address."""

    def __init__(self, store, folder):
        self.store = store
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        """Start the server unless it runs, and return its address once it answers."""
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
