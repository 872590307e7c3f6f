"""A kubelet evicts a pod for its node's sake or for the pod's own limits, and calls both Evicted."""

from dataclasses import replace

import pytest

from tests.operator.builders import START, TRAINING, Scenario, job
from xgbjob_api.faults import Reason
from xgbjob_api.result import Progress
from xgbjob_operator.kube.parsing import parse_pod
from xgbjob_operator.lifecycle.facts import Pod

OWN_LIMITS = [
    ('Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ', "sizeLimit"),
    ("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ", "limits.ephemeral-storage"),
    ('Container driver exceeded its local ephemeral storage limit "1Gi". ', "limits.ephemeral-storage"),
]


def evict(scenario: Scenario, pod: Pod, message: str) -> None:
    metadata = {"name": pod.name, "uid": pod.uid, "creationTimestamp": START.isoformat()}
    status = {"phase": "Failed", "reason": "Evicted", "message": message}
    parsed = parse_pod({"metadata": metadata, "spec": {}, "status": status})
    scenario.pods[pod.name] = replace(parsed, owner_uid=pod.owner_uid, started=True, progress=pod.progress)


@pytest.mark.parametrize(("message", "field"), OWN_LIMITS)
def test_a_driver_over_its_own_storage_limit_spends_a_retry(message: str, field: str) -> None:
    scenario = Scenario().start()
    evict(scenario, scenario.driver(), message)
    scenario.step()
    assert (scenario.phase_and_reason, scenario.run.failures) == (("Pending", "EphemeralStorageExceeded"), 1)
    assert f"{field} in driver.podTemplate" in scenario.status.message
    assert "/scratch" not in scenario.status.message


@pytest.mark.parametrize("progress", [Progress(stage="startup"), TRAINING])
def test_an_executor_over_its_own_storage_limit_is_named_as_the_cause(progress: Progress) -> None:
    scenario = Scenario(job(backoffLimit=0)).start(progress)
    evict(scenario, scenario.executor(), OWN_LIMITS[0][0])
    scenario.fail(Reason.EXECUTOR_LOST)
    assert scenario.phase_and_reason == ("Failed", "EphemeralStorageExceeded")
    assert "sizeLimit in executors.podTemplate" in scenario.status.message
    assert "larger volume at /scratch" in scenario.status.message


def test_a_driver_over_its_limit_while_publishing_gets_one_more_attempt_to_find_its_commit() -> None:
    scenario, phases = Scenario(job(backoffLimit=0)), []
    for _ in range(2):
        evict(scenario, scenario.start(Progress(stage="save")).driver(), OWN_LIMITS[0][0])
        scenario.step()
        phases.append(scenario.status.phase)
        scenario.step(10)
    assert phases == ["Pending", "Failed"]


@pytest.mark.parametrize(
    "message",
    [
        "The node was low on resource: ephemeral-storage. Container driver was using 2Gi, request is 0. ",
        "Pod was rejected: The node had condition: [DiskPressure]. ",
    ],
)
def test_a_node_that_is_short_of_disk_spends_no_retry(message: str) -> None:
    scenario = Scenario(job(backoffLimit=0)).start()
    evict(scenario, scenario.driver(), message)
    scenario.step()
    assert (scenario.phase_and_reason, scenario.run.failures) == (("Pending", "Preempted"), 0)
