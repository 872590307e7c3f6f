"""The status of an XGBoostTrainingJob."""

from typing import Literal

from xgbjob_api.base import Record
from xgbjob_api.result import Summary

Phase = Literal["Pending", "Running", "Succeeded", "Failed"]


class JobStatus(Record):
    observed_generation: int = -1
    """The generation of the spec that this status describes."""
    phase: Phase | None = None
    """Where the latest run stands."""
    result: Summary | None = None
    """The newest accepted run."""
