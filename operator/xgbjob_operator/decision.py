"""The whole life of a job, as one pure function of what is known about it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from xgbjob_api.faults import Reason
from xgbjob_api.result import Summary
from xgbjob_api.runs import training_hash
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, JobStatus, Phase, Run, Trigger
from xgbjob_operator import cleanup, diagnosis, ledger, schedule
from xgbjob_operator.actions import Action, CreateDriver, RemoveNetworkPolicy, TryExecutor
from xgbjob_operator.conditions import conditions, still_served
from xgbjob_operator.contention import keeps_yielding, should_yield
from xgbjob_operator.diagnosis import Why, cause
from xgbjob_operator.facts import Admission, Facts, Pod
from xgbjob_operator.observation import observe
from xgbjob_operator.transitions import (
    changed,
    fail_attempt,
    finish,
    finish_with_result,
    gate_hash,
    new_run,
    noted,
    open_attempt,
    pod_settings_hash,
    set_aside,
    standing,
)

# While anything is under way, deadlines and delays are looked at this often. A look that changes nothing is free.
_TICK = timedelta(seconds=2)
_ASK_AGAIN_SECONDS = 10
_POST_MORTEM_SECONDS = 20
_DRIVER_NOTICE_SECONDS = 10
_MOST_EXECUTOR_CRASHES = 3
_PUBLISHING_GRACE_SECONDS = 120


@dataclass(frozen=True)
class Decision:
    status: JobStatus
    """To be stored before any of the actions is taken."""
    actions: tuple[Action, ...] = ()
    wake_at: datetime | None = None
    needs_live_facts: bool = False
    """Whether a stale cache could have made this decision harmful. If so, decide again on what the server says."""


def decide(facts: Facts) -> Decision:
    job, spec, status = facts.job, facts.job.spec, facts.job.status
    if job.deleting:
        return Decision(status)

    # What has happened comes before what is wanted, so that no edit or deadline can lose a result.
    if status.run and status.run.attempt_is_open:
        run, result = _collect(facts, observe(facts, status.run))
        if result and (driver := facts.driver(run.driver_pod, run.driver_uid)):
            status = ledger.with_result(status, run, result, driver)
        status = ledger.with_run(status, run)

    if isinstance(spec, Cause):
        status = _supersede(status, "The spec was edited, and is now invalid.", facts.now)
        return _conclude(facts, status, "Failed", spec)

    run = status.run or new_run(job, spec, None, "Created", facts.now)
    if trigger := _trigger(facts, spec, run):
        status = _supersede(status, "The spec was edited.", facts.now)
        run = new_run(job, spec, run, trigger, facts.now)
    if not run.finished_at:
        run = _advance(facts, spec, changed(run, generation=job.generation))
    status = ledger.with_run(status, run)
    return _conclude(facts, status, run.phase, run, served=still_served(status))


def _trigger(facts: Facts, spec: JobSpec, run: Run) -> Trigger | None:
    """What calls for a run after this one, if anything does."""
    if _is_committing(facts, run):
        return None
    edited_since_failure = run.phase == "Failed" and run.generation != facts.job.generation
    if edited_since_failure or (run.training_hash, run.pin) != (training_hash(spec), spec.output.pin):
        return "SpecChanged"
    return "Scheduled" if schedule.is_due(facts) else None


def _supersede(status: JobStatus, told: str, now: datetime) -> JobStatus:
    if status.run is None or status.run.finished_at:
        return status
    return ledger.with_run(status, finish(status.run, "Failed", cause(Why.SUPERSEDED, told), now))


def _advance(facts: Facts, spec: JobSpec, run: Run) -> Run:
    """Takes an unfinished run one step on."""
    now = facts.now
    if _is_committing(facts, run):
        return _watch_training(facts, spec, run)
    if spec.suspend:
        why = cause(Why.SUSPENDED, "The run holds no pods until suspend is unset.")
        return changed(set_aside(run, "Suspended", why, now), active_since=None)
    if run.phase == "Suspended":
        run = standing(run, "Pending", cause(Why.STARTING, "Resuming."))
    run = changed(run, active_since=run.active_since or now)
    if (limit := spec.active_deadline_seconds) and facts.seconds_since(run.active_since) >= limit:
        why = cause(Why.DEADLINE_EXCEEDED, f"The run took longer than activeDeadlineSeconds ({limit}).")
        return finish(run, "Failed", why, now)
    if not run.attempt_is_open:
        return open_attempt(run, spec, now) if _may_start(facts, run) else run
    if _is_over(facts.driver(run.driver_pod, run.driver_uid)):
        return run
    if run.gate_hash != gate_hash(spec):
        return set_aside(run, "Pending", cause(Why.STARTING, "Starting again with the edited accept."), now)
    if run.has_begun_training:
        return _watch_training(facts, spec, run)
    return _watch_start(facts, spec, run)


def _is_committing(facts: Facts, run: Run) -> bool:
    """A driver that is stopped now may leave a model in the store that the status never hears of."""
    driver = facts.driver(run.driver_pod, run.driver_uid)
    at_work = run.attempt_is_open and driver is not None and not _is_over(driver)
    return at_work and run.is_publishing and facts.seconds_since(run.progress_at) < _PUBLISHING_GRACE_SECONDS


def _is_over(driver: Pod | None) -> bool:
    return driver is not None and (not driver.live or driver.deleted)


def _collect(facts: Facts, run: Run) -> tuple[Run, Summary | None]:
    """Records the outcome of an attempt whose driver is no longer at work."""
    driver = facts.driver(run.driver_pod, run.driver_uid)
    vanished = driver is None and run.driver_uid is not None
    if not vanished and not _is_over(driver):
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


def _may_start(facts: Facts, run: Run) -> bool:
    return not (
        any(driver.live and not cleanup.is_given_up(facts, driver) for driver in facts.drivers)
        or (run.retry_at and facts.now < run.retry_at)
        or keeps_yielding(facts, run)
    )


def _watch_start(facts: Facts, spec: JobSpec, run: Run) -> Run:
    now, executors = facts.now, facts.executors(run.driver_uid)
    if run.pod_settings_hash != pod_settings_hash(spec):
        return set_aside(run, "Pending", cause(Why.STARTING, "Starting again with the edited pod settings."), now)
    if should_yield(facts, run):
        rival = facts.rival if str(facts.rival).startswith(f"{facts.job.namespace}/") else "another namespace"
        told = f"Gave its executors back, since an older run of {rival} also waits for some of its own."
        return changed(set_aside(run, "Pending", cause(Why.YIELDED, told), now), yields=run.yields + 1)
    if len(crashed := [pod for pod in executors if pod.exit or pod.ended]) >= _MOST_EXECUTOR_CRASHES:
        told = "Executors keep exiting as they start. Check image, sparkConf and executors.podTemplate."
        why = diagnosis.executor_loss(crashed) or cause(Reason.EXECUTOR_LOST, told)
        return fail_attempt(run, why, spec.backoff_limit, now)

    admission = _admission(facts, run)
    refusal = admission.refusal if admission else None
    if refusal and refusal.reason == Reason.INVALID_SPEC:
        return fail_attempt(run, refusal, spec.backoff_limit, now)
    obstacle = (refusal if _pod_to_ask_for(facts, spec, run) else None) or diagnosis.obstacle(facts, run)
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


def _watch_training(facts: Facts, spec: JobSpec, run: Run) -> Run:
    # An executor that vanishes closes no connection, and Spark takes a minute or two to miss it.
    doomed = facts.seconds_since(run.executor_deleted_at) >= _DRIVER_NOTICE_SECONDS and not run.is_publishing
    if doomed and run.executor_loss:
        return fail_attempt(run, run.executor_loss, spec.backoff_limit, facts.now)
    if facts.seconds_since(run.progress_at) >= spec.progress_deadline_seconds:
        told = f"The run reported no progress within progressDeadlineSeconds ({spec.progress_deadline_seconds})."
        why = run.executor_loss or diagnosis.lost_node(facts, run) or cause(Why.NO_PROGRESS, told)
        return fail_attempt(run, why, spec.backoff_limit, facts.now)
    return standing(run, "Running", cause(Why.TRAINING, f"Attempt {run.attempt} has all its executors."))


def _admission(facts: Facts, run: Run) -> Admission | None:
    """The last answer about the pods that the attempt now waits for: first its driver, then its executors."""
    last = facts.admission
    return last if last and (last.driver_pod, last.of_driver) == (run.driver_pod, run.driver_uid is None) else None


def _pod_to_ask_for(facts: Facts, spec: JobSpec, run: Run) -> Action | None:
    """The request for a pod that a starting attempt should have by now, and lacks."""
    if run.driver_uid is None:
        return CreateDriver(spec, run)
    short = sum(pod.live for pod in facts.executors(run.driver_uid)) < spec.executors.instances
    return TryExecutor(spec, run) if run.progress and short else None


def _requests(facts: Facts, run: Run | None) -> list[Action]:
    spec = facts.job.spec
    if not (run and run.attempt_is_open and run.phase == "Pending" and isinstance(spec, JobSpec)):
        return []
    admission = _admission(facts, run)
    if admission and facts.seconds_since(admission.at) < _ASK_AGAIN_SECONDS:
        return []
    return [request] if (request := _pod_to_ask_for(facts, spec, run)) else []


def _conclude(facts: Facts, status: JobStatus, phase: Phase, why: Cause, served: Cause | None = None) -> Decision:
    """Completes the status, and adds the actions that make the cluster agree with it."""
    before, generation, run = facts.job.status, facts.job.generation, status.run
    status = status.model_copy(
        update={
            "observed_generation": generation,
            "phase": phase,
            "reason": why.reason,
            "message": why.message,
            "conditions": conditions(before, phase, why, served, generation, facts.now),
            "schedule": schedule.planned(facts, run),
            "gpu_use": ledger.gpu_use(facts, run),
        }
    )
    spare = cleanup.spare_pods(facts, run)
    actions = [action for pod in spare if (action := cleanup.clean_up(facts, run, pod))] + _requests(facts, run)
    if run and run.finished_at and before.run and not before.run.finished_at:
        actions.append(RemoveNetworkPolicy())

    # A job's first status needs no such care: the optimistic lock proves that nothing came before it.
    acts = any(not isinstance(action, TryExecutor) for action in actions)
    needs_live_facts = before.run is not None and (acts or _attempt_of(before.run) != _attempt_of(run))
    return Decision(status, tuple(actions), _wake_at(facts, run, spare), needs_live_facts)


def _wake_at(facts: Facts, run: Run | None, spare: list[Pod]) -> datetime | None:
    if any(pod.delete_by or not pod.ended for pod in spare):
        return facts.now + _TICK
    moments = [*map(cleanup.expiry, spare), schedule.next_start(facts, run)]
    if run and run.phase in ("Pending", "Running"):
        moments += _deadlines_in_line(facts, run) or [facts.now + _TICK]
    return min(filter(None, moments), default=None)


def _deadlines_in_line(facts: Facts, run: Run) -> list[datetime]:
    """Thousands of drivers may be waiting for a node. Until one's pod changes, only its deadlines can matter."""
    spec, driver = facts.job.spec, facts.driver(run.driver_pod, run.driver_uid)
    if not (isinstance(spec, JobSpec) and run.attempt_is_open and driver and not driver.scheduled):
        return []
    if run.has_begun_training or _is_over(driver):
        return []
    limits = [(run.attempt_started_at, spec.start_deadline_seconds), (run.active_since, spec.active_deadline_seconds)]
    return [since + timedelta(seconds=limit) for since, limit in limits if since and limit]


def _attempt_of(run: Run | None) -> tuple[str, int, bool] | None:
    return (run.id, run.attempt, run.attempt_is_open) if run else None
