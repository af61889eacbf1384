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
from tests.studies import study_file

SCRIPT = """
ip link set lo up
goodhart run study.yaml --out studies/out
goodhart dashboard --port 8599 & dashboard=$!
for attempt in $(seq 600); do (echo >/dev/tcp/127.0.0.1/8599) 2>/dev/null && break; sleep 0.2; done
kill $dashboard
"""


def as_a_user(home):
    """Only for commands that are fenced in, or that have been shown to be quiet by themselves."""
    return {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(home)}


@pytest.mark.slow
def test_a_local_run_and_the_dashboard_stay_on_loopback(data, tmp_path):
    needs.root("make a network namespace")
    needs.program("ip")
    study_file(tmp_path, data.path, methods={"butd": {"epochs": 1}})
    (tmp_path / "home").mkdir()
    trace = [
        needs.program("strace"),
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-o",
        "trace",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
        "-e",
        "signal=none",
        "-s0",
    ]
    subprocess.run(
        ["unshare", "--net", *trace, "bash", "-ec", SCRIPT],
        cwd=tmp_path,
        env=as_a_user(tmp_path / "home"),
        check=True,
        timeout=400,
    )
    calls = (tmp_path / "trace").read_text()
    addresses = re.findall(r'sin6?_port=htons\((\d+)\).*?"([^"]+)"', calls)
    assert ("8599", "127.0.0.1") in addresses and len(addresses) > 20
    assert {address for _, address in addresses} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "53" not in {port for port, _ in addresses}
    assert (tmp_path / "studies/mlflow.db").exists()
    assert not list((tmp_path / "home").glob("*ray*"))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["image", "git"])
def test_it_runs_when_installed_elsewhere(source, tmp_path):
    """From a wheel of the files that `docker build` is given, and from git. No compiler is on the PATH."""

    def run(*command, **options):
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, **{"cwd": tmp_path} | options
        ).stdout

    checkout, venv = tmp_path / "checkout", tmp_path / "venv"
    local = shutil.ignore_patterns(".*", "data", "studies", "build", "*.egg-info")
    shutil.copytree(
        ROOT,
        checkout,
        ignore=lambda folder, names: local(folder, names) if Path(folder) == ROOT else (),
    )
    if source == "image":
        for path in checkout.iterdir():
            if f"!{path.name}" not in (ROOT / ".dockerignore").read_text().split():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        run(sys.executable, "-m", "build", "--outdir", "dist", checkout)
        package = next(tmp_path.glob("dist/*.whl"))
    else:
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All"],
        ):
            run("git", *step, cwd=checkout)
        package = f"git+{checkout.as_uri()}"
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--quiet", "--no-deps", package)
    # The dependencies are borrowed, which spares gigabytes. The editable install of the checkout is not.
    installed = next(venv.glob("lib/*/site-packages"))
    (installed / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    shutil.rmtree(checkout)
    for name in ("goodhart", "study"):
        assert run(venv / "bin/python", "-c", f"import {name}; print({name}.__file__)").startswith(
            str(installed)
        )

    assert list(installed.glob("dashboard/*.css")) and list(
        installed.glob("search_spaces/presets/demo.yaml")
    )
    if source == "image":
        (venv / "bin/bash").symlink_to(shutil.which("bash"))  # Ray starts its workers through it.
        fewer = "--set=seeds=[0]", "--set=methods={butd: {epochs: 2}}"
        run(
            venv / "bin/goodhart",
            "run",
            "demo",
            *fewer,
            env=os.environ | {"PATH": str(venv / "bin")},
        )
        assert "<svg" in run(venv / "bin/goodhart", "report", "studies/demo", "--format", "html")
    else:
        assert "random_image" in run(venv / "bin/goodhart", "methods")


@pytest.mark.slow
def test_a_short_soak(tmp_path):
    assert soak(tmp_path, kills=2, seed=0) == []
