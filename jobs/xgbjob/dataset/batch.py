"""Rows in a worker's memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from xgbjob.arrays import Array, Matrix

_CHUNK_VALUES = 2**24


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
    held_out: Array | None = None
    """False where the current model was trained on the row."""

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, index: Array | slice) -> "Batch":
        return _combined([self], lambda arrays: arrays[0][index])

    def every(self, step: int, start: int) -> "Batch":
        """A copy, which unlike a slice does not keep all the rows alive."""
        return self[np.arange(start, len(self), step)]

    def where(self, chosen: Array) -> "Batch":
        return self if chosen.all() else self[np.flatnonzero(chosen)]


def _combined(parts: Sequence[Batch], combine: Callable[[list[Array]], Array]) -> Batch:
    arrays = ([getattr(part, field.name) for part in parts] for field in fields(Batch))
    combined: list[Any] = [None if same[0] is None else combine(same) for same in arrays]
    return Batch(*combined)


def concatenate(parts: Sequence[Batch]) -> Batch:
    return parts[0] if len(parts) == 1 else _combined(parts, np.concatenate)


class Chunks:
    """Regroups rows into chunks of a fixed height, so that how a file was cut into blocks cannot change the model."""

    def __init__(self, empty: Batch) -> None:
        self._height = max(1000, _CHUNK_VALUES // empty.features.shape[1])
        self._full: list[Batch] = []
        self._pending = [empty]
        self._room = self._height

    def add(self, rows: Batch) -> None:
        while len(rows) >= self._room:
            self._full.append(concatenate([*self._pending, rows[: self._room]]))
            rows, self._pending, self._room = rows[self._room :], [], self._height
        self._pending.append(rows)
        self._room -= len(rows)

    def finish(self) -> list[Batch]:
        """At least one chunk, though it may be empty."""
        last = concatenate(self._pending)
        return [*self._full, last] if len(last) or not self._full else self._full
