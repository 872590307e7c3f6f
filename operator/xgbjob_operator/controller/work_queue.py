"""The jobs to reconcile. As in client-go, repeated adds collapse into one, and no key is processed twice at a time."""

import asyncio
import itertools
from collections.abc import Callable, Iterable


class WorkQueue:
    def __init__(self, has_priority: Callable[[str], bool]) -> None:
        self._has_priority = has_priority
        self._queue: asyncio.PriorityQueue[tuple[bool, int, str]] = asyncio.PriorityQueue()
        self._arrivals = itertools.count()
        self._dirty: set[str] = set()
        self._processing: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def add(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._dirty:
                self._dirty.add(key)
                if key not in self._processing:
                    self._enqueue(key)

    async def get(self) -> str:
        *_, key = await self._queue.get()
        self._dirty.remove(key)
        self._processing.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: str, requeue_after: float | None) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self._enqueue(key)
        elif requeue_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(requeue_after, self.add, [key])

    def _enqueue(self, key: str) -> None:
        self._queue.put_nowait((not self._has_priority(key), next(self._arrivals), key))
