"""Decides what a worker keeps in memory, and what goes to its scratch disk. Neither changes the model."""

import math
import resource
import sys
from dataclasses import dataclass

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.scratch import Scratch
from xgbjob.dataset.spool import Spool
from xgbjob.dataset.store import BATCH_VALUES
from xgbjob.distributed import collective
from xgbjob.distributed.worker_context import WorkerContext
from xgbjob.training.devices import Device
from xgbjob_api.result import Signature
from xgbjob_api.spec import JobSpec

_FEATURES_BESIDE_MATRIX = 2**27
_FEATURES_SHARE = 0.4
_USABLE_SHARE = 0.9
# What XGBoost holds for a row, beside its bins: label, offsets and node; and for each output, gradient and prediction.
_ROW_BYTES = 32
_OUTPUT_BYTES = 20
_BATCHES_IN_FLIGHT = 3
_HISTOGRAM_BYTES_PER_BIN = 16 * 128
DEFAULT_BINS = 256
_SPARSE_DENSITY = 0.2
# Paging a matrix that takes less of the memory would save nothing.
_NEGLIGIBLE_SHARE = 0.05


@dataclass
class ExternalMemory:
    """Where XGBoost pages its matrices."""

    scratch: Scratch
    bytes_per_row: float
    peak_bytes: int = 0


def peak_memory() -> int:
    """The most that this process has held, in bytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def make_spool(context: WorkerContext, scratch: Scratch, device: Device) -> Spool:
    """Where the quantised matrix will need the same memory, all but a few float32 features go to disk."""
    limit = int(_FEATURES_SHARE * (context.memory_bytes - peak_memory()))
    prefers_disk = device.uses_host_memory and not context.scratch_is_memory
    return Spool(scratch, _FEATURES_BESIDE_MATRIX if prefers_disk else limit, limit)


def external_memory(
    spec: JobSpec,
    signature: Signature,
    rows: int,
    densities: Array,
    context: WorkerContext,
    scratch: Scratch,
    device: Device,
) -> ExternalMemory | None:
    """None if every worker's matrices fit. This one has `rows` of the training rows."""
    max_bin = max((spec.tuning.grid or {}).get("max_bin") or [spec.params.get("max_bin", DEFAULT_BINS)])
    bins = [len(feature.categories) if feature.categories else max_bin for feature in signature.features]
    quantised = _quantised_bytes(bins, densities, device)
    # Cross-validation holds the whole matrix and one more for each fold.
    copies = 1 if spec.tuning.strategy == "none" else spec.tuning.folds + 1
    outputs = len(signature.classes) if signature.classes and len(signature.classes) > 2 else 1
    needed = (
        copies * rows * (quantised + _ROW_BYTES + outputs * _OUTPUT_BYTES)
        + copies * _HISTOGRAM_BYTES_PER_BIN * sum(bins)
        + _BATCHES_IN_FLIGHT * 4 * min(BATCH_VALUES, rows * len(bins))
    )
    free = device.free_memory(context.memory_bytes - peak_memory())
    fits = needed < _USABLE_SHARE * free or copies * rows * quantised < _NEGLIGIBLE_SHARE * free
    if all(collective.all_gather(fits)):
        return None
    return ExternalMemory(scratch, quantised)


def _quantised_bytes(bins: list[int], densities: Array, device: Device) -> float:
    """Of a row."""
    if not device.uses_host_memory:
        return len(bins) * math.ceil(math.log2(max(bins) + 1)) / 8
    # A CPU holds the bins by row and by column. With any value missing, those by row take four bytes each.
    width = 1 if max(bins) <= 2**8 else 2 if max(bins) <= 2**16 else 4
    by_row = densities * (width if densities.min() == 1 else 4)
    # A sparse column has only the values that are there. With one such, every value has a row number too.
    is_sparse = densities < _SPARSE_DENSITY
    by_column = np.where(is_sparse, densities, 1) * (width + 1 / 8 + 8 * is_sparse.any())
    return 8 + float(by_row.sum() + by_column.sum())
