"""The cache and the work queue."""

import asyncio
from typing import Any

from tests.operator.builders import Story, job_body
from xgbjob_api.status import JobStatus
from xgbjob_operator.cache import Cache
from xgbjob_operator.work_queue import WorkQueue


def pod_body(**status: Any) -> dict[str, Any]:
    metadata = {"name": "p", "uid": "pod", "creationTimestamp": "2030-01-01T00:00:00Z"}
    return {"metadata": metadata | {"labels": {"xgbjob.io/job-uid": "job"}}, "spec": {}, "status": status}


def test_an_older_version_of_a_job_does_not_replace_a_newer() -> None:
    cache = Cache()
    assert cache.see_job(job_body(version=10)) == ["job"]
    assert cache.see_job(job_body(version=9)) == []
    assert cache.jobs["job"].version == 10


def test_an_unreadable_status_counts_as_none() -> None:
    cache = Cache()
    cache.see_job(job_body() | {"status": {"run": {"id": 3}}})
    assert cache.jobs["job"].status == JobStatus()


def test_a_deleted_pods_last_state_stays_until_it_has_been_decided_on() -> None:
    cache = Cache()
    cache.see_job(job_body())
    cache.see_pod(pod_body())
    decided_on = cache.pods("job")
    cache.see_pod(pod_body(phase="Failed", reason="Evicted", message="low on memory"), deleted=True)
    cache.forget_gone("job", decided_on)
    assert [(pod.gone, pod.disruption) for pod in cache.pods("job")] == [(True, "Evicted: low on memory")]
    cache.forget_gone("job", cache.pods("job"))
    assert cache.uids() == {"job"}


def test_what_vanished_without_an_event_is_dropped() -> None:
    cache = Cache()
    cache.see_job(job_body())
    cache.see_pod(pod_body())
    assert set(cache.see_vanished({"job", "pod"})) == {"job"}
    assert not cache.jobs
    assert all(pod.gone for pod in cache.pods("job"))


def test_a_job_is_queued_once_and_never_taken_twice_at_a_time() -> None:
    async def taken() -> list[str]:
        queue = WorkQueue(goes_first=lambda _: False)
        queue.add(["a", "a", "b"])
        order = [await queue.take()]
        queue.add(["a", "c"])
        order += [await queue.take(), await queue.take()]
        queue.release("b", again_in=0.01)
        queue.release("a", again_in=None)
        return [*order, await queue.take(), await queue.take()]

    assert asyncio.run(taken()) == ["a", "b", "c", "a", "b"]


def test_a_job_with_no_status_goes_ahead_of_those_that_have_one() -> None:
    cache, launched = Cache(), Story()
    launched.step()
    cache.see_job(job_body(uid="launched") | {"status": launched.status.document()})
    cache.see_job(job_body(uid="new"))

    async def taken() -> list[str]:
        queue = WorkQueue(goes_first=cache.is_new)
        queue.add(["launched", "deleted", "new"])
        return [await queue.take() for _ in range(3)]

    assert asyncio.run(taken()) == ["new", "launched", "deleted"]


def test_a_standby_keeps_no_deleted_pods_of_earlier_runs() -> None:
    cache, story = Cache(), Story().start()
    cache.see_job(job_body(version=1) | {"status": story.status.document()})
    cache.see_pod(pod_body(), deleted=True)
    story.succeed()
    cache.see_job(job_body(version=2) | {"status": story.status.document()})
    assert len(cache.pods("job")) == 1
    story.edit(seed=1)
    cache.see_job(job_body(version=3) | {"status": story.status.document()})
    assert cache.pods("job") == ()
