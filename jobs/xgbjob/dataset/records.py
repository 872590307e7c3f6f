"""Decides which equal rows are separate records, and numbers those, so that each draws its own side and fold.

A record's draw comes from its row's hash and its number. Equal rows are interchangeable, so it does not matter which
of them has which number, and rows that are added later only add numbers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.baseline import BaselinePlan
from xgbjob.dataset import copies, repeats
from xgbjob.dataset.copies import RowValues
from xgbjob.dataset.repeats import DistinctRows
from xgbjob.features.hashing import Hashes
from xgbjob.plan import Plan
from xgbjob.sources.columns import as_text

# Fewer of the rows than this move no metric, and are not worth reading the files again.
_NEGLIGIBLE = 0.001

BlockIndex = tuple[int, int]


@dataclass(frozen=True)
class RowKeys:
    """What identifies the rows of a block that are kept."""

    kept: pl.Series
    hashes: Hashes | None
    ids: Array | None = None
    baseline_hashes: Hashes | None = None
    """As the current model's split hashed them."""


@dataclass(frozen=True)
class RecordNumbers:
    own: Array | None = None
    baseline: Array | None = None


@dataclass(frozen=True)
class Dealing:
    """How equal rows make records: in runs of so many, or by their IDs."""

    rows_per_record: int
    record_id: str | None = None


def id_keys(ids: pl.Series) -> Array:
    """Whole numbers keep their order, so that later records, whose IDs are higher, do not renumber earlier ones."""
    if ids.dtype != pl.String:
        ids = ids.cast(pl.Int64, strict=False) if ids.dtype.is_integer() else as_text(ids)
    return ids.cast(pl.Int64, strict=False).fill_null(ids.hash().reinterpret(signed=True)).to_numpy()


def dealing_of(plan: Plan, keys: Mapping[BlockIndex, RowKeys], fetch: Callable[[Hashes], RowValues]) -> Dealing | None:
    """None where all equal rows stay together. All workers call it, and the next, together."""
    feature_plan = plan.feature_plan
    if not (plan.spec.splits_by_hash and feature_plan.hashed_as_read):
        return None
    rows = DistinctRows.among(_joined([each.hashes for each in keys.values()], np.uint64))
    histogram = rows.histogram()

    def matters(run: int) -> bool:
        beyond = sum(number * max(count - run, 0) for count, number in histogram.items())
        return beyond > _NEGLIGIBLE * sum(number * count for count, number in histogram.items())

    if not matters(1):
        return None
    # A table that was stacked on itself may have been numbered afterwards.
    if feature_plan.record_id and not copies.multiples_of(histogram):
        return Dealing(1, feature_plan.record_id)
    labels = feature_plan.expressions.dependencies([feature_plan.signature.label])[0]
    run = copies.rows_per_record(rows, histogram, [name in labels for name in feature_plan.hashed], fetch)
    return Dealing(run, feature_plan.record_id if run == 1 else None) if matters(run) else None


def number_records(
    plan: Plan, keys: Mapping[BlockIndex, RowKeys], dealing: Dealing | None
) -> dict[BlockIndex, RecordNumbers]:
    """For this run's split and for the current model's. Empty where neither needs numbers."""
    theirs = plan.baseline.result.signature.hash_split if isinstance(plan.baseline, BaselinePlan) else None
    own, baseline, has_ids = {}, {}, plan.feature_plan.record_id is not None
    if dealing:
        hashes = {index: each.hashes for index, each in keys.items()}
        own = _numbered(hashes, keys, dealing.rows_per_record, dealing.record_id is not None)
    if theirs and theirs.rows_per_record:
        hashes = {index: each.baseline_hashes for index, each in keys.items()}
        baseline = _numbered(hashes, keys, theirs.rows_per_record, has_ids and theirs.record_id is not None)
    return {index: RecordNumbers(own.get(index), baseline.get(index)) for index in own.keys() | baseline.keys()}


def first_places(keys: Mapping[BlockIndex, RowKeys], wanted: Hashes) -> dict[BlockIndex, tuple[Array, Array]]:
    """Where this worker first met each of some sorted hashes: by block, positions in it and in `wanted`."""
    places, left = {}, pl.Series(wanted)
    for index, each in keys.items():
        if each.hashes is not None and len(left):
            rows = pl.Series(each.hashes).is_in(left.implode()).arg_true().to_numpy()
            found, first = np.unique(each.hashes[rows], return_index=True)
            if len(found):
                places[index] = np.flatnonzero(each.kept.to_numpy())[rows[first]], np.searchsorted(wanted, found)
                left = left.filter(~np.isin(left.to_numpy(), found))
    return places


def _numbered(
    hashes: Mapping[BlockIndex, Hashes | None], keys: Mapping[BlockIndex, RowKeys], run: int, by_id: bool
) -> dict[BlockIndex, Array]:
    blocks = {index: each for index, each in hashes.items() if each is not None}
    joined = _joined(list(blocks.values()), np.uint64)
    if by_id:
        numbers = repeats.record_numbers_by_id(joined, _joined([keys[index].ids for index in blocks], np.int64))
    else:
        numbers = repeats.record_numbers(joined, run)
    return dict(
        zip(blocks, np.split(numbers, np.cumsum([len(each) for each in blocks.values()], dtype=int)), strict=False)
    )


def _joined(parts: Sequence[Array | None], dtype: type) -> Array:
    return np.concatenate([np.empty(0, dtype), *(part for part in parts if part is not None)])
