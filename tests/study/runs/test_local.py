"""Runs that start a Ray of their own, with nothing set by the user."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.soak import soak
from tests import needs
from tests.commands import BIN, ROOT
from tests.studies import setting, study_file

pytestmark = pytest.mark.slow

SCRIPT = """
ip link set lo up
goodhart run study.yaml --out studies/out
goodhart dashboard --port 8599 & dashboard=$!
for attempt in $(seq 600); do (echo >/dev/tcp/127.0.0.1/8599) 2>/dev/null && break; sleep 0.2; done
kill $dashboard
"""
STRACE_OPTIONS = (
    "-f --seccomp-bpf -qq -s0 -o trace -e trace=connect,bind,sendto,sendmsg,sendmmsg -e signal=none"
)
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def run(*command, cwd, **options):
    options |= {"check": True, "stdout": subprocess.PIPE, "text": True, "timeout": 400}
    return subprocess.run(command, cwd=cwd, **options).stdout


def test_a_local_run_and_the_dashboard_stay_on_loopback(data, tmp_path):
    needs.root("make a network namespace")
    needs.program("ip")
    strace = [needs.program("strace"), *STRACE_OPTIONS.split()]
    study_file(tmp_path, data.path, methods={"butd": {"epochs": 1}})
    (tmp_path / "study.py").write_text("raise SystemExit('the wrong study was imported')")
    home = tmp_path / "home"
    home.mkdir()

    # Such a bare environment is safe only because the namespace fences it in.
    environment = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(home)}
    run("unshare", "--net", *strace, "bash", "-ec", SCRIPT, cwd=tmp_path, env=environment)

    calls = (tmp_path / "trace").read_text()
    addresses = re.findall(r'sin6?_port=htons\((\d+)\).*?"([^"]+)"', calls)
    assert ("8599", "127.0.0.1") in addresses
    assert len(addresses) > 20
    assert {address for _, address in addresses} <= LOOPBACK
    assert "53" not in {port for port, _ in addresses}
    assert (tmp_path / "studies/mlflow.db").exists()
    assert not list(home.glob("*ray*"))


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project, without what only this machine has."""
    local = shutil.ignore_patterns(".*", "data", "studies", "build", "*.egg-info")

    def ignored(folder, names):
        return local(folder, names) if Path(folder) == ROOT else ()

    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)


def install(package, checkout):
    """Install it in a new environment, delete the checkout, and return the programs' folder."""
    home = checkout.parent
    programs = home / "venv/bin"
    run(sys.executable, "-m", "venv", "venv", cwd=home)
    run(programs / "pip", "install", "--quiet", "--no-deps", package, cwd=home)
    shutil.rmtree(checkout)

    # The dependencies are borrowed, which spares gigabytes. Our own editable install is not.
    (installed,) = home.glob("venv/lib/*/site-packages")
    (installed / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    for name in ("goodhart", "study"):
        file = run(programs / "python", "-c", f"import {name}; print({name}.__file__)", cwd=home)
        assert file.startswith(str(installed))
    assert (installed / "dashboard/style.css").exists()
    assert (installed / "search_spaces/presets/demo.yaml").exists()
    return programs


def test_it_runs_from_the_files_that_the_image_is_built_from(checkout, tmp_path):
    """No compiler is on the PATH, as none is in the image."""
    included = (ROOT / ".dockerignore").read_text().split()
    for path in checkout.iterdir():
        if f"!{path.name}" not in included:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    run(sys.executable, "-m", "build", "--outdir", "dist", checkout, cwd=tmp_path)
    programs = install(next(tmp_path.glob("dist/*.whl")), checkout)
    (programs / "bash").symlink_to(shutil.which("bash"))  # Ray starts its workers through it.

    fewer = setting("seeds=[0]", "methods={butd: {epochs: 2}}")
    environment = os.environ | {"PATH": str(programs)}
    run(programs / "goodhart", "run", "demo", *fewer, cwd=tmp_path, env=environment)

    report = run(programs / "goodhart", "report", "studies/demo", "--format", "html", cwd=tmp_path)
    assert "<svg" in report


def test_it_can_be_installed_from_git(checkout, tmp_path):
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    run("git", "init", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", *author, "commit", "-m", "All", cwd=checkout)

    programs = install(f"git+{checkout.as_uri()}", checkout)

    assert "random_image" in run(programs / "goodhart", "methods", cwd=tmp_path)


def test_a_short_soak(tmp_path):
    assert soak(tmp_path, kills=2, seed=0) == []
