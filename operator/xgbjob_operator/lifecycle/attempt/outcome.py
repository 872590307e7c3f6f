"""Tells how an attempt ended, once its driver is no longer active."""

from xgbjob_api.faults import Reason
from xgbjob_api.result import Summary
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Facts
from xgbjob_operator.lifecycle.transitions import (
    abort_attempt,
    fail_attempt,
    finish_with_result,
    pod_settings_hash,
    with_fields,
    with_note,
)

_EXECUTOR_EXIT_WAIT_SECONDS = 20


def collect(facts: Facts, run: Run) -> tuple[Run, Summary | None]:
    """The run with its attempt's outcome, if there is one yet, and the result if it was accepted."""
    driver = facts.driver(run)
    is_yet_to_come = driver is None and run.driver_uid is None
    if is_yet_to_come or (driver and driver.active):
        return run, None
    if driver and (message := driver.termination_message) and (result := message.result):
        return finish_with_result(run, message, result, facts.now), None if message.refused else result
    why = diagnosis.driver_failure(run, driver)
    # Where the kernel kills only the Python worker, the pod shows OOMKilled no sooner than its JVM has ended too.
    unexplained = why.reason in (Reason.EXECUTOR_LOST, Reason.ERROR) and not run.executor_loss
    lingering = any(pod.live and pod.started for pod in facts.executors(run.driver_uid))
    just_exited = driver and driver.exit and facts.seconds_since(driver.exit.at) < _EXECUTOR_EXIT_WAIT_SECONDS
    if unexplained and lingering and just_exited:
        return run, None
    why = (diagnosis.lost_node(facts, run) if unexplained else None) or why
    if not isinstance(spec := facts.job.spec, JobSpec):
        return fail_attempt(run, why, 0, facts.now), None
    if run.pod_settings_hash != pod_settings_hash(spec):
        again = with_note(why, "Starting again with the edited pod settings.")
        return with_fields(abort_attempt(run, "Pending", again, facts.now), last_failure=why), None
    return fail_attempt(run, why, spec.backoff_limit, facts.now), None
