"""Breaks gang-scheduling deadlocks: of runs that each hold some executors and wait for the rest, the younger yields."""

from datetime import datetime

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.facts import Facts, Job
from xgbjob_operator.lifecycle.reasons import OperatorReason

# Executors that were created together are not all scheduled in the same instant.
_GRACE_SECONDS = 3
# An older run may never get its executors, and an autoscaler adds nodes only for pods that wait. So a run that has
# yielded tries again after a while, and holds on for longer each time, until its own start deadline ends it.
_MAX_YIELD_SECONDS = 300
_GRACE_FACTOR = 4


def is_partially_scheduled(facts: Facts, run: Run | None, grace_seconds: float = _GRACE_SECONDS) -> bool:
    if run is None or not run.attempt_is_open or run.phase != "Pending":
        return False
    executors = [pod for pod in facts.executors(run.driver_uid) if pod.live]
    settled = [pod for pod in executors if facts.seconds_since(pod.created_at) >= grace_seconds]
    if run.reason == OperatorReason.QUOTA_EXCEEDED:
        # The executors that a quota refuses never become pods.
        return bool(settled)
    return any(pod.scheduled for pod in executors) and any(pod.unschedulable and not pod.scheduled for pod in settled)


def should_yield(facts: Facts, run: Run) -> bool:
    return bool(facts.yield_to) and is_partially_scheduled(facts, run, _GRACE_SECONDS * _GRACE_FACTOR**run.yields)


def keeps_yielding(facts: Facts, run: Run) -> bool:
    is_recent = facts.seconds_since(run.attempt_ended_at) < _MAX_YIELD_SECONDS
    return run.reason == OperatorReason.YIELDED and bool(facts.yield_to) and is_recent


def _creation_order(job: Job) -> tuple[datetime, str] | None:
    return (job.status.run.created_at, job.uid) if job.status.run else None


def _wants_gpus(job: Job) -> bool:
    return isinstance(job.spec, JobSpec) and job.spec.executor_gpus > 0


def _compete(job: Job, other: Job) -> bool:
    """Jobs with GPUs are taken to compete with one another, and so are jobs without. A quota is a namespace's own."""
    over_quota = OperatorReason.QUOTA_EXCEEDED in (job.status.reason, other.status.reason)
    return _wants_gpus(job) == _wants_gpus(other) and (job.namespace == other.namespace or not over_quota)


def older_competitor(job: Job, partially_scheduled: list[Job]) -> str | None:
    if own := _creation_order(job):
        for other in partially_scheduled:
            if _compete(job, other) and (_creation_order(other) or own) < own:
                return f"{other.namespace}/{other.name}"
    return None
