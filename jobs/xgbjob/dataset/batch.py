"""Some of a worker's rows, as arrays."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

import numpy as np

from xgbjob.arrays import Array, Matrix

T = TypeVar("T")

# A slice of this many feature values, and the temporary arrays made from it, stay in the CPU's cache.
_SLICE_VALUES = 2**19


@dataclass(frozen=True)
class Batch:
    features: Matrix
    label: Array
    weight: Array | None = None
    query: Array | None = None
    """For ranking, a hash of the row's group."""
    order: Array | None = None
    """Where the row falls when folds are cut: a draw from 0 to 1, or its time."""
    baseline: Array | None = None
    """The current model's predictions."""
    exposure: Array | None = None
    """What is known of whether the current model was trained on the row."""

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, index: slice) -> "Batch":
        """A view, which keeps all the rows alive."""
        return _combined([self], lambda arrays: arrays[0][index])

    def take(self, positions: Array) -> "Batch":
        return _combined([self], lambda arrays: arrays[0].take(positions, axis=0))

    def where(self, chosen: Array) -> "Batch":
        return self if chosen.all() else self.take(np.flatnonzero(chosen))

    def without_features(self) -> "Batch":
        return replace(self, features=np.empty((len(self), 0), np.float32))

    def map_slices(self, function: Callable[[slice], T], threads: int) -> list[T]:
        """What `function` gives for each of a few consecutive slices of the rows. They do not depend on `threads`."""
        height = max(1000, _SLICE_VALUES // self.features.shape[1])
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, (slice(at, at + height) for at in range(0, len(self), height))))


def _combined(parts: Sequence[Batch], combine: Callable[[list[Array]], Array]) -> Batch:
    arrays = ([getattr(part, field.name) for part in parts] for field in fields(Batch))
    combined: list[Any] = [None if same[0] is None else combine(same) for same in arrays]
    return Batch(*combined)


def concatenate(parts: Sequence[Batch]) -> Batch:
    return _combined(parts, np.concatenate)
