"""The workers of one run, talking through XGBoost's collective. Every worker must make the same calls in turn."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from xgboost import collective as rabit
from xgboost.core import XGBoostError
from xgboost.tracker import RabitTracker

from xgbjob_api.faults import Fault, Reason

T = TypeVar("T")


class Tracker:
    """Where the workers meet, until it is closed."""

    def __init__(self, workers: int, host: str) -> None:
        self.address: dict[str, Any] = {}
        # In a collective of one, XGBoost would still start NCCL, and pass every histogram through it.
        self._tracker = RabitTracker(workers, host, sortby="task") if workers > 1 else None
        if self._tracker:
            self._tracker.start()
            self.address = self._tracker.worker_args()

    def close(self) -> None:
        if self._tracker:
            # It raises when a worker never left, which adds nothing to that worker's own error.
            with suppress(XGBoostError):
                self._tracker.free()


def cause_of(error: Exception) -> str:
    """XGBoost's message on one line, without its times, source paths and stack trace."""
    return " ".join(re.sub(r"\[[\d:]+\] \S+:\d+: ", "", str(error).partition("Stack trace")[0]).split())[:300]


@contextmanager
def _connection_errors(what: str = "lost contact with the others") -> Iterator[None]:
    try:
        yield
    except XGBoostError as error:
        raise Fault(Reason.EXECUTOR_LOST, f"a worker {what}: {cause_of(error)}") from None


def join(tracker: dict[str, Any], rank: int) -> Callable[[], None]:
    """Joins in this thread, and gives the way to leave. `tracker` is a Tracker's address."""
    if not tracker:
        return lambda: None
    with _connection_errors("could not join the others"):
        rabit.init(**tracker, dmlc_task_id=f"{rank:06d}")
    return _connection_errors()(rabit.finalize)


def alone(action: Callable[[], T]) -> T:
    """Runs XGBoost calls that must involve no other worker; even making a matrix is an allreduce.

    The collective belongs to the thread that joined it, so another thread is outside it.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


def rank() -> int:
    return rabit.get_rank()


def world_size() -> int:
    return rabit.get_world_size()


def _broadcast(boxed: list[T], root: int) -> T:
    """The value is in a list, since XGBoost refuses to send None."""
    with _connection_errors():
        return rabit.broadcast(boxed, root)[0]


def broadcast_each(value: T) -> Iterator[T]:
    """Each worker's value, one at a time, so that a caller can drop what it does not need."""
    for root in range(world_size()):
        yield _broadcast([value], root) if world_size() > 1 else value


def all_gather(value: T) -> list[T]:
    return list(broadcast_each(value))


def broadcast(make: Callable[[], T]) -> T:
    """What `make` gives on the first worker, the only one that calls it."""
    return _broadcast([make()] if rank() == 0 else [], 0)
