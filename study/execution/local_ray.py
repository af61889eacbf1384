"""A Ray of our own on this machine, which listens on loopback and contacts nothing.

It is started from a process of its own. So it comes up while the driver imports, and its settings
do not depend on what the caller has imported. A start that goes wrong can be seen and ended at
once, where Ray would wait for minutes.
"""

import os
import secrets
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_SETTINGS = {
    # Despite its name, this keeps Ray on loopback, on Linux too.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # The rest leave the CPU to the trials. Nothing reads these reports, and Tune cannot use a
    # prestarted worker.
    "REPORTER_UPDATE_INTERVAL_MS": "3600000",
    "RAY_enable_metrics_collection": "false",
    "RAY_event_stats": "false",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "500",
    "RAY_prestart_worker_first_driver": "false",
    "RAY_enable_worker_prestart": "false",
}
_POLL_SECONDS = 0.1
_MOST_IDLE_SECONDS = 15
_VITAL = ("gcs_server", "raylet")
# These poll for logs, usage and demand that nobody is shown, and `ray.init` has no switch for them.
_NEEDLESS = ("log_monitor.py", "dashboard.py", "monitor.py")
_LONGEST_TMPDIR = 38  # A socket's path has at most 107 bytes, and Ray adds up to 69.
_WHAT_TO_CHECK = (
    "Ray's logs are in ray/session_latest/logs, in the temporary folder. Check that this has free "
    "space, that the loopback interface is up, that `ulimit -n` and `ulimit -u` allow some "
    "thousands, and that no RAY_ variable is left over from other work"
)


class LocalRay:
    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_hex(32)
        self._address_file = folder / "address"
        self._log = folder / "log"

        # Ray asks cloud metadata addresses unless it finds this file in its home. No switch does
        # the same.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "HOME": str(folder),
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_AUTH_TOKEN": self.token,
        }
        with self._log.open("wb") as log:
            self._host = psutil.Popen(
                [sys.executable, "-P", str(Path(__file__).with_name("ray_host.py")), str(folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**_SETTINGS, **os.environ, **private},
                start_new_session=True,  # Ctrl-C is for the driver, which then ends Ray.
            )

    def address(self) -> str:
        """Wait until Ray is up. That can take long on a busy machine, so only idle time counts."""
        idle_seconds = 0.0
        while not self._address_file.exists():
            if self._is_idle():
                idle_seconds += _POLL_SECONDS
            reason = self._why_it_failed(has_stalled=idle_seconds > _MOST_IDLE_SECONDS)
            if reason:
                raise OSError(f"A local Ray did not come up: {reason}")
            time.sleep(_POLL_SECONDS)

        for child in self._host.children():
            with suppress(psutil.Error):
                if any(Path(part).name in _NEEDLESS for part in child.cmdline()):
                    child.kill()
        return self._address_file.read_text()

    def end(self) -> None:
        """Kill Ray's processes, which hold nothing that the study needs."""
        with suppress(psutil.Error):
            for process in [self._host, *self._host.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        self._host.communicate()

    def _is_idle(self) -> bool:
        with suppress(psutil.Error):
            states = {process.status() for process in [self._host, *self._host.children()]}
            return not states & {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP}
        return False

    def _why_it_failed(self, has_stalled: bool) -> str | None:
        if self._host.poll() is not None:
            return self._why_it_ended()
        with suppress(psutil.Error):
            for child in self._host.children():
                if child.name() in _VITAL and child.status() == psutil.STATUS_ZOMBIE:
                    return f"its {child.name()} ended. {_WHAT_TO_CHECK}"
        if has_stalled:
            return f"its processes have stood still for {_MOST_IDLE_SECONDS} s. {_WHAT_TO_CHECK}"
        return None

    def _why_it_ended(self) -> str:
        log = self._log.read_text(errors="replace").strip()
        if "AF_UNIX path length" in log:
            return (
                "the temporary folder's path is too long for its sockets. Set RAY_TMPDIR to a "
                f"folder of at most {_LONGEST_TMPDIR} characters, such as /tmp"
            )
        last_line = log.rpartition("\n")[2].rstrip(".")
        return f"{last_line or 'its process was killed'}. {_WHAT_TO_CHECK}"


@contextmanager
def local_ray() -> Iterator[LocalRay]:
    with tempfile.TemporaryDirectory(prefix="goodhart-ray-", ignore_cleanup_errors=True) as folder:
        started = LocalRay(Path(folder))
        try:
            yield started
        finally:
            started.end()
