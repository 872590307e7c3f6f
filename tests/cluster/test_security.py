"""The RBAC permissions that the operator and a run's pods hold, against what the audit log shows them to use."""

import json

from tests.cluster.workbench import ENDLESS, Document, Workbench
from tests.harness import Cluster, wait_until
from tests.harness.layout import OPERATOR_NAMESPACE

OPERATOR = f"system:serviceaccount:{OPERATOR_NAMESPACE}:xgbjob-operator"


def granted(*roles: Document) -> set[tuple[str, str]]:
    rules = [rule for role in roles for rule in role["rules"]]
    return {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}


def audited(cluster: Cluster, user: str, decision: str) -> set[tuple[str, str]]:
    requests = set()
    for line in cluster.audit_log.read_text().splitlines()[:-1]:
        event = json.loads(line) if user in line else {}
        if event.get("annotations", {}).get("authorization.k8s.io/decision") == decision and "objectRef" in event:
            resource = "/".join(filter(None, map(event["objectRef"].get, ("resource", "subresource"))))
            requests.add((event["verb"], resource))
            if "fieldManager=" in event["requestURI"] and event.get("responseStatus", {}).get("code") == 201:
                requests.add(("create", resource))
    return requests


def test_every_permission_is_used_and_none_is_missing(bench: Workbench) -> None:
    cluster = bench.cluster
    job = bench.submit("watched", **ENDLESS)
    run = job.trains()["run"]

    (executor,) = job.pods("executor")
    (container,) = executor["spec"]["containers"]
    assert not [mount for mount in container["volumeMounts"] if "serviceaccount" in mount["mountPath"]]
    assert "-Dspark.authenticate=true" in [variable.get("value") for variable in container["env"]]
    (policy,) = (each["spec"] for each in bench.get("networkpolicies")["items"])
    assert policy["ingress"] == [{"from": [{"podSelector": policy["podSelector"]}]}]
    assert all(policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items() for pod in job.pods())

    # A deadline, because stopping a driver while keeping its log is the operator's one use for patching pods.
    job.edit(activeDeadlineSeconds=1)
    job.reaches("Failed", "DeadlineExceeded")
    job.assert_cleaned_up()
    assert "told to stop" in bench.kubectl("logs", run["driverPod"])
    assert "told to stop" in next(bench.models.rglob("failure.log")).read_text()

    driver = f"system:serviceaccount:{bench.namespace}:xgbjob-driver"
    drivers_rights = granted(bench.get("role", "xgbjob-driver"))
    operators_rights = granted(
        cluster.get("clusterrole", "xgbjob-operator"),
        cluster.get("role", "xgbjob-operator", namespace=OPERATOR_NAMESPACE),
    )
    wait_until(lambda: ("delete", "networkpolicies") in audited(cluster, OPERATOR, "allow"), "the audit log")
    assert audited(cluster, driver, "allow") == drivers_rights
    assert audited(cluster, OPERATOR, "allow") | drivers_rights == operators_rights
    assert not audited(cluster, driver, "forbid")
    for verb in ("get", "list", "watch"):
        assert (
            cluster.run("kubectl", "auth", "can-i", verb, "secrets", "-A", f"--as={OPERATOR}", check=False).stdout
            == "no\n"
        )


def test_the_built_in_roles_cover_jobs_but_not_writing_their_status(bench: Workbench) -> None:
    def may(user: str, *request: str) -> bool:
        question = ["auth", "can-i", *request, f"--as={user}", f"--namespace={bench.namespace}"]
        return bench.cluster.run("kubectl", *question, check=False).stdout == "yes\n"

    requests = [("list", "xgbjobs"), ("create", "xgbjobs"), ("patch", "xgbjobs", "--subresource=status")]
    allowed = {"view": [True, False, False], "edit": [True, True, False], "admin": [True, True, False]}
    for role, answers in allowed.items():
        bench.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        wait_until(lambda role=role: may(role, "list", "pods"), "the binding to take effect")
        assert [may(role, *request) for request in requests] == answers
