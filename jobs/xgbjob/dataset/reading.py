"""Reads a worker's share of the sources: once, or again where equal rows turn out to be separate records."""

import gc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset import records
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.copies import RowValues
from xgbjob.dataset.records import BlockIndex, Dealing, RecordNumbers, RowKeys
from xgbjob.dataset.replanning import check_plan
from xgbjob.dataset.row_sample import LeastHashes
from xgbjob.dataset.splitting import RowSplitter
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.hashing import Hashes, value_bits
from xgbjob.features.vocabulary import TooManyCategories
from xgbjob.plan import Plan
from xgbjob.progress import Advance
from xgbjob.sources.assignment import assign
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.parallel import Scan, run_scans
from xgbjob.sources.reader import Reader
from xgbjob.sources.source import Block, MisalignedSplit
from xgbjob_api.faults import Fault

T = TypeVar("T")


@dataclass
class Share:
    """With the splitter's provisional codes for categories and classes."""

    train: BatchStore
    evaluation: BatchStore
    splitter: RowSplitter
    counts: ReadCounts = field(default_factory=ReadCounts)
    """Once all is read, over all workers."""
    trained_on: LeastHashes = field(default_factory=LeastHashes)
    dealing: Dealing | None = None


_Keys = dict[BlockIndex, RowKeys]


def read_share(plan: Plan, new_store: Callable[[Batch], BatchStore], threads: int, advance: Advance) -> Share:
    """All workers call it together. `new_store` makes a store for batches like the empty one that it is given."""
    reading = _Reading(plan, new_store, threads, advance)
    share, keys = reading.first()
    counts = ReadCounts()
    for theirs in collective.broadcast_each(share.counts):
        counts.add(theirs)
    check_plan(plan, counts.evidence)
    counts.check()
    dealing = records.dealing_of(plan, keys, partial(reading.values_of, keys))
    if numbers := records.number_records(plan, keys, dealing):
        del share, keys
        share = reading.read(numbers)[0]
    return replace(share, counts=counts, dealing=dealing)


@dataclass
class _Reading:
    plan: Plan
    new_store: Callable[[Batch], BatchStore]
    threads: int
    advance: Advance

    def first(self) -> tuple[Share, _Keys]:
        """If a split was misaligned, later workers have read nonsense, faults included, and all start over."""
        outcome: tuple[Share, _Keys] | Exception
        try:
            outcome = self.read({})
        except (Fault, TooManyCategories, MisalignedSplit) as error:
            outcome = error
        errors = [each for each in collective.all_gather(outcome if isinstance(outcome, Exception) else None) if each]
        if not errors:
            assert not isinstance(outcome, Exception)
            return outcome
        if not any(isinstance(error, MisalignedSplit) for error in errors):
            raise errors[0]
        del outcome, errors
        gc.collect()  # An error's traceback holds all that was read, in a cycle.
        sides = self.plan.train, self.plan.evaluation
        train, evaluation = ([reader.sequential() for reader in side] for side in sides)
        self.plan = replace(self.plan, train=train, evaluation=evaluation)
        return self.first()

    def read(self, numbers: Mapping[BlockIndex, RecordNumbers]) -> tuple[Share, _Keys]:
        splitter, keys = RowSplitter(self.plan, numbers), {}
        train, evaluation = map(self.new_store, splitter.empty())
        share = Share(train, evaluation, splitter)
        for block in self._scan(splitter.split):
            train.append(block.train)
            evaluation.append(block.evaluation)
            share.counts.add(block.counts)
            if block.trained_on is not None:
                share.trained_on.add(block.trained_on)
            if not numbers:
                keys[block.index] = block.keys
        return share, keys

    def values_of(self, keys: _Keys, wanted: Hashes) -> RowValues:
        """The hashed values of the rows with these sorted hashes. It reads only as far as the last of them."""
        names, kinds = self.plan.feature_plan.hashed, self.plan.feature_plan.signature.columns
        places = records.first_places(keys, wanted)
        bits = np.zeros((len(names), len(wanted)), np.uint64)
        is_fraction = np.zeros(bits.shape, bool)

        def fill(reader: Reader, block: Block, _: bool) -> BlockIndex:
            if block.index in places:
                rows, at = places[block.index]
                columns = reader.convert(block.take(rows), kinds).columns
                for position, column in enumerate(columns[name] for name in names):
                    bits[position, at] = value_bits(column)
                    is_fraction[position, at] = column.dtype.is_float() and _has_fraction(column.to_numpy())
            return block.index

        if places:
            last = max(places)
            next(index for index in self._scan(fill) if index == last)
        all_bits, all_fractions = zip(*collective.all_gather((bits, is_fraction)), strict=True)
        return RowValues(np.maximum.reduce(all_bits), np.maximum.reduce(all_fractions))

    def _scan(self, transform: Callable[[Reader, Block, bool], T]) -> Iterator[T]:
        """`transform` is told whether the block is of an evaluation file."""

        def scan_of(reader: Reader, part: range, for_evaluation: bool) -> Scan[T]:
            return Scan(reader.source, reader.projection, part, lambda block: transform(reader, block, for_evaluation))

        scans = [
            scan_of(reader, part, for_evaluation)
            for readers, for_evaluation in ((self.plan.train, False), (self.plan.evaluation, True))
            for reader, part in assign(readers, collective.rank(), collective.world_size())
        ]
        done, total = 0, sum(len(scan.part) for scan in scans)
        for blocks, weight in run_scans(scans, self.threads):
            yield from blocks
            self.advance(done := min(done + weight, total), total)


def _has_fraction(numbers: Array) -> Array:
    return np.asarray(np.nan_to_num(numbers) % 1 != 0)
