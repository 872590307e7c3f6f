"""The jobs that are due a look. One that is asked for many times is looked at once, and never twice at a time."""

import asyncio
import itertools
from collections.abc import Callable, Iterable


class WorkQueue:
    def __init__(self, goes_first: Callable[[str], bool]) -> None:
        self._goes_first = goes_first
        self._due: asyncio.PriorityQueue[tuple[bool, int, str]] = asyncio.PriorityQueue()
        self._arrivals = itertools.count()
        self._wanted: set[str] = set()
        self._taken: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}

    def add(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key not in self._wanted:
                self._wanted.add(key)
                if key not in self._taken:
                    self._line_up(key)

    async def take(self) -> str:
        *_, key = await self._due.get()
        self._wanted.remove(key)
        self._taken.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def release(self, key: str, again_in: float | None) -> None:
        self._taken.remove(key)
        if key in self._wanted:
            self._line_up(key)
        elif again_in is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_in, self.add, [key])

    def _line_up(self, key: str) -> None:
        self._due.put_nowait((not self._goes_first(key), next(self._arrivals), key))
