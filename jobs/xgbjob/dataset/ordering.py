"""Stores similar rows together, which on a CPU makes boosting and scoring much faster.

XGBoost gathers each node's rows from all over memory, and branches on each of them. When neighbours tend to fall in
the same node, it reads whole cache lines and the branches are predicted. The order is a Z-order (Morton) curve over
the quantiles of the features that a small pilot model splits on most. It depends on nothing but the rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import xgboost

from xgbjob.arrays import Array, Matrix
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.store import BATCH_VALUES, BatchStore
from xgbjob.distributed import collective
from xgbjob_api.result import Feature

# Fewer rows than this fit in the CPU's cache, and fewer rounds do not earn back the sorting.
_MIN_ROWS = 100_000
_MIN_ROUNDS = 30
# A wider row's bins fill a cache line by themselves.
_MAX_FEATURES = 64

_PILOT = {"max_depth": 6, "max_bin": 32, "learning_rate": 0.5, "min_child_weight": 10, "nthread": 1}
_PILOT_ROUNDS = 12
_POSITION_BITS = BATCH_VALUES.bit_length() - 1
_KEY_BITS = 64 - _POSITION_BITS
_MAX_BITS_OF_FEATURE = 7
_CELLS = 4096
_BUCKET_FILL = 0.9


def pays(rows: int, features: int, rounds: float) -> bool:
    return rows >= _MIN_ROWS and rounds >= _MIN_ROUNDS and features <= _MAX_FEATURES


@dataclass(frozen=True)
class _Grid:
    """Equal cells over a feature's usual values, or one for each category. The last also takes missing values."""

    position: int
    low: np.float32
    scale: np.float32
    last: int

    def cells(self, features: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = (features[:, self.position] - self.low) * self.scale
        return np.asarray(np.maximum(np.fmin(scaled, self.last, out=scaled), 0, out=scaled).astype(np.intp))


@dataclass(frozen=True)
class ZOrder:
    sample: Batch
    """A random one of the rows."""
    features: Sequence[Feature]
    threads: int
    heartbeat: Callable[[], None] = lambda: None

    @cached_property
    def _bits(self) -> list[tuple[_Grid, Array]]:
        return _key_bits(self.sample, self.features)

    def sorted(self, store: BatchStore) -> BatchStore:
        """The store's rows in this order, by a distribution sort. Empties it."""
        ordered = store.empty_like()
        for bucket in self._buckets(store) if len(store.heights) > 1 else [store]:
            for batch in bucket.drain(merged=True):
                ordered.append_whole(self._gathered(batch, np.sort(self._keys(batch))))
        return ordered

    def _buckets(self, store: BatchStore) -> list[BatchStore]:
        """Consecutive ranges of the order, most of which fit in one batch."""
        count = math.ceil(len(store) / (_BUCKET_FILL * store.batch_height))
        bounds = np.quantile(self._keys(self.sample), np.arange(1, count) / count, method="lower")
        buckets = [store.empty_like() for _ in range(count)]
        for batch in store.drain():
            keys = np.sort(self._keys(batch))
            for bucket, part in zip(buckets, np.split(keys, np.searchsorted(keys, bounds)), strict=True):
                bucket.append_whole(self._gathered(batch, part))
        return buckets

    def _keys(self, batch: Batch) -> Array:
        """A row's position is the low bits of its key, so one sort of plain integers gives the permutation."""
        self.heartbeat()
        keys, key_bits = np.arange(len(batch), dtype=np.uint64), self._bits

        def add_bits(at: slice) -> None:
            for grid, bits in key_bits:
                keys[at] |= bits.take(grid.cells(batch.features[at]))

        batch.map_slices(add_bits, self.threads)
        return keys

    def _gathered(self, batch: Batch, keys: Array) -> Batch:
        positions = (keys & np.uint64(2**_POSITION_BITS - 1)).view(np.int64)
        rows = replace(
            batch.without_features().take(positions), features=np.empty((len(keys), len(self.features)), np.float32)
        )
        # With any other mode, NumPy would fill a buffer first.
        rows.map_slices(lambda at: batch.features.take(positions[at], 0, rows.features[at], mode="clip"), self.threads)
        return rows


def _key_bits(sample: Batch, features: Sequence[Feature]) -> list[tuple[_Grid, Array]]:
    """For some features, what each cell adds to a row's key."""
    grids = [_grid(position, feature, sample.features[:, position]) for position, feature in enumerate(features)]
    quantiles, ranked = [], np.empty_like(sample.features)
    for grid, feature in zip(grids, features, strict=True):
        cells = grid.cells(sample.features)
        quantiles.append(_quantiles(cells, grid.last + 1, sample.label if feature.categories else None))
        ranked[:, grid.position] = quantiles[-1][cells]
    usage = collective.alone(lambda: _usage(ranked, sample.label))

    # Each bit of the key, from the highest, goes to the feature with the most splitting left to explain.
    bits: dict[int, Array] = {}
    taken = np.zeros(len(features), dtype=int)
    for place in range(63, 63 - _KEY_BITS, -1):
        claims = np.where(taken < _MAX_BITS_OF_FEATURE, usage / 2.0**taken, 0)
        if not claims[chosen := int(claims.argmax())]:
            break
        taken[chosen] += 1
        digit = (quantiles[chosen] * 2 ** taken[chosen]).astype(np.uint64) & np.uint64(1)
        bits[chosen] = bits.get(chosen, np.uint64(0)) | digit << np.uint64(place)
    return [(grids[position], table) for position, table in bits.items()]


def _grid(position: int, feature: Feature, values: Array) -> _Grid:
    if feature.categories:
        return _Grid(position, np.float32(0), np.float32(1), len(feature.categories))
    present = np.sort(values[~np.isnan(values)])
    low, high = map(float, present[[len(present) // 200, -1 - len(present) // 200]]) if len(present) else (0, 0)
    return _Grid(position, np.float32(low), np.float32((_CELLS - 2) / max(high - low, 1e-30)), _CELLS - 1)


def _quantiles(cells: Array, size: int, label: Array | None) -> Array:
    """The share of the sample that comes before the middle of each cell. Categories go by their mean label."""
    counts = np.bincount(cells, minlength=size)
    order = np.arange(size)
    if label is not None:
        order = np.argsort(np.bincount(cells, label, size) / np.maximum(counts, 1), kind="stable")
    quantiles = np.empty(size)
    quantiles[order] = (counts[order].cumsum() - counts[order] / 2) / (len(cells) + 1)
    return quantiles


def _usage(features: Matrix, label: Array) -> Array:
    """How many rows pass through each feature's splits. The label's ranks suit any objective, scale or outlier."""
    ranks = np.searchsorted(np.sort(label), label) / len(label)
    matrix = xgboost.QuantileDMatrix(features, ranks, max_bin=_PILOT["max_bin"], nthread=1)
    cover = xgboost.train(_PILOT, matrix, _PILOT_ROUNDS).get_score(importance_type="total_cover")
    return np.array([cover.get(f"f{position}", 0) for position in range(features.shape[1])], dtype=float)
