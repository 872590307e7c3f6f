"""States a job's phase as the conditions that kubectl wait, Flux and Helm read."""

from datetime import datetime

from xgbjob_api.status import Cause, Condition, ConditionType, JobStatus, Phase

_TRUE_IN: dict[Phase, tuple[ConditionType, ...]] = {
    "Pending": ("Reconciling",),
    "Running": ("Reconciling",),
    "Succeeded": ("Ready", "Complete"),
    "Failed": ("Stalled", "Failed"),
    "Suspended": ("Suspended",),
}


def conditions(before: JobStatus, phase: Phase, why: Cause, generation: int, now: datetime) -> list[Condition]:
    """Ready is always there; the others only while they are true."""
    holds = {kind: kind in _TRUE_IN[phase] for kind in ("Ready", *_TRUE_IN[phase])}
    since = {(old.type, old.status == "True"): old.last_transition_time for old in before.conditions}
    return [
        Condition.model_validate(
            {
                "type": kind,
                "status": str(true),
                "reason": why.reason,
                "message": why.message,
                "observed_generation": generation,
                "last_transition_time": since.get((kind, true), now),
            }
        )
        for kind, true in holds.items()
    ]
