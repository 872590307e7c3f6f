"""The steps that a run and its attempts can take. `decision` says when."""

from datetime import datetime, timedelta

from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.result import Summary
from xgbjob_api.runs import digest, next_sequence, training_hash
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, Phase, Run, Trigger
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause

MAX_DISRUPTIONS = 10
_MAX_KEPT_PODS = 3
_INITIAL_BACKOFF_SECONDS = 5
_MAX_BACKOFF_SECONDS = 300
_NOT_RETRIED = (
    Reason.INVALID_SPEC,
    Reason.INVALID_DATA,
    Reason.GPU_UNAVAILABLE,
    Reason.GPU_OUT_OF_MEMORY,
    Reason.DISK_FULL,
)
_MAY_FOLLOW_THE_COMMIT = (
    OperatorReason.DRIVER_OOM_KILLED,
    OperatorReason.EPHEMERAL_STORAGE_EXCEEDED,
    OperatorReason.NO_PROGRESS,
    Reason.STORAGE_ERROR,
)
_POD_SETTINGS = {"device", "executors", "driver", "env", "env_from", "service_account_name", "spark_conf"}


def with_fields(run: Run, **fields: object) -> Run:
    return run.model_copy(update=fields)


def with_phase(run: Run, phase: Phase, why: Cause) -> Run:
    return with_fields(run, phase=phase, reason=why.reason, message=why.message)


def pod_settings_hash(spec: JobSpec) -> str:
    return digest(spec.model_dump(mode="json", include=_POD_SETTINGS, exclude_unset=True))[:16]


def gate_hash(spec: JobSpec) -> str | None:
    return digest(spec.accept.as_written())[:16] if spec.accept else None


def new_run(job: Job, spec: JobSpec, previous: Run | None, trigger: Trigger, now: datetime) -> Run:
    sequence = next_sequence(now, after=job.identity(previous).order[0] if previous else 0)
    run = Run(
        id="",
        number=previous.number + 1 if previous else 1,
        # A lost or restored status repeats numbers, and an id that came again would find the old run's result.
        uid=digest([job.uid, job.version, sequence])[:32],
        sequence=sequence,
        trigger=trigger,
        training_hash=training_hash(spec),
        pin=spec.output.pin,
        generation=job.generation,
        created_at=now,
        phase="Pending",
        reason=OperatorReason.STARTING.value,
        message="Waiting for the previous run's driver to stop.",
    )
    return with_fields(run, id=job.identity(run).id)


def open_attempt(run: Run, spec: JobSpec, now: datetime) -> Run:
    return with_fields(
        with_phase(run, "Pending", cause(OperatorReason.STARTING, "Waiting for the driver to start.")),
        attempt=run.attempt + 1,
        attempt_started_at=now,
        attempt_ended_at=None,
        pod_settings_hash=pod_settings_hash(spec),
        driver_pod=f"{run.id}-driver-{run.attempt + 1}",
        gate_hash=gate_hash(spec),
        driver_uid=None,
        replaced_executors=[],
        executor_loss=None,
        executor_deleted_at=None,
        progress=None,
        progress_at=None,
        retry_at=None,
    )


def _end_attempt(run: Run, now: datetime, *, keep_pod: bool) -> Run:
    if not run.attempt_is_open:
        return run
    kept = [*run.kept_pods, run.driver_pod] if keep_pod and run.driver_uid else run.kept_pods
    return with_fields(run, attempt_ended_at=now, kept_pods=kept[-_MAX_KEPT_PODS:])


def abort_attempt(run: Run, phase: Phase, why: Cause, now: datetime) -> Run:
    """Ends the attempt through no fault of its own, so that it costs no retry."""
    return with_phase(_end_attempt(run, now, keep_pod=False), phase, why)


def restart_attempt(run: Run, message: str, now: datetime) -> Run:
    return abort_attempt(run, "Pending", cause(OperatorReason.STARTING, message), now)


def finish(run: Run, phase: Phase, why: Cause, now: datetime) -> Run:
    return with_fields(with_phase(_end_attempt(run, now, keep_pod=True), phase, why), finished_at=now, retry_at=None)


def finish_with_result(run: Run, termination_message: TerminationMessage, result: Summary, now: datetime) -> Run:
    if termination_message.refused:
        why = cause(OperatorReason.NOT_ACCEPTED, f"The model does not pass spec.accept: {result.verdict}")
        return with_fields(finish(run, "Failed", why, now), metrics=result.metrics, report_uri=result.report_uri)
    if run.pin:
        why = cause(OperatorReason.PINNED, f"Serving run {result.run_id}, as output.pin asks.")
    elif termination_message.unchanged:
        why = cause(OperatorReason.UNCHANGED, f"The spec and the input files are those of run {result.run_id}.")
    else:
        why = cause(OperatorReason.TRAINED, f"Published {result.model_uri}")
    return finish(run, "Succeeded", why, now)


def finish_outranked(run: Run, newer_sequence: int, now: datetime) -> Run:
    """Ends a run that only looks stale, for a clock or a restored status. The next one is ordered after that newer."""
    why = cause(OperatorReason.SUPERSEDED, "output.uri has seen a run that ranks above this one.")
    return with_fields(finish(run, "Failed", why, now), sequence=max(newer_sequence, run.sequence or 0))


def fail_attempt(run: Run, why: Cause, backoff_limit: int, now: datetime) -> Run:
    # A driver lost while it published may have committed its model, and only another driver can find that out.
    maybe_committed = why.reason == OperatorReason.DRIVER_LOST and run.is_publishing
    if why.reason == OperatorReason.PREEMPTED or maybe_committed:
        run = with_fields(run, disruptions=run.disruptions + 1, last_failure=why)
        count, limit, limit_name = run.disruptions, MAX_DISRUPTIONS, "the limit on disruptions"
    else:
        run = with_fields(run, failures=run.failures + 1, last_failure=why)
        count, limit, limit_name = run.failures, backoff_limit, "backoffLimit"
    if why.reason in _NOT_RETRIED:
        return finish(run, "Failed", why, now)
    # After other faults in publishing, one more driver checks whether the model was committed all the same.
    if count > limit + (run.is_publishing and why.reason in _MAY_FOLLOW_THE_COMMIT):
        return finish(run, "Failed", with_note(why, f"No retry is left: {limit_name} is {limit}."), now)
    delay = min(_INITIAL_BACKOFF_SECONDS * 2 ** (count - 1), _MAX_BACKOFF_SECONDS)
    run = with_phase(_end_attempt(run, now, keep_pod=True), "Pending", with_note(why, f"Retrying after {delay} s."))
    return with_fields(run, retry_at=now + timedelta(seconds=delay))


def with_note(why: Cause, note: str) -> Cause:
    return Cause(reason=why.reason, message=f"{why.message.rstrip('.')}. {note}" if why.message else note)
