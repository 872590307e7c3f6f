"""What a test can do with the running cluster."""

import json
import secrets
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness import daemons, node, processes
from tests.harness.layout import (
    AUDIT_LOG,
    CHART,
    CPU_IMAGE,
    IN_CLUSTER,
    NODE,
    NODE_IP,
    OPERATOR_IMAGE,
    OPERATOR_NAMESPACE,
    RELEASE,
    STATE,
)
from tests.harness.processes import Word, wait_until
from tests.harness.tools import minio_binary

_MINIO_ADDRESS = f"{NODE_IP}:9000"
_MINIO_USER = "xgbjob-test"
_MINIO_PASSWORD = "xgbjob-test-only"


@dataclass(frozen=True)
class Bucket:
    uri: str
    env: Mapping[str, str]
    """What an S3 client needs to reach it, from a pod or from `Cluster.run`."""


class Cluster:
    """A handle with no state of its own: every call goes to this checkout's cluster, as its administrator."""

    node_name = NODE
    chart = CHART
    operator_image = OPERATOR_IMAGE
    cpu_image = CPU_IMAGE
    audit_log = AUDIT_LOG
    """A line of JSON for each request of a service account outside kube-system."""

    def run(self, *command: Word, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        """Runs a command in the cluster's network, with KUBECONFIG set. With `check`, a failure raises."""
        return processes.run(IN_CLUSTER, *command, stdin=stdin, check=check)

    def spawn(self, *command: Word, **options: Any) -> subprocess.Popen[str]:
        """Like `run`, but does not wait. The caller ends the process."""
        return subprocess.Popen([IN_CLUSTER, *command], text=True, **options)

    def kubectl(self, *arguments: Word, stdin: str = "") -> str:
        return self.run("kubectl", *arguments, stdin=stdin).stdout

    def helm(self, *arguments: Word) -> str:
        return self.run("helm", *arguments).stdout

    def install_chart(self, **values: object) -> None:
        """Installs or upgrades the release, with the test images, these values, and otherwise the defaults."""
        images = {"operator": OPERATOR_IMAGE, "cpu": CPU_IMAGE, "gpu": CPU_IMAGE, "pullPolicy": "Never"}
        options = [f"--namespace={OPERATOR_NAMESPACE}", "--create-namespace", "--values=-", "--wait", "--timeout=90s"]
        self.run(
            "helm", "upgrade", "--install", RELEASE, CHART, *options, stdin=json.dumps({"images": images} | values)
        )

    def apply(self, *objects: Mapping[str, Any], namespace: str = "default") -> None:
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.kubectl("apply", f"--namespace={namespace}", "--filename=-", stdin=listed)

    def get(self, *arguments: str, namespace: str = "default") -> Any:
        """`kubectl get`, parsed. None for a named object that does not exist."""
        absent_is_fine = ["--ignore-not-found"] if _names_an_object(arguments) else []
        found = self.kubectl("get", *arguments, f"--namespace={namespace}", "--output=json", *absent_is_fine)
        return json.loads(found or "null")

    def claim(self, name: str, namespace: str = "default") -> Path:
        """The folder on this machine behind a claim, which any user may write to. Makes the claim if need be."""
        volumes = STATE / "volumes"
        if existing := self.get("pvc", name, namespace=namespace):
            return volumes / str(existing["spec"]["volumeName"])
        # A volume is never bound twice, so a claim that is made again needs a new one.
        folder = volumes / f"{name}-{secrets.token_hex(4)}"
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        size, both = {"storage": "10Gi"}, {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        volume = {**both, "capacity": size, "hostPath": {"path": str(folder)}}
        claim = {**both, "resources": {"requests": size}, "volumeName": folder.name}
        self.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": folder.name}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim},
            namespace=namespace,
        )
        wait_until(lambda: self.get("pvc", name, namespace=namespace)["status"]["phase"] == "Bound", f"claim {name}")
        return folder

    def bucket(self, name: str) -> Bucket:
        """A bucket in a MinIO on the node, which starts on first use."""
        endpoint = f"http://{_MINIO_ADDRESS}"
        if not node.has_daemon("minio"):
            settings = [f"MINIO_ROOT_USER={_MINIO_USER}", f"MINIO_ROOT_PASSWORD={_MINIO_PASSWORD}"]
            settings += [f"MINIO_{feature}=off" for feature in ("BROWSER", "CALLHOME_ENABLE", "UPDATE")]
            server: list[Word] = [minio_binary(), "server", f"--address={_MINIO_ADDRESS}", STATE / "minio"]
            node.start_daemon("minio", "env", *settings, *server)
        curl = ["curl", "--silent", "--show-error", "--fail"]
        wait_until(lambda: self.run(*curl, f"{endpoint}/minio/health/cluster"), "MinIO")
        signed = [*curl, "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{_MINIO_USER}:{_MINIO_PASSWORD}"]
        if self.run(*signed, "--head", f"{endpoint}/{name}", check=False).returncode:
            self.run(*signed, "--request", "PUT", f"{endpoint}/{name}")
        env = {
            "AWS_ACCESS_KEY_ID": _MINIO_USER,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_REGION": "us-east-1",
            "AWS_SECRET_ACCESS_KEY": _MINIO_PASSWORD,
        }
        return Bucket(f"s3://{name}", env)

    @contextmanager
    def api_server_outage(self) -> Iterator[None]:
        """The API server is dead inside the block, and ready again after it."""
        node.kill_daemon(daemons.API_SERVER)
        try:
            yield
        finally:
            self.start_api_server()

    def restart_api_server(self) -> None:
        node.kill_daemon(daemons.API_SERVER)
        self.start_api_server()

    def start_api_server(self) -> None:
        daemons.start_api_server()
        wait_until(lambda: self.kubectl("get", "--raw=/readyz"), "the API server")


def _names_an_object(arguments: tuple[str, ...]) -> bool:
    return "/" in arguments[0] or (len(arguments) > 1 and not arguments[1].startswith("-"))
