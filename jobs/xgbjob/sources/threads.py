"""Reads and works on the blocks of many files with all the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

from xgbjob.sources.table import Block, Portion
from xgbjob.storage.files import InputFile

T = TypeVar("T")

_SMALL_FILE_BYTES = 2**22
_SMALL_FILES_AT_ONCE = 16


def in_threads(files: Iterable[tuple[InputFile, Iterator[Portion], Callable[[Block], T]]], threads: int) -> Iterator[T]:
    """What each file's function makes of its blocks, in order.

    A thread takes one portion of a file. Small files in a bucket go whole, and many at once, to hide its latency.
    """
    with ThreadPoolExecutor(max(threads, _SMALL_FILES_AT_ONCE)) as pool:
        pending: deque[Future[list[T]]] = deque()
        for file, portions, work in files:
            is_small = file.is_remote and file.size < _SMALL_FILE_BYTES
            for blocks in [chain.from_iterable(portions)] if is_small else portions:
                pending.append(pool.submit(_all, work, blocks))
                while len(pending) > max(threads, _SMALL_FILES_AT_ONCE * is_small):
                    yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _all(work: Callable[[Block], T], blocks: Portion) -> list[T]:
    return [work(block) for block in blocks]
