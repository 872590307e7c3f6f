"""Predicting a number."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xgbjob.evaluation.metrics import Metric, Scored, Statistic
from xgbjob.evaluation.tasks.task import Classes, Task


class _Errors(NamedTuple):
    rows: float
    squared: float
    absolute: float
    label_mean: float
    label_squares: float
    """The sum of the label's squared deviations from its mean."""


def _errors(scored: Scored) -> _Errors:
    labels = scored.labels.astype(np.float64)
    errors = scored.predictions - labels
    return _Errors(
        len(labels), np.square(errors).sum(), np.abs(errors).sum(), labels.mean(), labels.var() * len(labels)
    )


def _merge(parts: Sequence[_Errors]) -> _Errors:
    rows, squared, absolute, means, squares = np.array(parts).T
    mean = rows @ means / rows.sum()
    return _Errors(rows.sum(), squared.sum(), absolute.sum(), mean, squares.sum() + rows @ (means - mean) ** 2)


def _r2(errors: _Errors) -> float | None:
    return 1 - errors.squared / errors.label_squares if errors.label_squares > 0 else None


_ERRORS = Statistic(_errors, _merge)
RMSE = Metric("rmse", False, _ERRORS, lambda errors: math.sqrt(errors.squared / errors.rows))
MAE = Metric("mae", False, _ERRORS, lambda errors: errors.absolute / errors.rows)
R2 = Metric("r2", True, _ERRORS, _r2)


class Regression(Task):
    metrics = (RMSE, MAE, R2)
    spark_model = "SparkXGBRegressorModel"
    estimator_type = "regressor"

    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        return {"objective": params.get("objective", "reg:squarederror")}
