"""Keeps the time of a job's next scheduled run. It stays put until a run starts, so missed ticks collapse into one."""

from datetime import datetime

from xgbjob_api.retrain import next_tick
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, Run, Schedule
from xgbjob_operator.lifecycle.facts import Facts


def planned(facts: Facts, run: Run | None) -> Schedule | None:
    """The schedule for a status whose latest run is `run`."""
    spec, before = facts.job.spec, facts.job.status
    if isinstance(spec, Cause):
        return before.schedule
    cron, zone = spec.retrain.schedule, spec.retrain.time_zone
    if cron is None or spec.output.pin:
        return None
    same_run = run and before.run and run.id == before.run.id
    if same_run and before.schedule and (before.schedule.cron, before.schedule.time_zone) == (cron, zone):
        return before.schedule
    # From now, so that writing a schedule is never itself a missed tick.
    tick = next_tick(cron, zone, facts.now)
    return Schedule(cron=cron, time_zone=zone, next_run_at=tick) if tick else None


def next_start(facts: Facts, run: Run | None) -> datetime | None:
    """When the schedule may start the run after `run`; None while something holds it back."""
    spec = facts.job.spec
    if not (isinstance(spec, JobSpec) and not spec.suspend and run and run.finished_at):
        return None
    schedule = planned(facts, run)
    return schedule.next_run_at if schedule else None


def is_due(facts: Facts) -> bool:
    """Goes by the stored run, so that each outcome shows in the status before a tick that waited replaces it."""
    start = next_start(facts, facts.job.status.run)
    return start is not None and start <= facts.now
