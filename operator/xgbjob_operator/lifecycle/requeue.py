"""When a job must be reconciled again, though no event may come."""

from datetime import datetime, timedelta

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle import cleanup, schedule
from xgbjob_operator.lifecycle.facts import Facts, Pod

# While anything is under way, deadlines and delays are checked this often. A reconcile that changes nothing is free.
_POLL_INTERVAL = timedelta(seconds=2)


def requeue_at(facts: Facts, run: Run | None, unneeded: list[Pod]) -> datetime | None:
    if any(pod.deletion_timestamp or not pod.ended for pod in unneeded):
        return facts.now + _POLL_INTERVAL
    moments = [*map(cleanup.expiry, unneeded), schedule.next_start(facts, run)]
    if run and run.phase in ("Pending", "Running"):
        moments += _deadlines_while_unscheduled(facts, run) or [facts.now + _POLL_INTERVAL]
    return min(filter(None, moments), default=None)


def _deadlines_while_unscheduled(facts: Facts, run: Run) -> list[datetime]:
    """Thousands of drivers may be waiting for a node. Until one's pod changes, only its deadlines can matter."""
    spec, driver = facts.job.spec, facts.driver(run)
    if not (isinstance(spec, JobSpec) and run.attempt_is_open and driver and not driver.scheduled):
        return []
    if run.has_begun_training or not driver.active:
        return []
    limits = [(run.attempt_started_at, spec.start_deadline_seconds), (run.active_since, spec.active_deadline_seconds)]
    return [since + timedelta(seconds=limit) for since, limit in limits if since and limit]
