"""Finds runs that each hold some executors and wait for the rest, and so may be waiting for one another."""

from datetime import datetime

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.facts import Facts, Job

# Executors that were created together are not all scheduled in the same instant.
_PATIENCE_SECONDS = 3


def is_half_placed(facts: Facts, run: Run | None) -> bool:
    if run is None or not run.attempt_is_open or run.phase != "Pending":
        return False
    executors = [pod for pod in facts.executors(run.driver_uid) if pod.live]
    return any(pod.scheduled for pod in executors) and any(
        not pod.scheduled and pod.unschedulable and facts.seconds_since(pod.created_at) >= _PATIENCE_SECONDS
        for pod in executors
    )


def _seniority(job: Job) -> tuple[datetime, str] | None:
    return (job.status.run.created_at, job.uid) if job.status.run else None


def _wants_gpus(job: Job) -> bool:
    return isinstance(job.spec, JobSpec) and job.spec.executor_gpus > 0


def older_rival(job: Job, half_placed: list[Job]) -> str | None:
    """Jobs with GPUs are taken to compete with one another, and so are jobs without."""
    if own := _seniority(job):
        for other in half_placed:
            if _wants_gpus(other) == _wants_gpus(job) and (_seniority(other) or own) < own:
                return f"{other.namespace}/{other.name}"
    return None
