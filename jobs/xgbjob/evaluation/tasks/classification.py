"""Predicting one of two or more classes. Labels here are the classes' codes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.evaluation.tasks.task import Classes, Evaluation, Task
from xgbjob_api.faults import invalid_spec

_ROC_POINTS = 200


def _probabilities(predictions: Array) -> Array:
    """A column for each class, also when there are two and the model gives the second's alone."""
    return np.column_stack([1 - predictions, predictions]) if predictions.ndim == 1 else predictions


def _roc(is_positive: Array, scores: Array) -> tuple[Array, Array]:
    """The false and true positive rates at each distinct score, so that ties count a half."""
    order = np.argsort(scores)[::-1]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true = np.cumsum(is_positive[order])[ends]
    false = ends + 1 - true
    return np.append(0, false / false[-1]), np.append(0, true / true[-1])


class Classification(Task):
    score = "logloss"
    spark_model = "SparkXGBClassifierModel"
    has_classes = True

    def objective(self, params: Mapping[str, Any], classes: Classes) -> dict[str, Any]:
        count = len(classes or ())
        if count == 2:
            return {"objective": "binary:logistic", "eval_metric": "logloss"}
        if params.get("objective") == "binary:logistic":
            raise invalid_spec(f"params.objective is binary:logistic, but the label has {count} classes; remove it")
        # multi:softmax grows the same trees, but gives no probabilities.
        return {"objective": "multi:softprob", "num_class": count, "eval_metric": "mlogloss"}

    def measure(self, labels: Array, predictions: Array, queries: Array | None) -> tuple[Array, Array]:
        # AUC cannot be put together from sums: XGBoost's own distributed AUC is only an average of the workers'.
        return labels.astype(np.int16), predictions

    def evaluate(self, parts: Sequence[tuple[Array, Array]]) -> Evaluation:
        labels = np.concatenate([labels for labels, _ in parts]).astype(np.int64)
        probabilities = _probabilities(np.concatenate([predictions for _, predictions in parts]))
        count = probabilities.shape[1]
        confusion = np.bincount(labels * count + probabilities.argmax(axis=1), minlength=count**2).reshape(count, count)
        epsilon = np.finfo(np.float32).eps
        of_truth = probabilities[np.arange(len(labels)), labels].astype(np.float64).clip(epsilon, 1 - epsilon)

        areas, curves = [], {}
        for code in [1] if count == 2 else range(count):
            if 0 < confusion[code].sum() < len(labels):
                false, true = _roc(labels == code, probabilities[:, code])
                areas.append(np.trapezoid(true, false))
                kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS)))
                curves[code] = false[kept], true[kept]
        metrics = {"auc": float(np.mean(areas))} if areas else {}
        metrics |= {"logloss": float(-np.log(of_truth).mean()), "accuracy": float(confusion.trace() / len(labels))}
        return Evaluation(metrics, confusion, curves)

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
