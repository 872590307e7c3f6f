"""States a job's phase as the conditions that kubectl wait, Flux and Helm read."""

from datetime import datetime

from xgbjob_api.status import Cause, Condition, ConditionType, JobStatus, Phase
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause

_TRUE_IN: dict[Phase, tuple[ConditionType, ...]] = {
    "Pending": ("Reconciling",),
    "Running": ("Reconciling",),
    "Succeeded": ("Ready", "Complete"),
    "Failed": ("Stalled", "Failed"),
    "Suspended": ("Suspended",),
}


def still_served(status: JobStatus) -> Cause | None:
    """Why the job stays Ready through a scheduled run that is going or has failed: its spec has a model already."""
    run, result, success = status.run, status.result, status.last_success
    if not (run and result and success) or run.trigger != "Scheduled" or run.phase in ("Succeeded", "Suspended"):
        return None
    message = f"Serving run {result.run_id} until a scheduled run gives a newer model."
    return cause(OperatorReason.SERVING, message) if success.training_hash == run.training_hash else None


def conditions(
    before: JobStatus, phase: Phase, why: Cause, served: Cause | None, generation: int, now: datetime
) -> list[Condition]:
    """Ready is always there; the others only while they are true."""
    holds = {kind: (kind in _TRUE_IN[phase], why) for kind in ("Ready", *_TRUE_IN[phase])}
    if served:
        # Nightly retraining must not flap a deployment, which goes by Ready, Reconciling and Stalled.
        holds = {kind: hold for kind, hold in holds.items() if kind not in ("Reconciling", "Stalled")}
        holds["Ready"] = (True, served)
    since = {(old.type, old.status == "True"): old.last_transition_time for old in before.conditions}
    return [
        Condition.model_validate(
            {
                "type": kind,
                "status": str(true),
                "reason": because.reason,
                "message": because.message,
                "observed_generation": generation,
                "last_transition_time": since.get((kind, true), now),
            }
        )
        for kind, (true, because) in holds.items()
    ]
