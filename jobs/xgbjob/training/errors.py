"""Tells what XGBoost and CuPy raise as faults. Only the user's own mistakes may count as final."""

import re

from xgboost.core import XGBoostError

from xgbjob.distributed.collective import cause_of
from xgbjob_api.faults import Fault, Reason, invalid_spec


def as_fault(error: Exception) -> Fault | None:
    if isinstance(error, Fault):
        return error
    text = str(error).partition("Stack trace")[0]
    if re.search(r"cudaErrorMemoryAllocation|Memory allocation error|Out of memory allocating", text):
        return Fault(Reason.GPU_OUT_OF_MEMORY, "the GPU ran out of memory; raise executors.instances")
    cause = cause_of(error)
    # First, since a CUDA error names the source file that met it, which may be an objective's or the collective's.
    if re.search(r"cudaError[A-Z]|CUDA_ERROR_|CUDA error", text) and "NCCL" not in text:
        return Fault(Reason.ERROR, f"CUDA failed: {cause}")
    if not isinstance(error, XGBoostError):
        return None
    if "Failed to load NCCL" in text:
        return Fault(Reason.GPU_UNAVAILABLE, f"several GPUs need NCCL; use the gpu image, or one executor: {cause}")
    if re.search(r"/collective/|NCCL|[Ss]ocket", text):
        return Fault(Reason.EXECUTOR_LOST, f"a worker lost contact with the others: {cause}")
    if re.search(r"(?i)/(objective|metric)/|param|label|weight|constraint|base_score|not (yet )?support", text):
        return invalid_spec(f"XGBoost refused the parameters or the label: {cause}")
    return Fault(Reason.ERROR, f"XGBoost failed: {cause}")
