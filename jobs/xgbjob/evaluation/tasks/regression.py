"""Predicting a number."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xgbjob.arrays import Array
from xgbjob.evaluation.tasks.task import Classes, Evaluation, Task


class Regression(Task):
    score = "rmse"
    spark_model = "SparkXGBRegressorModel"

    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        return {"objective": params.get("objective", "reg:squarederror"), "eval_metric": "rmse"}

    def measure(self, labels: Array, predictions: Array, queries: Array | None) -> Array:
        labels = labels.astype(np.float64)
        errors = predictions - labels
        return np.array([len(labels), np.square(errors).sum(), np.abs(errors).sum(), labels.mean(), labels.var()])

    def evaluate(self, parts: Sequence[Array]) -> Evaluation:
        counts, squares, absolutes, means, variances = np.array(parts).T
        rows = counts.sum()
        spread = counts @ (variances + (means - counts @ means / rows) ** 2)
        metrics = {"rmse": np.sqrt(squares.sum() / rows), "mae": absolutes.sum() / rows}
        if spread > 0:
            metrics["r2"] = 1 - squares.sum() / spread
        return Evaluation({name: float(value) for name, value in metrics.items()})
