"""Keeps float32 features in memory or on the scratch disk, for as long as something refers to them."""

import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from xgbjob.arrays import Matrix
from xgbjob.dataset.scratch import Scratch


class Features(Protocol):
    def read(self, start: int, stop: int) -> Matrix:
        """Rows that the caller must not change."""


class _InMemory:
    def __init__(self, pieces: Sequence[Matrix]) -> None:
        self.rows = np.concatenate(pieces)

    def read(self, start: int, stop: int) -> Matrix:
        return self.rows[start:stop]


class _OnDisk:
    def __init__(self, pieces: Sequence[Matrix], path: Path) -> None:
        self._path, self._width = path, pieces[0].shape[1]
        weakref.finalize(self, path.unlink, missing_ok=True)
        with path.open("wb") as file:
            file.writelines(np.ascontiguousarray(piece).data for piece in pieces)

    def read(self, start: int, stop: int) -> Matrix:
        values = np.fromfile(self._path, np.float32, (stop - start) * self._width, offset=4 * start * self._width)
        return values.reshape(stop - start, self._width)


class Spool:
    """The first `soft_limit` bytes stay in memory. So do up to `hard_limit`, while the disk is short of room."""

    def __init__(self, scratch: Scratch, soft_limit: int, hard_limit: int) -> None:
        self._scratch = scratch
        self._soft_limit, self._hard_limit = soft_limit, hard_limit
        self._total = 0
        self._in_memory: weakref.WeakSet[_InMemory] = weakref.WeakSet()

    def put(self, pieces: Sequence[Matrix]) -> Features:
        """Stores the pieces as one matrix."""
        size = sum(piece.nbytes for piece in pieces)
        self._total += size
        held = size + sum(each.rows.nbytes for each in self._in_memory)
        if held > self._hard_limit or (self._total > self._soft_limit and self._disk_has_plenty(size)):
            with self._scratch.writing(size):
                return _OnDisk(pieces, self._scratch.new_path("features"))
        self._in_memory.add(features := _InMemory(pieces))
        return features

    def _disk_has_plenty(self, size: int) -> bool:
        return self._scratch.free - size > self._scratch.capacity // 2
