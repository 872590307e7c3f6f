"""Follows an attempt that has all its executors, while it trains and publishes."""

from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Facts
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause
from xgbjob_operator.lifecycle.transitions import fail_attempt, with_phase

_DRIVER_NOTICE_SECONDS = 10
_PUBLISHING_GRACE_SECONDS = 120


def advance(facts: Facts, spec: JobSpec, run: Run) -> Run:
    # An executor that vanishes closes no connection, and Spark takes a minute or two to miss it.
    executor_is_gone = facts.seconds_since(run.executor_deleted_at) >= _DRIVER_NOTICE_SECONDS and not run.is_publishing
    if executor_is_gone and run.executor_loss:
        return fail_attempt(run, run.executor_loss, spec.backoff_limit, facts.now)
    if facts.seconds_since(run.progress_at) >= spec.progress_deadline_seconds:
        message = f"The run reported no progress within progressDeadlineSeconds ({spec.progress_deadline_seconds})."
        why = run.executor_loss or diagnosis.lost_node(facts, run) or cause(OperatorReason.NO_PROGRESS, message)
        return fail_attempt(run, why, spec.backoff_limit, facts.now)
    return with_phase(run, "Running", cause(OperatorReason.TRAINING, f"Attempt {run.attempt} has all its executors."))


def is_committing(facts: Facts, run: Run) -> bool:
    """A driver that is stopped now may leave a model in the store that the status never hears of."""
    driver = facts.driver(run)
    active = run.attempt_is_open and driver is not None and driver.active
    return active and run.is_publishing and facts.seconds_since(run.progress_at) < _PUBLISHING_GRACE_SECONDS
