"""The whole life of a job, as one pure function of what is known about it."""

from dataclasses import dataclass, replace
from datetime import datetime

from xgbjob_api.result import Summary
from xgbjob_api.runs import training_hash
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, JobStatus, Phase, Run, Trigger
from xgbjob_operator.lifecycle import admission, cleanup, history, requeue, schedule
from xgbjob_operator.lifecycle.actions import Action, DeleteNetworkPolicy, DryRunExecutor
from xgbjob_operator.lifecycle.attempt import outcome, running, starting
from xgbjob_operator.lifecycle.attempt.observation import observe
from xgbjob_operator.lifecycle.conditions import conditions, still_served
from xgbjob_operator.lifecycle.facts import Facts
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause
from xgbjob_operator.lifecycle.transitions import (
    abort_attempt,
    finish,
    gate_hash,
    new_run,
    open_attempt,
    restart_attempt,
    with_fields,
    with_phase,
)


@dataclass(frozen=True)
class Decision:
    status: JobStatus
    """To be stored before any of the actions is taken."""
    actions: tuple[Action, ...] = ()
    requeue_at: datetime | None = None
    needs_live_facts: bool = False
    """Whether a stale cache could have made this decision harmful. If so, decide again on what the server says."""
    trained: Summary | None = None
    """The result, accepted or not, of a run that has just trained. A status may never show it."""


def decide(facts: Facts) -> Decision:
    job, spec, status, trained = facts.job, facts.job.spec, facts.job.status, None
    if job.deleting:
        return Decision(status)

    # What has happened comes before what is wanted, so that no edit or deadline can lose a result.
    if status.run and status.run.attempt_is_open:
        run = outcome.collect(facts, observe(facts, status.run))
        if not run.attempt_is_open and (driver := facts.driver(run)):
            status, trained = history.with_outcome(status, run, driver), outcome.trained_by(run, driver)
        status = history.with_run(status, run)

    if isinstance(spec, Cause):
        status = _supersede(status, "The spec was edited, and is now invalid.", facts.now)
        return replace(_conclude(facts, status, "Failed", spec), trained=trained)

    run = status.run or new_run(job, spec, None, "Created", facts.now)
    if trigger := _trigger(facts, spec, run):
        status = _supersede(status, "The spec was edited.", facts.now)
        run = new_run(job, spec, run, trigger, facts.now)
    if not run.finished_at:
        status = status if run.pin else history.without_refused_result(status)
        run = _advance(facts, spec, with_fields(run, generation=job.generation))
    status = history.with_run(status, run)
    return replace(_conclude(facts, status, run.phase, run, served=still_served(status)), trained=trained)


def _trigger(facts: Facts, spec: JobSpec, run: Run) -> Trigger | None:
    """What calls for a run after this one, if anything does."""
    if running.is_committing(facts, run):
        return None
    edited_since_failure = run.phase == "Failed" and run.generation != facts.job.generation
    if edited_since_failure or (run.training_hash, run.pin) != (training_hash(spec), spec.output.pin):
        return "SpecChanged"
    if run.reason == OperatorReason.SUPERSEDED:
        return run.trigger
    return "Scheduled" if schedule.is_due(facts) else None


def _supersede(status: JobStatus, message: str, now: datetime) -> JobStatus:
    if status.run is None or status.run.finished_at:
        return status
    return history.with_run(status, finish(status.run, "Failed", cause(OperatorReason.SUPERSEDED, message), now))


def _advance(facts: Facts, spec: JobSpec, run: Run) -> Run:
    """Takes an unfinished run one step on."""
    now = facts.now
    if running.is_committing(facts, run):
        return running.advance(facts, spec, run)
    if spec.suspend:
        why = cause(OperatorReason.SUSPENDED, "The run holds no pods until suspend is unset.")
        return with_fields(abort_attempt(run, "Suspended", why, now), active_since=None)
    if run.phase == "Suspended":
        run = with_phase(run, "Pending", cause(OperatorReason.STARTING, "Resuming."))
    run = with_fields(run, active_since=run.active_since or now)
    if (limit := spec.active_deadline_seconds) and facts.seconds_since(run.active_since) >= limit:
        why = cause(OperatorReason.DEADLINE_EXCEEDED, f"The run took longer than activeDeadlineSeconds ({limit}).")
        return finish(run, "Failed", why, now)
    if not run.attempt_is_open:
        return open_attempt(run, spec, now) if starting.may_start(facts, run) else run
    if (driver := facts.driver(run)) and not driver.active:
        return run
    if run.gate_hash != gate_hash(spec):
        return restart_attempt(run, "Starting again with the edited accept.", now)
    if run.has_begun_training:
        return running.advance(facts, spec, run)
    return starting.advance(facts, spec, run)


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
            "gpu_use": history.gpu_use(facts, run),
        }
    )
    unneeded = cleanup.unneeded_pods(facts, run)
    actions = [action for pod in unneeded if (action := cleanup.clean_up(facts, run, pod))] + admission.due(facts, run)
    # Pods that a finished run still has to lose may mean that the operator died before it came to the policy.
    if run and run.finished_at and (actions or (before.run and not before.run.finished_at)):
        actions.append(DeleteNetworkPolicy())

    # A job's first status needs no such care: the optimistic lock proves that nothing came before it.
    acts = any(not isinstance(action, DryRunExecutor) for action in actions)
    needs_live_facts = before.run is not None and (acts or _attempt_of(before.run) != _attempt_of(run))
    return Decision(status, tuple(actions), requeue.requeue_at(facts, run, unneeded), needs_live_facts)


def _attempt_of(run: Run | None) -> tuple[str, int, bool] | None:
    return (run.id, run.attempt, run.attempt_is_open) if run else None
