"""Tells how an attempt ended, once its driver is no longer active."""

from xgbjob_api.faults import Reason
from xgbjob_api.result import Summary
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Facts, Pod
from xgbjob_operator.lifecycle.reasons import OperatorReason
from xgbjob_operator.lifecycle.transitions import (
    abort_attempt,
    fail_attempt,
    finish_outranked,
    finish_with_result,
    pod_settings_hash,
    with_fields,
    with_note,
)

_EXECUTOR_EXIT_WAIT_SECONDS = 20


def collect(facts: Facts, run: Run) -> Run:
    """The run with its attempt's outcome, if there is one yet."""
    driver = facts.driver(run)
    is_yet_to_come = driver is None and run.driver_uid is None
    if is_yet_to_come or (driver and driver.active):
        return run
    message = driver.termination_message if driver else None
    if message and message.result:
        return finish_with_result(run, message, message.result, facts.now)
    if message and message.newer_sequence:
        return finish_outranked(run, message.newer_sequence, facts.now)
    why = diagnosis.driver_failure(run, driver)
    # Where the kernel kills only the Python worker, the pod shows OOMKilled no sooner than its JVM has ended too.
    unexplained = why.reason in (Reason.EXECUTOR_LOST, Reason.ERROR) and not run.executor_loss
    lingering = any(pod.live and pod.started for pod in facts.executors(run.driver_uid))
    just_exited = driver and driver.exit and facts.seconds_since(driver.exit.at) < _EXECUTOR_EXIT_WAIT_SECONDS
    if unexplained and lingering and just_exited:
        return run
    why = (diagnosis.lost_node(facts, run) if unexplained else None) or why
    if not isinstance(spec := facts.job.spec, JobSpec):
        return fail_attempt(run, why, 0, facts.now)
    if run.pod_settings_hash != pod_settings_hash(spec):
        again = with_note(why, "Starting again with the edited pod settings.")
        return with_fields(abort_attempt(run, "Pending", again, facts.now), last_failure=why)
    return fail_attempt(run, why, spec.backoff_limit, facts.now)


def trained_by(run: Run, driver: Pod) -> Summary | None:
    """The result that is the run's own, and not an earlier one that it pinned or found up to date."""
    has_trained = run.reason in (OperatorReason.TRAINED, OperatorReason.NOT_ACCEPTED)
    return driver.termination_message.result if has_trained and driver.termination_message else None
