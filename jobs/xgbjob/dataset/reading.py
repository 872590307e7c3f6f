"""Reads a worker's share of the sources, once."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from xgbjob.dataset.batch import Batch
from xgbjob.dataset.splitting import RowSplitter
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.vocabulary import TooManyCategories
from xgbjob.plan import Plan
from xgbjob.progress import Advance
from xgbjob.sources.assignment import assign
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.parallel import Scan, run_scans
from xgbjob.sources.source import MisalignedSplit
from xgbjob_api.faults import Fault


@dataclass(frozen=True)
class Share:
    """With the splitter's provisional codes for categories and classes."""

    train: BatchStore
    evaluation: BatchStore
    splitter: RowSplitter
    dropped: dict[str, int]
    """Over all workers, as is the next."""
    unreadable_values: dict[str, int]


_Read = tuple[BatchStore, BatchStore, RowSplitter, ReadCounts]


def read_share(plan: Plan, new_store: Callable[[Batch], BatchStore], threads: int, advance: Advance) -> Share:
    """All workers call it together. `new_store` makes a store for batches like the empty one that it is given."""
    train, evaluation, splitter, own = _read_together(plan, new_store, threads, advance)
    counts = ReadCounts()
    for theirs in collective.broadcast_each(own):
        counts.add(theirs)
    counts.check()
    return Share(train, evaluation, splitter, dict(sorted(counts.dropped.items())), counts.unreadable_values)


def _read_together(plan: Plan, new_store: Callable[[Batch], BatchStore], threads: int, advance: Advance) -> _Read:
    """If a split was misaligned, later workers have read nonsense, faults included, and all start over."""
    outcome: _Read | Exception
    try:
        outcome = _read(plan, new_store, threads, advance)
    except (Fault, TooManyCategories, MisalignedSplit) as error:
        outcome = error
    errors = [error for error in collective.all_gather(outcome if isinstance(outcome, Exception) else None) if error]
    if not errors:
        assert not isinstance(outcome, Exception)
        return outcome
    if not any(isinstance(error, MisalignedSplit) for error in errors):
        raise errors[0]
    del outcome, errors
    gc.collect()  # An error's traceback holds all that was read, in a cycle.
    train, evaluation = ([reader.sequential() for reader in side] for side in (plan.train, plan.evaluation))
    return _read_together(replace(plan, train=train, evaluation=evaluation), new_store, threads, advance)


def _read(plan: Plan, new_store: Callable[[Batch], BatchStore], threads: int, advance: Advance) -> _Read:
    splitter, counts = RowSplitter(plan), ReadCounts()
    empty = splitter.empty()
    train, evaluation = new_store(empty.train), new_store(empty.evaluation)
    scans = [
        Scan(reader.source, reader.projection, part, partial(splitter.split, reader, for_evaluation=for_evaluation))
        for readers, for_evaluation in ((plan.train, False), (plan.evaluation, True))
        for reader, part in assign(readers, collective.rank(), collective.world_size())
    ]
    done, total = 0, sum(len(scan.part) for scan in scans)
    for blocks, weight in run_scans(scans, threads):
        for block in blocks:
            train.append(block.train)
            evaluation.append(block.evaluation)
            counts.add(block.counts)
        advance(done := min(done + weight, total), total)
    return train, evaluation, splitter, counts
