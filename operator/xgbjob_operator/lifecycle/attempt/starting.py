"""Says when an attempt may start, and follows it until it has all its executors."""

from xgbjob_api.faults import Reason
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle import admission, cleanup
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Facts
from xgbjob_operator.lifecycle.gang_scheduling import keeps_yielding, should_yield
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause
from xgbjob_operator.lifecycle.transitions import (
    abort_attempt,
    fail_attempt,
    finish,
    pod_settings_hash,
    restart_attempt,
    with_fields,
    with_note,
    with_phase,
)

_MAX_EXECUTOR_CRASHES = 3


def may_start(facts: Facts, run: Run) -> bool:
    return not (
        any(driver.live and not cleanup.is_stuck_terminating(facts, driver) for driver in facts.drivers)
        or (run.retry_at and facts.now < run.retry_at)
        or keeps_yielding(facts, run)
    )


def advance(facts: Facts, spec: JobSpec, run: Run) -> Run:
    now, executors = facts.now, facts.executors(run.driver_uid)
    if run.pod_settings_hash != pod_settings_hash(spec):
        return restart_attempt(run, "Starting again with the edited pod settings.", now)
    if should_yield(facts, run):
        older = facts.yield_to if str(facts.yield_to).startswith(f"{facts.job.namespace}/") else "another namespace"
        message = f"Gave its executors back, since an older run of {older} also waits for some of its own."
        run = abort_attempt(run, "Pending", cause(OperatorReason.YIELDED, message), now)
        return with_fields(run, yields=run.yields + 1)
    if len(crashed := [pod for pod in executors if pod.exit or pod.ended]) >= _MAX_EXECUTOR_CRASHES:
        message = "Executors keep exiting as they start. Check image, sparkConf and executors.podTemplate."
        why = diagnosis.executor_loss(crashed) or cause(Reason.EXECUTOR_LOST, message)
        return fail_attempt(run, why, spec.backoff_limit, now)

    response = admission.last_response(facts, run)
    refusal = response.refusal if response else None
    if refusal and refusal.reason == Reason.INVALID_SPEC:
        return fail_attempt(run, refusal, spec.backoff_limit, now)
    blocker = (refusal if admission.missing(facts, spec, run) else None) or diagnosis.blocker(facts, run)
    driver = facts.driver(run)
    is_outdated = driver and driver.images_hash not in (None, facts.images_hash)
    if is_outdated and blocker and blocker.reason == OperatorReason.IMAGE_PULL_FAILED:
        return restart_attempt(run, "Starting again with the chart's new images.", now)
    awaited = "the driver to start"
    if run.progress:
        awaited = (
            f"executors: {sum(pod.live and pod.started for pod in executors)} of {spec.executors.instances} are up"
        )
    if facts.seconds_since(run.attempt_started_at) >= spec.start_deadline_seconds:
        if not (run.driver_uid or response):
            return restart_attempt(run, "The operator was down, so starting again.", now)
        why = blocker or cause(OperatorReason.DEADLINE_EXCEEDED, f"Still waiting for {awaited}.")
        note = f"Gave up after startDeadlineSeconds ({spec.start_deadline_seconds})."
        return finish(run, "Failed", with_note(why, note), now)
    return with_phase(run, "Pending", blocker or cause(OperatorReason.STARTING, f"Waiting for {awaited}."))
