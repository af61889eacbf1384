"""What some tests need from the machine. Without it they skip, and in CI they fail."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest


def absent(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}", pytrace=False)
    pytest.skip(reason)


def real_data():
    path = os.environ.get("GOODHART_REAL_DATA")
    if not path or not Path(path).is_dir():
        absent("GOODHART_REAL_DATA names no folder of real data")
    return Path(path)


def program(name):
    return shutil.which(name) or absent(f"{name} is not on the PATH")


@cache
def can_isolate():
    """Root in a container often cannot."""
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run(
            ["unshare", "--mount", "--net", "true"], capture_output=True
        ).returncode
    )


def root(purpose):
    if not can_isolate():
        absent(f"only a privileged root on Linux can {purpose}")


def pretrained(name):
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    except Exception as error:
        absent(f"the model {name} cannot be had ({type(error).__name__})")
    return name
