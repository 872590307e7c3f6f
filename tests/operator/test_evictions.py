"""A kubelet evicts a pod for its node's sake or for the pod's own limits, and calls both Evicted."""

from dataclasses import replace

import pytest

from tests.operator.builders import START, TRAINING, Story, job
from xgbjob_api.faults import Reason
from xgbjob_api.result import Progress
from xgbjob_operator.facts import Pod
from xgbjob_operator.parsing import parse_pod

OWN_LIMITS = [
    ('Usage of EmptyDir volume "scratch" exceeds the limit "1Gi". ', "sizeLimit"),
    ("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ", "limits.ephemeral-storage"),
    ('Container driver exceeded its local ephemeral storage limit "1Gi". ', "limits.ephemeral-storage"),
]


def evict(story: Story, pod: Pod, message: str) -> None:
    metadata = {"name": pod.name, "uid": pod.uid, "creationTimestamp": START.isoformat()}
    status = {"phase": "Failed", "reason": "Evicted", "message": message}
    parsed = parse_pod({"metadata": metadata, "spec": {}, "status": status})
    story.pods[pod.name] = replace(parsed, owner_uid=pod.owner_uid, started=True, progress=pod.progress)


@pytest.mark.parametrize(("message", "field"), OWN_LIMITS)
def test_a_driver_over_its_own_storage_limit_spends_a_retry(message: str, field: str) -> None:
    story = Story().start()
    evict(story, story.driver(), message)
    story.step()
    assert (story.standing, story.run.failures) == (("Pending", "EphemeralStorageExceeded"), 1)
    assert f"{field} in driver.podTemplate" in story.status.message


@pytest.mark.parametrize("progress", [Progress(stage="startup"), TRAINING])
def test_an_executor_over_its_own_storage_limit_is_named_as_the_cause(progress: Progress) -> None:
    story = Story(job(backoffLimit=0)).start(progress)
    evict(story, story.executor(), OWN_LIMITS[0][0])
    story.fail(Reason.EXECUTOR_LOST)
    assert story.standing == ("Failed", "EphemeralStorageExceeded")
    assert "sizeLimit in executors.podTemplate" in story.status.message


def test_a_driver_over_its_limit_while_publishing_gets_one_more_look_at_the_store() -> None:
    story, phases = Story(job(backoffLimit=0)), []
    for _ in range(2):
        evict(story, story.start(Progress(stage="save")).driver(), OWN_LIMITS[0][0])
        story.step()
        phases.append(story.status.phase)
        story.step(10)
    assert phases == ["Pending", "Failed"]


@pytest.mark.parametrize(
    "message",
    [
        "The node was low on resource: ephemeral-storage. Container driver was using 2Gi, request is 0. ",
        "Pod was rejected: The node had condition: [DiskPressure]. ",
    ],
)
def test_a_node_that_is_short_of_disk_spends_no_retry(message: str) -> None:
    story = Story(job(backoffLimit=0)).start()
    evict(story, story.driver(), message)
    story.step()
    assert (story.standing, story.run.failures) == (("Pending", "Preempted"), 0)
