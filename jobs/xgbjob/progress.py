"""Times a worker's stages, and reports how far each has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from xgbjob_api.result import Progress, Stage

_SECONDS_BETWEEN_REPORTS = 0.1

Advance = Callable[[int, int], None]
"""Takes how much of a stage is done, and of how much."""


@dataclass
class StageTimer:
    on_progress: Callable[[Progress], None]
    seconds: dict[Stage, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, stage: Stage) -> Iterator[Advance]:
        started = reported = time.monotonic()

        def advance(done: int, total: int) -> None:
            nonlocal reported
            if time.monotonic() - reported >= _SECONDS_BETWEEN_REPORTS or done == total:
                reported = time.monotonic()
                self.on_progress(Progress(stage=stage, done=done, total=total))

        advance(0, 0)
        yield advance
        self.seconds[stage] = time.monotonic() - started
