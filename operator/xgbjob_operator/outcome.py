"""Tells how an attempt ended, once its driver is no longer at work."""

from xgbjob_api.faults import Reason
from xgbjob_api.result import Summary
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator import diagnosis
from xgbjob_operator.facts import Facts
from xgbjob_operator.transitions import changed, fail_attempt, finish_with_result, noted, pod_settings_hash, set_aside

_POST_MORTEM_SECONDS = 20


def collect(facts: Facts, run: Run) -> tuple[Run, Summary | None]:
    """The run with its attempt's outcome, if there is one yet, and the result if it was accepted."""
    driver = facts.driver(run)
    is_yet_to_come = driver is None and run.driver_uid is None
    if is_yet_to_come or (driver and driver.at_work):
        return run, None
    ending = driver.exit if driver else None
    if ending and ending.report and (result := ending.report.result):
        return finish_with_result(run, ending.report, result, facts.now), None if ending.report.refused else result
    why = diagnosis.driver_failure(run, driver)
    # Where the kernel kills only the Python worker, the pod shows OOMKilled no sooner than its JVM has ended too.
    unexplained = why.reason in (Reason.EXECUTOR_LOST, Reason.ERROR) and not run.executor_loss
    lingering = any(pod.live and pod.started for pod in facts.executors(run.driver_uid))
    if ending and unexplained and lingering and facts.seconds_since(ending.at) < _POST_MORTEM_SECONDS:
        return run, None
    why = (diagnosis.lost_node(facts, run) if unexplained else None) or why
    if not isinstance(spec := facts.job.spec, JobSpec):
        return fail_attempt(run, why, 0, facts.now), None
    if run.pod_settings_hash != pod_settings_hash(spec):
        again = noted(why, "Starting again with the edited pod settings.")
        return changed(set_aside(run, "Pending", again, facts.now), last_failure=why), None
    return fail_attempt(run, why, spec.backoff_limit, facts.now), None
