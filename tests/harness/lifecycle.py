"""Bringing the cluster up, keeping it current with the checkout, and taking it down."""

import fcntl
import json
import shlex
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from tests.harness import credentials, daemons, image_store, images, network, node, tools
from tests.harness.cluster import Cluster
from tests.harness.layout import (
    API_SERVICE_IP,
    BIN,
    CHART,
    IN_CLUSTER,
    LOGS,
    NODE,
    NODE_GPUS,
    OPERATOR_IMAGE,
    OPERATOR_NAMESPACE,
    STATE,
    TOOLS,
)
from tests.harness.processes import HarnessError, step, wait_until

# Only a cluster that `up` has finished is reused. Anything else that is found is left over from an earlier run.
_KEPT = STATE / "kept"
_GPU = "nvidia.com/gpu"


def prepare() -> None:
    tools.install()
    images.build_all()


def up() -> None:
    """Starts a cluster that stays up, or updates the one that is."""
    with _checkout_lock():
        _start_or_update()
        _KEPT.touch()


@contextmanager
def session() -> Iterator[Cluster]:
    """The cluster that `up` left, brought up to date; or else a new one, for as long as the block lasts."""
    with _checkout_lock():
        _start_or_update()
        if not _is_kept():
            try:
                yield Cluster()
            finally:
                down()
            return
    yield Cluster()


def down() -> None:
    """Removes whatever there is of the cluster. Logs and images stay."""
    node.stop()
    network.remove()
    if STATE.exists():
        shutil.rmtree(STATE)


def _is_kept() -> bool:
    return _KEPT.exists() and node.is_running()


@contextmanager
def _checkout_lock() -> Iterator[None]:
    """Waits for any other run in this checkout. Until the block ends, SIGTERM unwinds as Ctrl-C does."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "cluster.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with step("Waiting for another run in this checkout"):
                fcntl.flock(lock, fcntl.LOCK_EX)
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)


def _start_or_update() -> None:
    prepare()
    cluster = Cluster()
    if _is_kept():
        with step("Loading the images"):
            changed = image_store.load()
        _install(cluster, restart_operator=OPERATOR_IMAGE in changed)
        return
    down()
    try:
        with step("Starting the cluster"):
            _start(cluster)
        _install(cluster, restart_operator=False)
    except BaseException:
        down()
        raise


def _start(cluster: Cluster) -> None:
    shutil.rmtree(LOGS, ignore_errors=True)
    LOGS.mkdir()
    STATE.mkdir()
    credentials.create()
    _write_in_cluster()
    network.create()
    node.start()
    daemons.start_etcd()
    daemons.start_containerd()
    cluster.start_api_server()
    daemons.start_controllers()
    wait_until(lambda: image_store.ctr("version"), "containerd")
    image_store.load()
    daemons.start_kubelet()
    wait_until(lambda: cluster.get("node", NODE), "the node to register")
    daemons.start_service_network()
    _fake_gpus(cluster)
    wait_until(lambda: not cluster.get("node", NODE)["spec"].get("taints"), "the node to take pods")
    wait_until(lambda: cluster.kubectl("get", "serviceaccount/default", "configmap/kube-root-ca.crt"), "controllers")
    wait_until(lambda: API_SERVICE_IP in cluster.run("iptables-save", "-t", "nat").stdout, "kube-proxy's rules")


def _fake_gpus(cluster: Cluster) -> None:
    """To the scheduler and kubelet a GPU is only a count, so pods can ask for these and get them."""
    patch = json.dumps({"status": {"capacity": {_GPU: str(NODE_GPUS)}}})
    cluster.kubectl("patch", "node", NODE, "--subresource=status", f"--patch={patch}")
    wait_until(lambda: _GPU in cluster.get("node", NODE)["status"]["allocatable"], "the fake GPUs")


def _install(cluster: Cluster, *, restart_operator: bool) -> None:
    cluster.claim("models")
    if not (CHART / "Chart.yaml").exists():
        return
    with step("Installing the chart"):
        namespace = f"--namespace={OPERATOR_NAMESPACE}"
        if restart_operator:  # Its image has a new content under the old name, which Helm cannot see.
            cluster.kubectl("delete", "pods", "--all", namespace, "--grace-period=1")
        try:
            cluster.install_chart()
        except HarnessError as error:
            raise HarnessError(f"{error}\n{_operator_diagnostics(cluster)}") from error


def _operator_diagnostics(cluster: Cluster) -> str:
    """Its Events and last log lines, which go with the cluster when a start fails."""
    kubectl = ["kubectl", f"--namespace={OPERATOR_NAMESPACE}"]
    pods = cluster.run(*kubectl, "get", "pods", "--output=name", check=False).stdout.split()
    queries = [["events"], *(["logs", pod, "--tail=40"] for pod in pods)]
    return "".join(cluster.run(*kubectl, *query, check=False).stdout for query in queries)


def _write_in_cluster() -> None:
    """Writes the only way into the cluster. It overrides every setting that could lead a client to another."""
    settings = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "KUBECONFIG": credentials.kubeconfig("admin"),
        "KUBECACHEDIR": STATE / "kubectl",
        "KUBERC": "off",
        "NO_PROXY": "*",
        "no_proxy": "*",
        **{f"HELM_{kind}_HOME": STATE / "helm" for kind in ("CACHE", "CONFIG", "DATA")},
    }
    lines = [
        "#!/bin/bash",
        "# Runs a command against the test cluster. Written by `make cluster-up`.",
        f"[ -e {network.NAMESPACE} ] || {{ echo 'The cluster is not up: run make cluster-up' >&2; exit 1; }}",
        'unset "${!HELM_@}" "${!KUBERNETES_@}"',
        *(f"export {name}={shlex.quote(str(value))}" for name, value in settings.items()),
        f'export PATH={shlex.quote(str(BIN))}:"$PATH"',
        f'exec nsenter --net={network.NAMESPACE} -- "$@"',
    ]
    IN_CLUSTER.write_text("\n".join(lines) + "\n")
    IN_CLUSTER.chmod(0o755)
