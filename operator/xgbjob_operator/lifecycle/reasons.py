"""The reasons that the operator gives in a status, a condition or an Event."""

from enum import StrEnum

from xgbjob_api.faults import Reason
from xgbjob_api.protocol import MESSAGE_CHARACTERS
from xgbjob_api.status import Cause


class OperatorReason(StrEnum):
    """The reasons that only the operator can see. Those that a driver reports are `Reason`."""

    STARTING = "Starting"
    TRAINING = "Training"
    TRAINED = "Trained"
    UNCHANGED = "Unchanged"
    PINNED = "Pinned"
    SERVING = "Serving"
    TRAINING_WARNINGS = "TrainingWarnings"
    NOT_ACCEPTED = "NotAccepted"
    SUSPENDED = "Suspended"
    SUPERSEDED = "Superseded"
    YIELDED = "Yielded"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONFIG_UNAVAILABLE = "ConfigUnavailable"
    VOLUME_UNAVAILABLE = "VolumeUnavailable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    POD_SECURITY = "PodSecurity"
    POD_REFUSED = "PodRefused"
    DRIVER_LOST = "DriverLost"
    DRIVER_OOM_KILLED = "DriverOOMKilled"
    EXECUTOR_OOM_KILLED = "ExecutorOOMKilled"
    EPHEMERAL_STORAGE_EXCEEDED = "EphemeralStorageExceeded"
    PREEMPTED = "Preempted"
    NO_PROGRESS = "NoProgress"
    DEADLINE_EXCEEDED = "DeadlineExceeded"


def cause(reason: OperatorReason | Reason, message: str) -> Cause:
    return Cause(reason=reason.value, message=message[:MESSAGE_CHARACTERS])
