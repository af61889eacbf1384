"""Every overlay, built by kustomize and put to a real API server with the KubeRay CRDs."""

import json
import re
import shlex
import subprocess
import tomllib

import pytest
import typer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from ruamel.yaml import YAML

from search_spaces.loading import load_study
from study import __version__
from study.cli import app
from tests import needs
from tests.commands import ROOT, free_port, started

OVERLAYS = sorted(path.name for path in (ROOT / "k8s/overlays").iterdir())
pytestmark = pytest.mark.slow


def build(overlay):
    text = subprocess.check_output(
        [needs.program("kubectl"), "kustomize", ROOT / "k8s/overlays" / overlay], text=True
    )
    return list(YAML(typ="safe").load_all(text))


def found(value, key):
    """Every mapping within that has this key."""
    if isinstance(value, dict) and key in value:
        yield value
    for item in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from found(item, key)


@pytest.fixture(scope="module")
def apply(real, tmp_path_factory):
    etcd, apiserver, kubectl = map(needs.program, ("etcd", "kube-apiserver", "kubectl"))
    folder, port = tmp_path_factory.mktemp("kubernetes"), free_port()
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    key = rsa.generate_private_key(65537, 2048)
    (folder / "key").write_bytes(
        key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
    )
    (folder / "tokens").write_text("token,admin,1,system:masters\n")
    store = (
        f"--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer} "
        f"--initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
    )
    serving = (
        f"--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} "
        "--cert-dir=. "
        "--token-auth-file=tokens --service-account-key-file=key --service-account-signing-key-file=key "
        "--service-account-issuer=test --endpoint-reconciler-type=none --disable-admission-plugins=ServiceAccount"
    )

    def run(*arguments, text=None):
        target = (
            f"--server=https://127.0.0.1:{port}",
            "--token=token",
            "--insecure-skip-tls-verify",
            "--kubeconfig=/dev/null",
            f"--cache-dir={folder}",
        )
        return subprocess.run(
            [kubectl, *target, *arguments], input=text, capture_output=True, text=True
        )

    def dry_run(documents):
        options = (
            "--server-side",
            "--dry-run=server",
            "--validate=strict",
            "--warnings-as-errors",
            "--namespace=goodhart",
        )
        result = run("apply", *options, "-f", "-", text="\n".join(map(json.dumps, documents)))
        return result.stderr if result.returncode else ""

    with (
        started([etcd, *store.split()], folder / "etcd.log", cwd=folder),
        started([apiserver, *serving.split()], folder / "log", cwd=folder) as server,
    ):
        server.until(lambda: run("get", "--raw=/readyz").returncode == 0)
        run(
            "apply",
            "--server-side",
            "-f",
            real / "kuberay",
            "-f",
            ROOT / "k8s/services/namespace.yaml",
        ).check_returncode()
        server.until(lambda: run("get", "rayclusters,rayjobs").returncode == 0)
        yield dry_run


def as_pods(documents):
    """The namespace warns of any pod that is not restricted, and warnings fail."""
    for number, spec in enumerate(found(documents, "containers")):
        claims = [
            {"name": claim["metadata"]["name"], "emptyDir": {}}
            for owner in found(documents, "volumeClaimTemplates")
            if owner["template"]["spec"] is spec
            for claim in owner["volumeClaimTemplates"]
        ]
        yield {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"pod-{number}"},
            "spec": spec | {"volumes": spec.get("volumes", []) + claims},
        }


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_the_overlay_and_its_pods(overlay, apply):
    documents = build(overlay)
    assert apply([*documents, *as_pods(documents)]) == ""


