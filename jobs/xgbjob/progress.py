"""Times a worker's stages, and reports how far each has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from xgbjob_api.result import Progress, Stage

_SECONDS_BETWEEN_REPORTS = 0.1

Advance = Callable[[int, int], None]
"""Takes how much of a stage is done, and of how much."""


class StageTimer:
    def __init__(self, on_progress: Callable[[Progress], None]) -> None:
        self.seconds: dict[Stage, float] = {}
        self._on_progress = on_progress
        self._stage: Stage = "load"
        self._done = self._total = self._heartbeats = 0
        self._reported = 0.0

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[Advance]:
        started, self._stage, self._heartbeats = time.monotonic(), stage, 0
        self._advance(0, 0)
        yield self._advance
        self.seconds[stage] = time.monotonic() - started

    def heartbeat(self) -> None:
        """Shows that work goes on where it adds nothing to what is done, as in one long trial."""
        self._heartbeats += 1
        self._report(at_once=False)

    def _advance(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        self._report(at_once=done == total)

    def _report(self, *, at_once: bool) -> None:
        if at_once or time.monotonic() - self._reported >= _SECONDS_BETWEEN_REPORTS:
            self._reported, beats = time.monotonic(), self._heartbeats or None
            self._on_progress(Progress(stage=self._stage, done=self._done, total=self._total, heartbeats=beats))
