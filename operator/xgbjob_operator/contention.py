"""Finds runs that each hold some executors and wait for the rest, and so may be waiting for one another."""

from datetime import datetime

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.diagnosis import Why
from xgbjob_operator.facts import Facts, Job

# Executors that were created together are not all scheduled in the same instant.
_PATIENCE_SECONDS = 3
# An older run may never get its executors, and an autoscaler adds nodes only for pods that wait. So a run that has
# yielded tries again after a while, and holds on for longer each time, until its own start deadline ends it.
_LONGEST_YIELD_SECONDS = 300
_PATIENCE_GROWTH = 4


def is_half_placed(facts: Facts, run: Run | None, patience: float = _PATIENCE_SECONDS) -> bool:
    if run is None or not run.attempt_is_open or run.phase != "Pending":
        return False
    executors = [pod for pod in facts.executors(run.driver_uid) if pod.live]
    settled = [pod for pod in executors if facts.seconds_since(pod.created_at) >= patience]
    if run.reason == Why.QUOTA_EXCEEDED:
        # The executors that a quota refuses never become pods.
        return bool(settled)
    return any(pod.scheduled for pod in executors) and any(pod.unschedulable and not pod.scheduled for pod in settled)


def should_yield(facts: Facts, run: Run) -> bool:
    return bool(facts.rival) and is_half_placed(facts, run, _PATIENCE_SECONDS * _PATIENCE_GROWTH**run.yields)


def keeps_yielding(facts: Facts, run: Run) -> bool:
    is_recent = facts.seconds_since(run.attempt_ended_at) < _LONGEST_YIELD_SECONDS
    return run.reason == Why.YIELDED and bool(facts.rival) and is_recent


def _seniority(job: Job) -> tuple[datetime, str] | None:
    return (job.status.run.created_at, job.uid) if job.status.run else None


def _wants_gpus(job: Job) -> bool:
    return isinstance(job.spec, JobSpec) and job.spec.executor_gpus > 0


def _compete(job: Job, other: Job) -> bool:
    """Jobs with GPUs are taken to compete with one another, and so are jobs without. A quota is a namespace's own."""
    over_quota = Why.QUOTA_EXCEEDED in (job.status.reason, other.status.reason)
    return _wants_gpus(job) == _wants_gpus(other) and (job.namespace == other.namespace or not over_quota)


def older_rival(job: Job, half_placed: list[Job]) -> str | None:
    if own := _seniority(job):
        for other in half_placed:
            if _compete(job, other) and (_seniority(other) or own) < own:
                return f"{other.namespace}/{other.name}"
    return None
