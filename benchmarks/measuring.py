"""Measure the wall time and peak memory of a `goodhart` command."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# The command reports its own peak, in KiB. What the kernel tells a parent would include the
# parent's memory, from the fork.
_MEASURED_COMMAND = """
import atexit, pathlib, runpy, sys

@atexit.register
def print_peak():
    status = pathlib.Path("/proc/self/status").read_text()
    print(status.split("VmHWM:")[1].split()[0], file=sys.stderr)

runpy.run_module("study", run_name="__main__")
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def goodhart(*arguments: object, code: Path | None = None) -> Cost:
    """Run a command in a process of its own, and return its cost. Exits if the command fails.

    With `code`, it is that copy of the project that runs.
    """
    command = [sys.executable, "-c", _MEASURED_COMMAND, *map(str, arguments)]
    started = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, cwd=code)
    seconds = time.perf_counter() - started
    if process.returncode:
        raise SystemExit(process.stderr)
    peak_kibibytes = int(process.stderr.split()[-1])
    return Cost(seconds, gigabytes=peak_kibibytes * 1024 / 1e9)
