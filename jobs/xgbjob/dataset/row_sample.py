"""Keeps the least hashes of the training rows, by which a later run knows those rows again in any file."""

import numpy as np

from xgbjob.distributed import collective
from xgbjob.features.hashing import Hashes
from xgbjob.model.lineage import RowSample

_SIZE = 2**16
# Where rows repeat more than this, fresh rows too would often be found among the training rows.
_MIN_DISTINCT = 0.9


class LeastHashes:
    def __init__(self) -> None:
        self._limit = np.uint64(2**64 - 1)
        self._hashes: Hashes = np.empty(0, np.uint64)

    def add(self, hashes: Hashes) -> None:
        self._hashes = np.concatenate([self._hashes, hashes[hashes <= self._limit]])
        if len(self._hashes) >= 2 * _SIZE:
            self._trim()

    def of_all_workers(self, columns: list[str]) -> RowSample | None:
        self._hashes = np.concatenate(collective.all_gather(self._hashes))
        if len(self._hashes) >= _SIZE:
            self._trim()
        distinct, counts = np.unique(self._hashes, return_counts=True)
        if not len(distinct) or len(distinct) < _MIN_DISTINCT * len(self._hashes):
            return None
        return RowSample.of(columns, int(self._limit), distinct, float(counts[counts > 1].sum() / counts.sum()))

    def _trim(self) -> None:
        self._hashes = np.partition(self._hashes, _SIZE - 1)[:_SIZE]
        self._limit = self._hashes[-1]
