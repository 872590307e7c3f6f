"""Reads a worker's share of the sources, once."""

import gc
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from xgbjob.dataset.batch import Batch
from xgbjob.dataset.splitting import RowSplitter
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective
from xgbjob.features.vocabulary import TooManyCategories
from xgbjob.plan import Plan
from xgbjob.progress import Advance
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.csv.text import CutInsideQuotes
from xgbjob.sources.splits import share
from xgbjob.sources.threads import in_threads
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
    """If a cut fell inside a quoted field, later workers have read nonsense, faults included, and all start over."""
    outcome: _Read | Exception
    try:
        outcome = _read(plan, new_store, threads, advance)
    except (Fault, TooManyCategories, CutInsideQuotes) as error:
        outcome = error
    errors = [error for error in collective.all_gather(outcome if isinstance(outcome, Exception) else None) if error]
    if not errors:
        assert not isinstance(outcome, Exception)
        return outcome
    if not any(isinstance(error, CutInsideQuotes) for error in errors):
        raise errors[0]
    del outcome, errors
    gc.collect()  # An error's traceback holds all that was read, in a cycle.
    uncut = replace(plan, train=[s.uncut() for s in plan.train], evaluation=[s.uncut() for s in plan.evaluation])
    return _read_together(uncut, new_store, threads, advance)


def _read(plan: Plan, new_store: Callable[[Batch], BatchStore], threads: int, advance: Advance) -> _Read:
    splitter, counts = RowSplitter(plan), ReadCounts()
    empty = splitter.empty()
    train, evaluation = new_store(empty.train), new_store(empty.evaluation)
    splits = [
        (split, for_evaluation)
        for sources, for_evaluation in ((plan.train, False), (plan.evaluation, True))
        for split in share(sources, collective.rank(), collective.world_size())
    ]

    done, total = 0, sum(split.stop - split.start for split, _ in splits)
    work = (
        (
            split.source.table.file,
            split.portions(),
            partial(splitter.split, split.source, for_evaluation=for_evaluation),
        )
        for split, for_evaluation in splits
    )
    for block in in_threads(work, threads):
        train.append(block.train)
        evaluation.append(block.evaluation)
        counts.add(block.counts)
        advance(done := min(done + block.size, total), total)
    pa.default_memory_pool().release_unused()  # It keeps some 40 MB for each thread that has decoded Parquet.
    return train, evaluation, splitter, counts
