"""Every overlay is built by kustomize, and put to a real API server with the KubeRay CRDs."""

import json
import re
import shlex
import subprocess
import tomllib
from copy import deepcopy
from functools import cache

import pytest
import typer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from ruamel.yaml import YAML

from goodhart.cli import app
from search_spaces.schema import load_study
from study import __version__
from tests import needs
from tests.commands import ROOT, free_port, started

pytestmark = pytest.mark.slow

K8S = ROOT / "k8s"
OVERLAYS = sorted(path.name for path in (K8S / "overlays").iterdir())
OVERLAYS_WITH_RAY = [overlay for overlay in OVERLAYS if overlay != "prepare"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DOCKERFILE = (K8S / "Dockerfile").read_text()


@cache
def build(overlay):
    """Return an overlay's documents. All tests share them, so copy one before changing it."""
    command = [needs.program("kubectl"), "kustomize", K8S / "overlays" / overlay]
    text = subprocess.check_output(command, text=True)
    return list(YAML(typ="safe").load_all(text))


def read(name):
    return YAML(typ="safe").load(K8S / name)


def mappings_with(key, value):
    """Yield every mapping that has this key, however deep it lies within `value`."""
    children = []
    if isinstance(value, dict):
        if key in value:
            yield value
        children = value.values()
    elif isinstance(value, list):
        children = value
    for child in children:
        yield from mappings_with(key, child)


def values_of(key, value):
    return [mapping[key] for mapping in mappings_with(key, value)]


def ray_cluster_in(overlay):
    (spec,) = mappings_with("headGroupSpec", build(overlay))
    return spec


def as_pods(documents):
    """Return each template of a pod as a pod.

    The namespace warns only of pods that are not restricted, and a warning fails a dry run.
    """
    pods = []
    for number, spec in enumerate(mappings_with("containers", documents)):
        volumes = list(spec.get("volumes", []))
        for owner in mappings_with("volumeClaimTemplates", documents):
            if owner["template"]["spec"] is spec:
                names = [claim["metadata"]["name"] for claim in owner["volumeClaimTemplates"]]
                volumes += [{"name": name, "emptyDir": {}} for name in names]
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"pod-{number}"},
            "spec": spec | {"volumes": volumes},
        }
        pods.append(pod)
    return pods


class ApiServer:
    """The commands that run an API server on loopback, and a client for it."""

    def __init__(self, folder):
        self._folder = folder
        self._port = free_port()
        self._store_url = f"http://127.0.0.1:{free_port()}"

    def store_command(self):
        peer_url = f"http://127.0.0.1:{free_port()}"
        return [
            needs.program("etcd"),
            f"--listen-client-urls={self._store_url}",
            f"--advertise-client-urls={self._store_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        ]

    def server_command(self):
        return [
            needs.program("kube-apiserver"),
            f"--etcd-servers={self._store_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--cert-dir=.",
            "--token-auth-file=tokens",
            "--service-account-key-file=key",
            "--service-account-signing-key-file=key",
            "--service-account-issuer=test",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
        ]

    def write_key_and_token(self):
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self._folder / "key").write_bytes(pem)
        (self._folder / "tokens").write_text("token,admin,1,system:masters\n")

    def kubectl(self, *arguments, text=None):
        command = [
            needs.program("kubectl"),
            f"--server=https://127.0.0.1:{self._port}",
            "--token=token",
            "--insecure-skip-tls-verify",
            "--kubeconfig=/dev/null",
            f"--cache-dir={self._folder}",
            *arguments,
        ]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    def objections_to(self, documents):
        """Apply documents in a dry run, and return the errors and warnings. None give ""."""
        result = self.kubectl(
            "apply",
            "--server-side",
            "--dry-run=server",
            "--validate=strict",
            "--warnings-as-errors",
            "--namespace=goodhart",
            "--filename=-",
            text="\n".join(map(json.dumps, documents)),
        )
        return result.stderr if result.returncode else ""


