"""What the job asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from xgbjob.arrays import Array
from xgbjob.evaluation.metrics import Metric

Classes = Sequence[int | str] | None


class Task(ABC):
    metrics: ClassVar[Sequence[Metric[Any]]]
    """All that are reported."""
    spark_model: ClassVar[str]
    estimator_type: ClassVar[str | None] = None
    """The only kind of scikit-learn estimator that may load the model.

    MLServer tries a regressor and then a classifier. So a ranker has none: it scores the same as a regressor.
    """
    has_classes: ClassVar[bool] = False
    has_queries: ClassVar[bool] = False

    @abstractmethod
    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        """XGBoost's `objective`, and the parameters that go with it."""

    def check_labels(self, labels: Array, column: str) -> None:  # noqa: B027 (most labels need no check)
        """Raises a fault for labels that the task cannot use."""

    def translated(self, predictions: Array, source: Classes, target: Classes) -> Array:
        """Another model's predictions, in terms of the `target` classes."""
        return predictions

    def outputs(self, predictions: Array, classes: Classes) -> list[pl.Series]:
        """The columns that `xgbjob predict` adds."""
        return [pl.Series("prediction", predictions)]
