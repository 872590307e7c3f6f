"""The workers of one run, talking through XGBoost's collective. Every worker must make the same calls in turn."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from xgboost import collective

T = TypeVar("T")


def rank() -> int:
    return collective.get_rank()


def count() -> int:
    return collective.get_world_size()


def in_turn(value: T) -> Iterator[T]:
    """Each worker's value, one at a time, so that a caller can drop what it does not need."""
    for root in range(count()):
        yield collective.broadcast((value,), root)[0] if count() > 1 else value


def gather(value: T) -> list[T]:
    return list(in_turn(value))


def from_leader(make: Callable[[], T]) -> T:
    """What `make` gives on the first worker, the only one that calls it."""
    return collective.broadcast([make()] if rank() == 0 else [], 0)[0]
