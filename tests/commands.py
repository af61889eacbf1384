"""Runs `goodhart` as a user would, in this process or in one of its own."""

import io
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from goodhart.cli import main

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
# These lie above the ports of Ray's workers, and below those that the system hands out by itself.
_PORTS = range(20_000, 32_000)
_unused_ports = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


@dataclass
class Output:
    """What a command printed."""

    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def goodhart(*arguments, code=0):
    """Run a command in this process, assert that it exits with `code`, and return its output."""
    out = _stream()
    err = _stream()
    with (
        patch("sys.argv", ["goodhart", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    output = Output(out.buffer.getvalue().decode(), err.buffer.getvalue().decode())
    assert (ended.value.code or 0) == code, output.out + output.err
    return output


def _stream():
    """Return a stream that keeps its text, and that has a buffer as the standard ones do."""
    return io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)


class Process:
    """A program that runs in a process group of its own, and prints to a log."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdout=output,
                stderr=output,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                # Under a shell's `&`, it would otherwise ignore Ctrl-C as its parent does.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                **options,
            )

    def wait(self):
        """Wait for the program to end, and return its exit code."""
        return self.popen.wait(300)

    def until(self, condition):
        """Wait until a condition holds, and fail if the program ends first."""

        def reached():
            assert self.popen.poll() is None, self.log.read_text()
            return condition()

        return wait_for(reached)

    def kill(self):
        """Kill the program and every process that it started, by their ids."""
        if self.popen.poll() is not None:
            return
        with suppress(psutil.Error):
            for child in psutil.Process(self.popen.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


@contextmanager
def started(command, log, **options):
    """Run a program for the length of a `with` block."""
    process = Process(command, log, **options)
    try:
        yield process
    finally:
        process.kill()


def wait_for(condition, seconds=180):
    """Call `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result:
            return result
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def free_port():
    """Return a port that is free and was never returned before, as its server may start later."""
    while True:
        port = next(_unused_ports)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
