"""Predicting one of two or more classes. Labels here are the classes' codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.evaluation.metrics import Metric, Scored, Statistic, total
from xgbjob.evaluation.tasks.task import Classes, Task
from xgbjob_api.faults import invalid_spec

_ROC_POINTS = 200


def _probabilities(predictions: Array) -> Array:
    """A column for each class, also when there are two and the model gives the second's alone."""
    return np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions


def _rates(is_positive: Array, scores: Array) -> tuple[Array, Array]:
    """The false and true positive rates at each distinct score, so that ties count a half."""
    order = np.argsort(scores)[::-1]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true = np.cumsum(is_positive[order])[ends]
    false = ends + 1 - true
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


@dataclass(frozen=True)
class Roc:
    """Each class against the rest, or of two the positive one. A class that has all the rows, or none, is left out."""

    areas: list[float]
    curves: dict[int, tuple[Array, Array]]
    """For each class, some points of its false and true positive rates."""


def _labels_and_predictions(scored: Scored) -> tuple[Array, Array]:
    # AUC cannot be put together from sums: XGBoost's own distributed AUC is only an average of the workers'.
    return scored.labels.astype(np.int16), scored.predictions


def _merge_roc(parts: Sequence[tuple[Array, Array]]) -> Roc:
    labels, predictions = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    probabilities, roc = _probabilities(predictions), Roc([], {})
    for code in [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1]):
        if 0 < (is_positive := labels == code).sum() < len(labels):
            false, true = _rates(is_positive, probabilities[:, code])
            roc.areas.append(float(np.trapezoid(true, false)))
            kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS)))
            roc.curves[code] = false[kept], true[kept]
    return roc


def _confusion(scored: Scored) -> Array:
    """Counts, with a row for each actual class and a column for each predicted one."""
    probabilities = _probabilities(scored.predictions)
    count = probabilities.shape[1]
    cells = scored.labels.astype(np.int64) * count + probabilities.argmax(axis=1)
    return np.bincount(cells, minlength=count**2).reshape(count, count)


def _log_loss(scored: Scored) -> Array:
    """The sum, and the number of rows."""
    rows, epsilon = len(scored.labels), np.finfo(np.float32).eps
    of_truth = _probabilities(scored.predictions)[np.arange(rows), scored.labels.astype(np.int64)]
    return np.array([-np.log(of_truth.astype(np.float64).clip(epsilon, 1 - epsilon)).sum(), rows])


ROC = Statistic(_labels_and_predictions, _merge_roc)
CONFUSION = Statistic(_confusion, total)
AUC = Metric("auc", True, ROC, lambda roc: fmean(roc.areas) if roc.areas else None)
LOGLOSS = Metric("logloss", False, Statistic(_log_loss, total), lambda sums: sums[0] / sums[1])
ACCURACY = Metric("accuracy", True, CONFUSION, lambda counts: counts.trace() / counts.sum())


class Classification(Task):
    metrics = (AUC, LOGLOSS, ACCURACY)
    spark_model = "SparkXGBClassifierModel"
    estimator_type = "classifier"
    has_classes = True

    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        count = len(classes or ())
        if count == 2:
            return {"objective": "binary:logistic"}
        if params.get("objective") == "binary:logistic":
            raise invalid_spec(f"params.objective is binary:logistic, but the label has {count} classes; remove it")
        # multi:softmax grows the same trees, but gives no probabilities.
        return {"objective": "multi:softprob", "num_class": count}

    def translated(self, predictions: Array, source: Classes, target: Classes) -> Array:
        """A class that the other model lacks gets no probability."""
        columns = dict(zip(map(str, source or ()), _probabilities(predictions).T, strict=True))
        return np.column_stack(
            [columns.get(str(name), np.zeros(len(predictions), np.float32)) for name in target or ()]
        )

    def outputs(self, predictions: Array, classes: Classes) -> list[pl.Series]:
        assert classes is not None
        probabilities = _probabilities(predictions)
        names = pl.Series("prediction", classes)
        if set(classes) == {"false", "true"}:
            names = names == "true"
        return [
            names.gather(probabilities.argmax(axis=1)),
            *(pl.Series(f"probability_{name}", probabilities[:, code]) for code, name in enumerate(classes)),
        ]
