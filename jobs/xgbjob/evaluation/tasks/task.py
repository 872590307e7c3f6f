"""The seam."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import polars as pl

from xgbjob.arrays import Array

Classes = Sequence[int | str] | None


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    """One that these rows leave undefined, such as the AUC of a single class, is left out."""
    confusion: Array | None = None
    """Counts, with a row for each actual class and a column for each predicted one."""
    roc: dict[int, tuple[Array, Array]] = field(default_factory=dict)
    """For each class, some points of its false and true positive rates."""


class Task(ABC):
    score: ClassVar[str]
    """The metric that tuning, early stopping and the learning curve use."""
    spark_model: ClassVar[str]
    has_classes: ClassVar[bool] = False
    has_queries: ClassVar[bool] = False

    @abstractmethod
    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        """The objective, and XGBoost's name for `score` as `eval_metric`."""

    def check_labels(self, labels: Array, column: str) -> None:  # noqa: B027 (most labels need no check)
        """Raises a fault for labels that the task cannot use."""

    @abstractmethod
    def measure(self, labels: Array, predictions: Array, queries: Array | None) -> Any:
        """What `evaluate` needs to know of some rows, of which there is at least one."""

    @abstractmethod
    def evaluate(self, parts: Sequence[Any]) -> Evaluation:
        """Exactly the metrics of all the measured rows together."""

    def translated(self, predictions: Array, source: Classes, target: Classes) -> Array:
        """Another model's predictions, in terms of the `target` classes."""
        return predictions

    def outputs(self, predictions: Array, classes: Classes) -> list[pl.Series]:
        """The columns that `xgbjob predict` adds."""
        return [pl.Series("prediction", predictions)]
