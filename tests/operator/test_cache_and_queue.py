"""The cache and the work queue."""

import asyncio
from typing import Any

from tests.operator.builders import Scenario, job_body
from xgbjob_api.status import JobStatus
from xgbjob_operator.controller.cache import Cache
from xgbjob_operator.controller.work_queue import WorkQueue


def pod_body(**status: Any) -> dict[str, Any]:
    metadata = {"name": "p", "uid": "pod", "creationTimestamp": "2030-01-01T00:00:00Z"}
    return {"metadata": metadata | {"labels": {"xgbjob.io/job-uid": "job"}}, "spec": {}, "status": status}


def test_an_older_version_of_a_job_does_not_replace_a_newer() -> None:
    cache = Cache()
    assert cache.update_job(job_body(version=10)) == ["job"]
    assert cache.update_job(job_body(version=9)) == []
    assert cache.jobs["job"].version == 10


def test_an_unreadable_status_counts_as_none() -> None:
    cache = Cache()
    cache.update_job(job_body() | {"status": {"run": {"id": 3}}})
    assert cache.jobs["job"].status == JobStatus()


def test_a_deleted_pods_last_state_stays_until_it_has_been_decided_on() -> None:
    cache = Cache()
    cache.update_job(job_body())
    cache.update_pod(pod_body())
    decided_on = cache.pods("job")
    cache.update_pod(pod_body(phase="Failed", reason="Evicted", message="low on memory"), deleted=True)
    cache.prune_gone("job", decided_on)
    assert [(pod.gone, pod.disruption) for pod in cache.pods("job")] == [(True, "Evicted: low on memory")]
    cache.prune_gone("job", cache.pods("job"))
    assert cache.uids() == {"job"}


def test_what_was_deleted_without_an_event_is_dropped() -> None:
    cache = Cache()
    cache.update_job(job_body())
    cache.update_pod(pod_body())
    assert set(cache.mark_deleted({"job", "pod"})) == {"job"}
    assert not cache.jobs
    assert all(pod.gone for pod in cache.pods("job"))


def test_a_job_is_queued_once_and_never_taken_twice_at_a_time() -> None:
    async def taken() -> list[str]:
        queue = WorkQueue(has_priority=lambda _: False)
        queue.add(["a", "a", "b"])
        order = [await queue.get()]
        queue.add(["a", "c"])
        order += [await queue.get(), await queue.get()]
        queue.done("b", requeue_after=0.01)
        queue.done("a", requeue_after=None)
        return [*order, await queue.get(), await queue.get()]

    assert asyncio.run(taken()) == ["a", "b", "c", "a", "b"]


def test_a_job_with_no_status_goes_ahead_of_those_that_have_one() -> None:
    cache, launched = Cache(), Scenario()
    launched.step()
    cache.update_job(job_body(uid="launched") | {"status": launched.status.document()})
    cache.update_job(job_body(uid="new"))

    async def taken() -> list[str]:
        queue = WorkQueue(has_priority=cache.is_new)
        queue.add(["launched", "deleted", "new"])
        return [await queue.get() for _ in range(3)]

    assert asyncio.run(taken()) == ["new", "launched", "deleted"]


def test_a_standby_keeps_no_deleted_pods_of_earlier_runs() -> None:
    cache, scenario = Cache(), Scenario().start()
    cache.update_job(job_body(version=1) | {"status": scenario.status.document()})
    cache.update_pod(pod_body(), deleted=True)
    scenario.succeed()
    cache.update_job(job_body(version=2) | {"status": scenario.status.document()})
    assert len(cache.pods("job")) == 1
    scenario.edit(seed=1)
    cache.update_job(job_body(version=3) | {"status": scenario.status.document()})
    assert cache.pods("job") == ()
