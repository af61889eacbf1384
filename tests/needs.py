"""What some tests need from the machine. Without it they skip, and in CI they fail."""

import os
import shutil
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


def root(purpose):
    if os.geteuid():
        absent(f"only root can {purpose}")