@pytest.fixture(scope="module")
def server(real, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    server = ApiServer(folder)
    server.write_key_and_token()
    with (
        started(server.store_command(), folder / "etcd.log", cwd=folder),
        started(server.server_command(), folder / "log", cwd=folder) as process,
    ):
        process.until(lambda: server.kubectl("get", "--raw=/readyz").returncode == 0)
        for path in (real / "kuberay", K8S / "services/namespace.yaml"):
            server.kubectl("apply", "--server-side", "--filename", path).check_returncode()
        process.until(lambda: server.kubectl("get", "rayclusters,rayjobs").returncode == 0)
        yield server


@pytest.fixture
def gpu_cluster():
    """Return a copy of the RayCluster document, for a test to spoil."""
    (cluster,) = [document for document in build("gpu") if document["kind"] == "RayCluster"]
    return deepcopy(cluster)


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_api_server_accepts_the_overlay_and_its_pods(overlay, server):
    documents = build(overlay)
    assert server.objections_to([*documents, *as_pods(documents)]) == ""


def test_the_api_server_accepts_the_pod_for_uploads(server):
    assert server.objections_to([read("upload.yaml")]) == ""


def test_the_validation_catches_a_missing_volume(server, gpu_cluster):
    (workers,) = gpu_cluster["spec"]["workerGroupSpecs"]
    workers["template"]["spec"]["volumes"].pop()
    assert "shared-mem" in server.objections_to(as_pods([gpu_cluster]))


def test_the_validation_catches_an_unknown_field(server, gpu_cluster):
    gpu_cluster["spec"]["autoscale"] = True
    assert "autoscale" in server.objections_to([gpu_cluster])


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_container_has_requests_and_limits(overlay):
    for containers in values_of("containers", build(overlay)):
        for container in containers:
            assert container["resources"]["requests"]
            assert container["resources"]["limits"]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_nothing_can_be_reached_from_outside_the_cluster(overlay):
    for document in build(overlay):
        assert document["kind"] != "Ingress"
        assert not document.get("spec", {}).get("type")


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_no_password_is_written_in_a_manifest(overlay):
    documents = build(overlay)
    assert "Secret" not in [document["kind"] for document in documents]
    for variable in mappings_with("name", documents):
        if "PASSWORD" in str(variable["name"]):
            assert "value" not in variable


def test_preparing_data_starts_no_ray_cluster():
    assert values_of("headGroupSpec", build("prepare")) == []


@pytest.mark.parametrize("overlay", OVERLAYS_WITH_RAY)
def test_the_workers_can_scale_up_and_have_gpus_only_if_asked(overlay):
    (workers,) = ray_cluster_in(overlay)["workerGroupSpecs"]
    assert workers["minReplicas"] <= workers["replicas"] < workers["maxReplicas"]
    assert ("nvidia.com/gpu" in json.dumps(workers)) == overlay.endswith("gpu")


@pytest.mark.parametrize("overlay", OVERLAYS_WITH_RAY)
def test_ray_asks_for_a_token(overlay):
    assert ray_cluster_in(overlay)["authOptions"]["mode"] == "token"


def reach_of(pod):
    """Return the volumes that a pod mounts, and the secrets whose keys it has."""
    return {*values_of("claimName", pod), *values_of("name", values_of("secretRef", pod))}


def variables_of(pod):
    return {each["name"]: each["value"] for each in mappings_with("value", values_of("env", pod))}


@pytest.mark.parametrize("overlay", OVERLAYS_WITH_RAY)
def test_the_head_and_the_dashboard_reach_the_test_scores_and_no_worker_does(overlay):
    cluster = ray_cluster_in(overlay)
    head = cluster["headGroupSpec"]
    pods = mappings_with("containers", build(overlay))
    (dashboard,) = [pod for pod in pods if pod["containers"][0]["name"] == "dashboard"]
    reach = [reach_of(pod) for pod in (head, dashboard, cluster["workerGroupSpecs"])]
    sighted = variables_of(head)["GOODHART_SIGHTED"]

    assert head["rayStartParams"]["num-cpus"] == "0"
    if "bucket" in overlay:
        assert reach == [{"driver-keys"}, {"reader-keys"}, {"worker-keys"}]
        assert sighted.startswith("s3://goodhart-sealed/")
        assert "ReadWriteMany" not in json.dumps(build(overlay))
    else:
        assert reach == [{"shared", "sealed", "sighted"}, {"shared", "sighted"}, {"shared"}]
        for pod in (head, dashboard):
            mounts = {
                mount["name"]: mount["mountPath"] for mount in mappings_with("mountPath", pod)
            }
            assert mounts["sighted"] == sighted


@pytest.mark.parametrize("overlay", OVERLAYS_WITH_RAY)
def test_the_driver_has_a_thread_for_each_of_its_cores(overlay):
    head = ray_cluster_in(overlay)["headGroupSpec"]
    assert variables_of(head)["OMP_NUM_THREADS"] == values_of("limits", head)[0]["cpu"]


@pytest.mark.parametrize("overlay", OVERLAYS_WITH_RAY)
def test_mlflow_keeps_its_artifacts_on_a_volume(overlay):
    pods = mappings_with("containers", build(overlay))
    (pod,) = [pod for pod in pods if pod["containers"][0]["name"] == "mlflow"]
    (container,) = pod["containers"]

    assert values_of("claimName", pod) == ["artifacts"]
    assert (
        f"--artifacts-destination={container['volumeMounts'][0]['mountPath']}" in container["args"]
    )


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_image_that_is_rebuilt_under_its_tag_is_pulled_again(overlay):
    ours = [each for each in mappings_with("image", build(overlay)) if "goodhart" in each["image"]]
    assert {container.get("imagePullPolicy") for container in ours} == {"Always"}


def goodhart_commands_in(documents):
    """Return the words after `goodhart` in containers and jobs."""
    commands = []
    for container in mappings_with("image", documents):
        words = container.get("command", [])
        if words[:1] == ["goodhart"]:
            commands.append(words[1:] + container.get("args", []))
    for entrypoint in values_of("entrypoint", documents):
        commands.append(shlex.split(entrypoint)[1:])
    return commands


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_commands_are_ones_that_goodhart_takes(overlay):
    known_commands = typer.main.get_command(app).commands
    commands = goodhart_commands_in(build(overlay))
    assert commands
    for name, *arguments in commands:
        options = known_commands[name].make_context(name, arguments).params
        if name == "run":
            study, _ = load_study(options["study"])
            assert bool(study.resources.gpu) == overlay.endswith("gpu")


def owning_jobs():
    return list(YAML(typ="safe").load_all(K8S / "own-volumes.yaml"))


def test_the_jobs_that_own_the_volumes_draw_only_a_warning_for_running_as_root(server):
    for job in owning_jobs():
        objections = server.objections_to([job])
        assert re.fullmatch(r'Warning: would violate PodSecurity "restricted.*\n.*\n', objections)


def test_every_volume_is_given_to_the_user_that_its_pods_run_as():
    given = set()
    for pod in mappings_with("containers", owning_jobs()):
        _, owner, *paths = pod["containers"][0]["command"]
        assert paths == values_of("mountPath", pod)
        given |= {(claim, owner) for claim in values_of("claimName", pod)}

    def owner_of(pod):
        return "{runAsUser}:{runAsGroup}".format_map(pod["securityContext"])

    pods = mappings_with("containers", build("gpu"))
    needed = {(claim, owner_of(pod)) for pod in pods for claim in values_of("claimName", pod)}
    (database,) = [document for document in build("gpu") if document["kind"] == "StatefulSet"]
    claim = database["spec"]["volumeClaimTemplates"][0]["metadata"]["name"]
    needed.add(
        (
            f"{claim}-{database['metadata']['name']}-0",
            owner_of(database["spec"]["template"]["spec"]),
        )
    )
    assert given == needed


def test_the_image_holds_every_package():
    dockerignore = (ROOT / ".dockerignore").read_text().split()
    for pattern in PROJECT["tool"]["setuptools"]["packages"]["find"]["include"]:
        package = pattern.removesuffix("*")
        assert f"!{package}" in dockerignore


def test_the_image_sets_what_a_gpu_node_expects():
    assert "TORCH_DISABLE_NATIVE_JIT=1" in DOCKERFILE.split()
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in DOCKERFILE.split()


def test_the_manifests_name_the_image_of_this_version():
    images = {image for image in values_of("image", build("job-gpu")) if "goodhart" in image}
    assert images == {f"goodhart-study:{__version__}"}


def test_the_images_ray_is_the_projects():
    import ray

    assert f"ray[default,tune]=={ray.__version__}" in PROJECT["project"]["dependencies"]
    assert f"ray=={ray.__version__}" in (ROOT / "constraints.txt").read_text().splitlines()
    assert re.search(r"pip install .*--constraint /src/constraints.txt", DOCKERFILE)
    assert read("ray/cluster.yaml")["spec"]["rayVersion"] == ray.__version__
