"""The metrics of each task, and which way is better."""

from typing import Literal

TaskName = Literal["regression", "classification", "ranking"]
Metric = Literal["rmse", "mae", "r2", "auc", "logloss", "accuracy", "ndcg", "map"]

METRICS: dict[TaskName, tuple[Metric, ...]] = {
    "regression": ("rmse", "mae", "r2"),
    "classification": ("auc", "logloss", "accuracy"),
    "ranking": ("ndcg", "map"),
}
LOSSES = frozenset({"rmse", "mae", "logloss"})


def is_better(metric: str, value: float, other: float) -> bool:
    """False when either is NaN."""
    return value < other if metric in LOSSES else value > other
