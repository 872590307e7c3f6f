"""What Helm makes of the chart's values."""

import json
from typing import Any

import pytest
from ruamel.yaml import YAML

from tests.harness import HarnessError
from tests.harness.layout import CHART
from tests.harness.processes import run
from tests.harness.tools import kubernetes_binary
from xgbjob_api.spec import JobSpec

pytestmark = pytest.mark.services


def helm(*command: str, **values: object) -> str:
    options = ["xgbjob", CHART, "--namespace=ops", "--values=-", "--kubeconfig=/dev/null"]
    return run(kubernetes_binary("helm"), *command, *options, stdin=json.dumps(values)).stdout


def rendered(**values: object) -> dict[str, list[dict[str, Any]]]:
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for document in filter(None, YAML(typ="safe").load_all(helm("template", **values))):
        by_kind.setdefault(document["kind"], []).append(document)
    return by_kind


def operator_pod(objects: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    return objects["Deployment"][0]["spec"]["template"]["spec"]


def test_the_defaults_need_no_other_crd_and_a_single_replica_blocks_no_drain() -> None:
    rights = {"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"}
    assert rendered().keys() == rights | {"CustomResourceDefinition", "Deployment", "Service", "PodDisruptionBudget"}
    assert not rendered(replicas=1, installCRD=False).keys() & {"PodDisruptionBudget", "CustomResourceDefinition"}


def test_watch_namespaces_gives_the_same_permissions_by_roles_alone() -> None:
    objects = rendered(watchNamespaces=["ml", "ops"])
    assert not objects.keys() & {"ClusterRole", "ClusterRoleBinding"}
    (everywhere,) = (role for role in rendered()["ClusterRole"] if role["metadata"]["name"] == "xgbjob-operator")
    same = [role["metadata"]["namespace"] for role in objects["Role"] if role["rules"] == everywhere["rules"]]
    assert same == ["ml", "ops"]
    bound = {(each["metadata"]["namespace"], each["roleRef"]["name"]) for each in objects["RoleBinding"]}
    assert len(bound) == 3
    assert bound == {(role["metadata"]["namespace"], role["metadata"]["name"]) for role in objects["Role"]}
    assert {"--namespace=ml", "--namespace=ops"} <= set(operator_pod(objects)["containers"][0]["args"])
    assert len(rendered(watchNamespaces=["ml"], aggregateRoles=True)["ClusterRole"]) == 2


def test_pull_secrets_and_placement_reach_the_operator() -> None:
    gpu_pods = {"runtimeClassName": "nvidia", "tolerations": [], "nodeSelector": {"pool": "a: b"}}
    pod = operator_pod(rendered(images={"pullSecrets": ["key"]}, gpuPods=gpu_pods, nodeSelector={"pool": "system"}))
    arguments = dict(argument.split("=", 1) for argument in pod["containers"][0]["args"])
    assert (pod["imagePullSecrets"], arguments["--image-pull-secret"]) == ([{"name": "key"}], "key")
    assert pod["nodeSelector"] == {"pool": "system"}
    assert json.loads(arguments["--gpu-pod"]) == {"runtimeClassName": "nvidia", "nodeSelector": {"pool": "a: b"}}


def test_the_optional_objects() -> None:
    on = {"enabled": True, "labels": {"release": "monitoring"}}
    without = {"without": ["XGBJobModelStale"]}
    objects = rendered(serviceMonitor=on, prometheusRule=on | without, dashboards=on, claim={"enabled": True})
    (monitor,), (rule,), (boards,) = (objects[kind] for kind in ("ServiceMonitor", "PrometheusRule", "ConfigMap"))
    assert {each["metadata"]["labels"]["release"] for each in (monitor, rule, boards)} == {"monitoring"}
    assert monitor["spec"]["selector"]["matchLabels"].items() <= objects["Service"][0]["metadata"]["labels"].items()
    assert monitor["spec"]["endpoints"][0]["honorLabels"]
    alerts = YAML(typ="safe").load(CHART / "files/alerts.yaml")["groups"][0]["rules"]
    assert rule["spec"]["groups"][0]["rules"] == [each for each in alerts if each["alert"] != "XGBJobModelStale"]
    assert {json.loads(text)["uid"] for text in boards["data"].values()} == {"xgbjob-fleet", "xgbjob-model"}
    assert objects["PersistentVolumeClaim"][0]["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"


@pytest.mark.parametrize("values", [{"watchNamespace": ["ml"]}, {"replicas": "two"}, {"images": {"pullPolicy": "No"}}])
def test_a_misspelt_value_is_refused(values: dict[str, object]) -> None:
    with pytest.raises(HarnessError, match="don't meet the specifications"):
        rendered(**values)


def test_a_claim_that_no_job_could_use_is_refused() -> None:
    with pytest.raises(HarnessError, match="should be one of watchNamespaces"):
        rendered(watchNamespaces=["ml"], claim={"enabled": True})


@pytest.mark.parametrize("enabled", [True, False])
def test_the_notes_hold_a_valid_job_and_the_claim_that_it_lacks(enabled: bool) -> None:
    notes = helm("install", "--dry-run=client", claim={"enabled": enabled, "name": "shelf"}).partition("NOTES:")[2]
    *claims, job = YAML(typ="safe").load_all(notes.partition("<<'END'")[2].partition("\nEND")[0])
    assert JobSpec.parse(job["spec"]).output.uri == "pvc://shelf/fare"
    assert [claim["metadata"]["name"] for claim in claims] == ([] if enabled else ["shelf"])
