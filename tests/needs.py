"""Some tests need something from the machine. Without it they skip, and in CI they fail."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest


def absent(reason):
    """Skip the test for this reason. In CI, fail it."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}", pytrace=False)
    pytest.skip(reason)


def real_data():
    """Return the folder of real data."""
    path = os.environ.get("GOODHART_REAL_DATA")
    if not path or not Path(path).is_dir():
        absent("GOODHART_REAL_DATA names no folder of real data")
    return Path(path)


def program(name):
    """Return the path of a program."""
    path = shutil.which(name)
    if path is None:
        absent(f"{name} is not on the PATH")
    return path


@cache
def can_isolate():
    """Return whether a process can get its own mounts and network. In a container, few can."""
    if shutil.which("unshare") is None:
        return False
    attempt = subprocess.run(["unshare", "--mount", "--net", "true"], capture_output=True)
    return attempt.returncode == 0


def root(purpose):
    """Require the right to make namespaces and mounts."""
    if not can_isolate():
        absent(f"only a privileged root on Linux can {purpose}")


def pretrained(name):
    """Make sure that a Hugging Face model is in the cache, and return its name."""
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    except Exception as error:
        absent(f"the model {name} cannot be had ({type(error).__name__})")
    return name
