"""Counts and numbers the rows that have the same hash, over all workers. They all call it together."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.distributed import collective
from xgbjob.evaluation.metrics import total
from xgbjob.features.hashing import Hashes


def look_up(keys: Hashes, values: Array, wanted: Hashes) -> Array:
    """The value of each wanted key, or 0. `keys` are sorted."""
    if not len(keys):
        return np.zeros(len(wanted), values.dtype)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0)


def _run_starts(ordered: Array) -> Array:
    return np.concatenate([np.ones(min(len(ordered), 1), bool), ordered[1:] != ordered[:-1]])


@dataclass(frozen=True)
class DistinctRows:
    """Each distinct row belongs to the first worker that has it. These are this worker's."""

    hashes: Hashes
    """Sorted."""
    counts: Array
    """How often each occurs, over all workers."""

    @classmethod
    def among(cls, hashes: Hashes) -> "DistinctRows":
        """Sorts `hashes` in place."""
        hashes.sort()
        if (is_first := _run_starts(hashes)).all():
            counts = np.ones(len(hashes), np.uint32)
        else:
            starts = np.flatnonzero(is_first)
            hashes, counts = hashes[starts], np.diff(starts, append=len(hashes)).astype(np.uint32)
        if collective.world_size() == 1:
            return cls(hashes, counts)
        totals, is_own = np.zeros_like(counts), np.ones(len(hashes), bool)
        for rank, (keys, values) in enumerate(collective.broadcast_each((hashes, counts))):
            totals += (theirs := counts if rank == collective.rank() else look_up(keys, values, hashes))
            if rank < collective.rank():
                is_own &= theirs == 0
        return cls(hashes[is_own], totals[is_own])

    def histogram(self) -> Counter[int]:
        """For each count, how many distinct rows have it."""
        counts, rows = np.unique(self.counts[self.counts > 1], return_counts=True)
        own = Counter(dict(zip(counts.tolist(), rows.tolist(), strict=True)) | {1: len(self.counts) - int(rows.sum())})
        return sum(collective.all_gather(own), Counter())

    def counts_of(self, wanted: Hashes) -> Array:
        return total(collective.all_gather(look_up(self.hashes, self.counts, wanted).astype(np.int64)))

    def sample(self, chosen: Array, size: int) -> Hashes:
        """Of the chosen rows, those with the least hashes, which neither workers nor the files' order can change."""
        return np.sort(np.concatenate(collective.all_gather(self.hashes[chosen][:size])))[:size]


def record_numbers(hashes: Hashes, copies: int) -> Array:
    """Numbers the records among equal rows from 0, taking each run of `copies` such rows for one record."""
    rows = pl.DataFrame({"hash": hashes})
    occurrences = rows.select(pl.int_range(pl.len(), dtype=pl.UInt32).over("hash")).to_series().to_numpy(writable=True)
    if collective.world_size() > 1:
        keys, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        earlier = np.zeros(len(keys), np.uint32)
        for rank, theirs in enumerate(collective.broadcast_each((keys, counts.astype(np.uint32)))):
            if rank < collective.rank():
                earlier += look_up(*theirs, keys)
        occurrences += earlier[inverse]
    return np.asarray(occurrences // np.uint32(copies))


def record_numbers_by_id(hashes: Hashes, ids: Array) -> Array:
    """Numbers the records among equal rows from 0, in the order of their IDs."""
    rows = pl.DataFrame({"hash": hashes, "id": ids}).with_columns(is_own=True)
    peers = [
        theirs.filter(pl.col("hash").is_in(rows["hash"].implode())).with_columns(is_own=False)
        for rank, theirs in enumerate(collective.broadcast_each(rows))
        if rank != collective.rank()
    ]
    ranks = pl.concat([rows, *peers]).select(pl.col("id").rank("dense").over("hash") - 1)
    return ranks.to_series().head(len(hashes)).to_numpy()
