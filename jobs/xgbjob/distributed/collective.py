"""The workers of one run, talking through XGBoost's collective. Every worker must make the same calls in turn."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from xgboost import collective as rabit
from xgboost.core import XGBoostError
from xgboost.tracker import RabitTracker

T = TypeVar("T")


class Tracker(RabitTracker):
    """Where the workers meet, for as long as this object lives."""

    def __init__(self, workers: int, host: str) -> None:
        self.address: dict[str, Any] = {}
        # In a collective of one, XGBoost would still start NCCL, and pass every histogram through it.
        if workers > 1:
            super().__init__(workers, host, sortby="task")
            self.start()
            self.address = self.worker_args()

    def free(self) -> None:
        """It raises when a worker never said goodbye, which adds nothing to that worker's own error."""
        with suppress(XGBoostError):
            super().free()


def join(tracker: dict[str, Any], rank: int) -> Callable[[], None]:
    """Joins in this thread, and gives the way to leave. `tracker` is a Tracker's address."""
    if not tracker:
        return lambda: None
    context = rabit.CommunicatorContext(**tracker, dmlc_task_id=f"{rank:06d}")
    context.__enter__()
    return context.__exit__


def rank() -> int:
    return rabit.get_rank()


def world_size() -> int:
    return rabit.get_world_size()


def broadcast_each(value: T) -> Iterator[T]:
    """Each worker's value, one at a time, so that a caller can drop what it does not need."""
    for root in range(world_size()):
        yield rabit.broadcast((value,), root)[0] if world_size() > 1 else value


def all_gather(value: T) -> list[T]:
    return list(broadcast_each(value))


def broadcast(make: Callable[[], T]) -> T:
    """What `make` gives on the first worker, the only one that calls it."""
    return rabit.broadcast([make()] if rank() == 0 else [], 0)[0]
