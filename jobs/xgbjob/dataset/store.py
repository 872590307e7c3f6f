"""The batch store: a worker's rows, in batches that can be read any number of times.

Features are in memory or on disk, as the spool decides. The few values that each row has beside them stay in memory.
What is stored never changes: categories are recoded on the way out.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.spool import Features, Spool

BATCH_VALUES = 2**24


@dataclass
class _Stored:
    rest: Batch
    """All but the features."""
    features: Features


class BatchStore:
    def __init__(self, empty: Batch, spool: Spool, threads: int) -> None:
        """`empty` has no rows, in arrays of the right shapes and types."""
        self.empty = empty
        self.batch_height = max(1000, BATCH_VALUES // empty.features.shape[1])
        self._spool, self._threads = spool, threads
        self._stored: list[_Stored] = []
        self._pending: list[Batch] = []
        self._room = self.batch_height
        self._feature_codes: Mapping[int, Array] = {}
        self._label_codes: Array | None = None

    def empty_like(self) -> "BatchStore":
        return BatchStore(self.empty, self._spool, self._threads)

    def append(self, batch: Batch) -> None:
        """Regroups rows into batches of one height, so that how a file was cut into blocks cannot change the model."""
        while len(batch) >= self._room:
            head, batch = batch[: self._room], batch[self._room :]
            self._pending.append(head)
            self.flush()
        if len(batch):
            self._pending.append(batch)
            self._room -= len(batch)

    def append_whole(self, batch: Batch) -> None:
        """Stores the rows as a batch of their own."""
        self.flush()
        self._pending = [batch] if len(batch) else []
        self.flush()

    def flush(self) -> None:
        """Stores the rows that have not filled a batch. Until then they cannot be read."""
        pieces, self._pending, self._room = self._pending, [], self.batch_height
        if pieces:
            rest = concatenate([piece.without_features() for piece in pieces])
            self._stored.append(_Stored(rest, self._spool.put([piece.features for piece in pieces])))

    def recode(self, features: Mapping[int, Array], label: Array | None) -> None:
        """From now on, each code in the columns at these positions is read as its entry in that column's table."""
        self._feature_codes, self._label_codes = features, label

    def clear(self) -> None:
        self._stored = []

    @property
    def heights(self) -> list[int]:
        """Of the batches, none of which is empty."""
        return [len(stored.rest) for stored in self._stored]

    def __len__(self) -> int:
        return sum(self.heights)

    def __iter__(self) -> Iterator[Batch]:
        return map(self._whole, self._stored)

    def drain(self, *, merged: bool = False) -> Iterator[Batch]:
        """Reads each batch for the last time, and frees its room. `merged` joins short ones, up to the usual height."""
        while self._stored:
            count = max(1, bisect_right(list(accumulate(self.heights)), self.batch_height)) if merged else 1
            parts = (self._whole(self._stored.pop(0)) for _ in range(count))
            yield concatenate(list(parts)) if count > 1 else next(parts)

    def without_features(self) -> list[Batch]:
        """The batches, with no reading. There is at least one, though it may be empty."""
        return [self._relabelled(stored.rest) for stored in self._stored] or [self.empty.without_features()]

    def read(self, index: int, start: int, stop: int) -> Batch:
        """Some rows of one batch."""
        return self._rows(self._stored[index], start, stop)

    def _whole(self, stored: _Stored) -> Batch:
        return self._rows(stored, 0, len(stored.rest))

    def _rows(self, stored: _Stored, start: int, stop: int) -> Batch:
        batch = replace(self._relabelled(stored.rest[start:stop]), features=stored.features.read(start, stop))
        if not self._feature_codes:
            return batch
        features = np.empty_like(batch.features)

        def recode(at: slice) -> None:
            features[at] = batch.features[at]
            for position, table in self._feature_codes.items():
                features[at, position] = _recoded(features[at, position], table)

        batch.map_slices(recode, self._threads)
        return replace(batch, features=features)

    def _relabelled(self, batch: Batch) -> Batch:
        return batch if self._label_codes is None else replace(batch, label=_recoded(batch.label, self._label_codes))


def _recoded(codes: Array, table: Array) -> Array:
    """A missing value stays missing."""
    return np.concatenate([table, [np.nan]], dtype=codes.dtype).take(np.fmin(codes, len(table)).astype(np.intp))
