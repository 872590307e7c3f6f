"""When a job must be looked at again, though no event may come."""

from datetime import datetime, timedelta

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator import cleanup, schedule
from xgbjob_operator.facts import Facts, Pod

# While anything is under way, deadlines and delays are looked at this often. A look that changes nothing is free.
_TICK = timedelta(seconds=2)


def next_look(facts: Facts, run: Run | None, spare: list[Pod]) -> datetime | None:
    if any(pod.delete_by or not pod.ended for pod in spare):
        return facts.now + _TICK
    moments = [*map(cleanup.expiry, spare), schedule.next_start(facts, run)]
    if run and run.phase in ("Pending", "Running"):
        moments += _deadlines_in_line(facts, run) or [facts.now + _TICK]
    return min(filter(None, moments), default=None)


def _deadlines_in_line(facts: Facts, run: Run) -> list[datetime]:
    """Thousands of drivers may be waiting for a node. Until one's pod changes, only its deadlines can matter."""
    spec, driver = facts.job.spec, facts.driver(run)
    if not (isinstance(spec, JobSpec) and run.attempt_is_open and driver and not driver.scheduled):
        return []
    if run.has_begun_training or not driver.at_work:
        return []
    limits = [(run.attempt_started_at, spec.start_deadline_seconds), (run.active_since, spec.active_deadline_seconds)]
    return [since + timedelta(seconds=limit) for since, limit in limits if since and limit]
