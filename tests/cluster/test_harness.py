"""The test cluster is cut off and does what other tests rely on, and the images keep their promises."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from tests.harness import Cluster, HarnessError, wait_until

ARBITRARY_UID = 1_000_680_000


def run_pod(cluster: Cluster, image: str, *, volume: Mapping[str, Any] | None = None, **container: Any) -> str:
    """Runs a container with a read-only root and `volume` (else scratch space) at /tmp, and returns its output."""
    name = f"harness-{secrets.token_hex(3)}"
    container.setdefault("securityContext", {}).update(readOnlyRootFilesystem=True, runAsNonRoot=True)
    container |= {"name": "main", "image": image, "imagePullPolicy": "Never"}
    spec = {
        "restartPolicy": "Never",
        "containers": [container | {"volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]}],
        "volumes": [{"name": "tmp", **(volume or {"emptyDir": {}})}],
    }
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    try:
        phase = wait_until(lambda: {cluster.get("pod", name)["status"]["phase"]} & {"Succeeded", "Failed"}, name)
        output = cluster.kubectl("logs", name)
    finally:
        cluster.kubectl("delete", "pod", name, "--wait=false")
    assert phase == {"Succeeded"}, output
    return output.strip()


def python(script: str) -> list[str]:
    return ["python", "-c", script]


def test_the_node_has_no_link_to_the_machine_and_no_route_out(cluster: Cluster) -> None:
    links = json.loads(cluster.run("ip", "-json", "-details", "link").stdout)
    veths = [link for link in links if link.get("linkinfo", {}).get("info_kind") == "veth"]
    assert all(link.get("master") == "cni0" for link in veths)
    routes = json.loads(cluster.run("ip", "-json", "route").stdout)
    assert {route["dst"] for route in routes} == {"10.96.0.0/24", "10.244.0.0/24"}


def test_a_pod_reaches_the_api_by_name_and_has_no_default_route(cluster: Cluster) -> None:
    script = """
import socket
socket.create_connection(("kubernetes.default.svc", 443), timeout=10)
print(*(line.split()[1] for line in open("/proc/net/route")))
"""
    destinations = run_pod(cluster, cluster.operator_image, command=python(script)).split()
    assert len(destinations) > 1
    assert "00000000" not in destinations


def test_the_users_own_cluster_settings_are_ignored(
    cluster: Cluster, monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    (tmp_path / "config").write_text("not: [a kubeconfig")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("HELM_KUBECONTEXT", "production")
    assert cluster.kubectl("get", "nodes", "--output=name").split() == [f"node/{cluster.node_name}"]
    assert json.loads(cluster.helm("list", "--namespace=kube-public", "--output=json")) == []


def test_a_pod_gets_fake_cpus_and_gpus(cluster: Cluster) -> None:
    resources = {"limits": {"cpu": "8", "nvidia.com/gpu": "2"}}
    found = run_pod(cluster, cluster.cpu_image, args=["/opt/xgbjob/discover-gpus"], resources=resources)
    assert json.loads(found) == {"name": "gpu", "addresses": ["0"]}


def test_discovery_lists_each_gpu_of_nvidia_smi_by_ordinal(cluster: Cluster) -> None:
    nvidia_smi = cluster.claim("harness-tools") / "nvidia-smi"
    nvidia_smi.write_text("#!/bin/sh\necho 'GPU 0: A (UUID: GPU-a)'; echo 'GPU 1: B (UUID: GPU-b)'\n")
    nvidia_smi.chmod(0o755)
    found = run_pod(
        cluster,
        cluster.cpu_image,
        volume={"persistentVolumeClaim": {"claimName": "harness-tools"}},
        args=["sh", "-c", "PATH=/tmp:$PATH /opt/xgbjob/discover-gpus"],
    )
    assert json.loads(found)["addresses"] == ["0", "1"]


def test_what_a_pod_writes_to_a_claim_is_in_its_folder(cluster: Cluster) -> None:
    folder, word = cluster.claim("harness-output"), secrets.token_hex()
    volume = {"persistentVolumeClaim": {"claimName": "harness-output"}}
    run_pod(cluster, cluster.cpu_image, volume=volume, args=["sh", "-c", f"printf {word} >/tmp/note"])
    assert (folder / "note").read_text() == word


def test_a_pod_writes_to_a_bucket_and_reads_it_back(cluster: Cluster) -> None:
    bucket = cluster.bucket("harness")
    script = f"""
import obstore.store
store = obstore.store.from_url({bucket.uri!r})
store.put("note", b"hello")
print(bytes(store.get("note").bytes()).decode())
"""
    env = [{"name": name, "value": value} for name, value in bucket.env.items()]
    assert run_pod(cluster, cluster.cpu_image, args=python(script), env=env) == "hello"


def test_objects_outlive_an_api_server_outage(cluster: Cluster) -> None:
    before = cluster.get("pvc", "models")
    with cluster.api_server_outage(), pytest.raises(HarnessError, match="refused"):
        cluster.kubectl("get", "--raw=/readyz")
    assert cluster.get("pvc", "models")["metadata"]["uid"] == before["metadata"]["uid"]


def test_the_audit_log_holds_what_a_service_account_was_refused(cluster: Cluster) -> None:
    name, token = secrets.token_hex(), cluster.kubectl("create", "token", "default").strip()
    cluster.kubectl("config", "set-credentials", "audited", f"--token={token}")
    cluster.run("kubectl", "--user=audited", "get", "configmap", name, check=False)
    line = wait_until(lambda: [each for each in cluster.audit_log.read_text().splitlines() if name in each], "audit")[0]
    event = json.loads(line)
    assert event["user"]["username"] == "system:serviceaccount:default:default"
    assert event["responseStatus"]["code"] == 403


@pytest.mark.parametrize(
    ("image", "present", "absent"),
    [
        (
            Cluster.operator_image,
            {"kopf", "kubernetes", "prometheus_client", "xgbjob-operator"},
            {"java", "numpy", "polars", "pyarrow", "pyspark", "xgboost"},
        ),
        (
            Cluster.cpu_image,
            {"java", "polars", "pyspark", "xgbjob", "xgboost"},
            {"kopf", "kubernetes", "pandas", "sklearn"},
        ),
    ],
    ids=["operator", "cpu"],
)
def test_an_image_is_not_root_and_holds_only_what_it_needs(
    cluster: Cluster, image: str, present: set[str], absent: set[str]
) -> None:
    script = f"""
import importlib.util, os, shutil
print(os.getuid(), *(name for name in {present | absent!r} if importlib.util.find_spec(name) or shutil.which(name)))
"""
    uid, *found = run_pod(cluster, image, command=python(script)).split()
    assert int(uid) != 0
    assert set(found) == present


def test_the_job_image_starts_spark_under_an_arbitrary_uid(cluster: Cluster) -> None:
    script = """
import pyspark
context = pyspark.SparkContext("local[1]", "test", conf=pyspark.SparkConf().set("spark.ui.enabled", "false"))
print("RESULT", context.sparkUser(), *context.parallelize([0], 1).map(lambda _: __import__("os").getuid()).collect())
"""
    output = run_pod(cluster, cluster.cpu_image, args=python(script), securityContext={"runAsUser": ARBITRARY_UID})
    assert f"RESULT spark {ARBITRARY_UID}" in output
