"""Reads the splits of many sources, and works on their blocks, with a given number of threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import Generic, TypeVar

from xgbjob.sources.source import Block, Source, Split
from xgbjob.storage.files import is_remote

T = TypeVar("T")

_PREFETCHED_SOURCES = 16
_FINISHED_AHEAD = 2
_HELD_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Scan(Generic[T]):
    """Some columns of a part of a source, and what to make of each block."""

    source: Source
    positions: Sequence[int]
    part: range
    transform: Callable[[Block], T]


def run_scans(scans: Iterable[Scan[T]], threads: int) -> Iterator[tuple[Iterable[T], int]]:
    """For each split, in order: what was made of its blocks, and its weight.

    The calling thread counts as one of `threads`: it lists splits, and its caller takes results, only while a thread
    of the pool is idle.
    """
    pending: deque[Future[tuple[Iterable[T], int]]] = deque()
    numbers = count()
    with ThreadPoolExecutor(threads) as pool:
        for scan, source in _prefetched(scans):
            for split in source.splits(scan.positions, scan.part):
                pending.append(pool.submit(_read, next(numbers), split, scan.transform))
                if len(running := [future for future in pending if not future.done()]) == threads:
                    wait(running, return_when=FIRST_COMPLETED)
                if pending[0].done() or len(pending) >= threads + _FINISHED_AHEAD:
                    yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _read(number: int, split: Split, transform: Callable[[Block], T]) -> tuple[Iterable[T], int]:
    """A few stored bytes can hold any number of blocks. Past a bound, the caller reads each as it takes it."""
    blocks = (replace(block, index=(number, at)) for at, block in enumerate(split.read()))
    made, size = [], 0
    for block in blocks:
        made.append(transform(block))
        if (size := size + block.size) > _HELD_BYTES:
            return chain(made, map(transform, blocks)), split.weight
    return made, split.weight


def _prefetched(scans: Iterable[Scan[T]]) -> Iterator[tuple[Scan[T], Source]]:
    """Hides a store's latency. These threads only wait."""
    scans = list(scans)
    if not any(is_remote(scan.source.location) for scan in scans):
        yield from ((scan, scan.source) for scan in scans)
        return
    pending: deque[tuple[Scan[T], Future[Source]]] = deque()
    with ThreadPoolExecutor(_PREFETCHED_SOURCES) as pool:
        for scan in scans:
            pending.append((scan, pool.submit(scan.source.prefetched)))
            if len(pending) > _PREFETCHED_SOURCES:
                first, source = pending.popleft()
                yield first, source.result()
        yield from ((scan, source.result()) for scan, source in pending)