def test_the_validation_catches_mistakes(apply):
    assert apply([YAML(typ="safe").load(ROOT / "k8s/upload.yaml")]) == ""
    (cluster,) = [document for document in build("gpu") if document["kind"] == "RayCluster"]
    cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["volumes"].pop()
    assert "shared-mem" in apply(as_pods([cluster]))
    cluster["spec"]["autoscale"] = True
    assert "autoscale" in apply([cluster])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_what_a_schema_cannot_check(overlay):
    documents = build(overlay)
    for pod in found(documents, "containers"):
        assert all(
            container["resources"]["requests"] and container["resources"]["limits"]
            for container in pod["containers"]
        )
    assert not [
        service
        for service in documents
        if service["kind"] in ("Ingress", "Secret") or service.get("spec", {}).get("type")
    ]
    assert not [
        variable
        for variable in found(documents, "name")
        if "PASSWORD" in str(variable["name"]) and "value" in variable
    ]
    clusters = list(found(documents, "headGroupSpec"))
    assert len(clusters) == (overlay != "prepare")
    for cluster in clusters:
        (workers,) = cluster["workerGroupSpecs"]
        assert workers["minReplicas"] <= workers["replicas"] < workers["maxReplicas"]
        assert cluster["authOptions"]["mode"] == "token"
        assert cluster["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
        assert [claim["claimName"] for claim in found(documents, "claimName")].count("sealed") == 1
        assert "sealed" in [
            claim["claimName"] for claim in found(cluster["headGroupSpec"], "claimName")
        ]
        assert ("nvidia.com/gpu" in json.dumps(workers)) == overlay.endswith("gpu")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_commands_are_ones_that_goodhart_takes(overlay):
    documents, commands = build(overlay), typer.main.get_command(app).commands
    lines = [
        each["command"] + each.get("args", [])
        for each in found(documents, "image")
        if each.get("command", [""])[0] == "goodhart"
    ]
    lines += [shlex.split(job["entrypoint"])[2:] for job in found(documents, "entrypoint")]
    assert lines
    for _, name, *arguments in lines:
        parameters = commands[name].make_context(name, arguments).params
        if name == "run":
            assert bool(load_study(parameters["study"])[0].resources.gpu) == overlay.endswith("gpu")


def test_the_volumes_are_given_to_the_user_that_the_pods_run_as(apply):
    job = YAML(typ="safe").load(ROOT / "k8s/own-volumes.yaml")
    assert re.fullmatch(
        r'Warning: would violate PodSecurity "restricted[^\n]*\n[^\n]*\n', apply([job])
    )
    pod, head = (
        job["spec"]["template"]["spec"],
        next(found(build("gpu"), "headGroupSpec"))["headGroupSpec"],
    )
    (container,), user = pod["containers"], head["template"]["spec"]["securityContext"]
    mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
    assert container["command"] == ["chown", f"{user['runAsUser']}:{user['runAsGroup']}", *mounts]
    assert [claim["claimName"] for claim in found(pod, "claimName")] == [
        claim["claimName"] for claim in found(head, "claimName")
    ]


def test_the_image_holds_every_package_and_what_a_gpu_node_expects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = {
        pattern.rstrip("*")
        for pattern in project["tool"]["setuptools"]["packages"]["find"]["include"]
    }
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())
    dockerfile = (ROOT / "k8s/Dockerfile").read_text()
    assert {"TORCH_DISABLE_NATIVE_JIT=1", "LD_LIBRARY_PATH=/usr/local/nvidia/lib64"} <= set(
        dockerfile.split()
    )
    assert {
        each["image"] for each in found(build("job-gpu"), "image") if "goodhart" in each["image"]
    } == {f"goodhart-study:{__version__}"}


def test_the_images_ray_is_the_projects():
    import ray

    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"ray[default,tune]=={ray.__version__}" in dependencies
    assert f"\nray=={ray.__version__}\n" in (ROOT / "constraints.txt").read_text()
    assert re.search(
        r"pip install .*--constraint /src/constraints.txt", (ROOT / "k8s/Dockerfile").read_text()
    )
    assert (
        YAML(typ="safe").load(ROOT / "k8s/ray/cluster.yaml")["spec"]["rayVersion"]
        == ray.__version__
    )
