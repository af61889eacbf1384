"""Wall time and peak memory of a `goodhart` command."""

import subprocess
import sys
import time
from dataclasses import dataclass

# The command reports its own peak. What the kernel tells a parent would include the parent's, from the fork.
_MEASURED = """
import atexit, pathlib, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text().split("VmHWM:")[1].split()[0], file=sys.stderr))
from study.cli import main
main()
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def goodhart(*arguments: object) -> Cost:
    started = time.perf_counter()
    ended = subprocess.run(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)], capture_output=True, text=True
    )
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return Cost(time.perf_counter() - started, int(ended.stderr.split()[-1]) * 1024 / 1e9)
