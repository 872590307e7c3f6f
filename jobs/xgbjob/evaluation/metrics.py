"""The metric seam. A metric is read off a statistic, which is summed up batch by batch and then merged exactly."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from xgbjob.arrays import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Scored:
    """At least one row, in whole queries."""

    labels: Array
    predictions: Array
    queries: Array | None = None


@dataclass(frozen=True)
class Statistic(Generic[T]):
    """Several metrics and charts can share one."""

    partial: Callable[[Scored], Any]
    merge: Callable[[Sequence[Any]], T]


def total(parts: Sequence[Array]) -> Array:
    """The merge of partial sums."""
    return sum(parts[1:], parts[0])


@dataclass(frozen=True)
class Metric(Generic[T]):
    name: str
    greater_is_better: bool
    statistic: Statistic[T]
    value: Callable[[T], float | None]
    """None where the rows leave it undefined, as a single class does the AUC."""

    def loss(self, value: float) -> float:
        """The value on a scale where lower is better."""
        return -value if self.greater_is_better else value

    def is_better(self, value: float, other: float) -> bool:
        """False when either is NaN."""
        return self.loss(value) < self.loss(other)

    def of(self, scored: Scored) -> float | None:
        return self.value(self.statistic.merge([self.statistic.partial(scored)]))


Partials = dict[Statistic[Any], Any]


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """Those that are defined."""
    merged: dict[Statistic[Any], Any]

    def __getitem__(self, statistic: Statistic[T]) -> T:
        return self.merged[statistic]  # type: ignore[no-any-return]


def partials(metrics: Iterable[Metric[Any]], scored: Scored) -> Partials:
    return {statistic: statistic.partial(scored) for statistic in {metric.statistic for metric in metrics}}


def merge(metrics: Iterable[Metric[Any]], parts: Sequence[Partials]) -> Evaluation:
    """Exactly the metrics of all the parts' rows together."""
    merged = {statistic: statistic.merge([part[statistic] for part in parts]) for statistic in parts[0]}
    values = {metric.name: metric.value(merged[metric.statistic]) for metric in metrics}
    return Evaluation({name: float(value) for name, value in values.items() if value is not None}, merged)
