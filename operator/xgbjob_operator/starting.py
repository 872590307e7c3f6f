"""Says when an attempt may start, and watches it until it has all its executors."""

from xgbjob_api.faults import Reason
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Run
from xgbjob_operator import cleanup, diagnosis, pod_requests
from xgbjob_operator.contention import keeps_yielding, should_yield
from xgbjob_operator.diagnosis import Why, cause
from xgbjob_operator.facts import Facts
from xgbjob_operator.transitions import changed, fail_attempt, finish, noted, pod_settings_hash, set_aside, standing

_MAX_EXECUTOR_CRASHES = 3


def may_start(facts: Facts, run: Run) -> bool:
    return not (
        any(driver.live and not cleanup.is_given_up(facts, driver) for driver in facts.drivers)
        or (run.retry_at and facts.now < run.retry_at)
        or keeps_yielding(facts, run)
    )


def watch(facts: Facts, spec: JobSpec, run: Run) -> Run:
    now, executors = facts.now, facts.executors(run.driver_uid)
    if run.pod_settings_hash != pod_settings_hash(spec):
        return set_aside(run, "Pending", cause(Why.STARTING, "Starting again with the edited pod settings."), now)
    if should_yield(facts, run):
        rival = facts.rival if str(facts.rival).startswith(f"{facts.job.namespace}/") else "another namespace"
        told = f"Gave its executors back, since an older run of {rival} also waits for some of its own."
        return changed(set_aside(run, "Pending", cause(Why.YIELDED, told), now), yields=run.yields + 1)
    if len(crashed := [pod for pod in executors if pod.exit or pod.ended]) >= _MAX_EXECUTOR_CRASHES:
        told = "Executors keep exiting as they start. Check image, sparkConf and executors.podTemplate."
        why = diagnosis.executor_loss(crashed) or cause(Reason.EXECUTOR_LOST, told)
        return fail_attempt(run, why, spec.backoff_limit, now)

    admission = pod_requests.last_answer(facts, run)
    refusal = admission.refusal if admission else None
    if refusal and refusal.reason == Reason.INVALID_SPEC:
        return fail_attempt(run, refusal, spec.backoff_limit, now)
    obstacle = (refusal if pod_requests.missing(facts, spec, run) else None) or diagnosis.obstacle(facts, run)
    driver = facts.driver(run)
    is_outdated = driver and driver.images_hash not in (None, facts.images_hash)
    if is_outdated and obstacle and obstacle.reason == Why.IMAGE_PULL_FAILED:
        return set_aside(run, "Pending", cause(Why.STARTING, "Starting again with the chart's new images."), now)
    awaited = "the driver to start"
    if run.progress:
        awaited = (
            f"executors: {sum(pod.live and pod.started for pod in executors)} of {spec.executors.instances} are up"
        )
    if facts.seconds_since(run.attempt_started_at) >= spec.start_deadline_seconds:
        if not (run.driver_uid or admission):
            return set_aside(run, "Pending", cause(Why.STARTING, "The operator was away, so starting again."), now)
        why = obstacle or cause(Why.DEADLINE_EXCEEDED, f"Still waiting for {awaited}.")
        note = f"Gave up after startDeadlineSeconds ({spec.start_deadline_seconds})."
        return finish(run, "Failed", noted(why, note), now)
    return standing(run, "Pending", obstacle or cause(Why.STARTING, f"Waiting for {awaited}."))
