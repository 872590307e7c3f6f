"""The names of each task's metrics. The gate goes by the first, unless it is told another."""

from typing import Literal

TaskName = Literal["regression", "classification", "ranking"]
Metric = Literal["rmse", "mae", "r2", "auc", "logloss", "accuracy", "ndcg", "map"]

METRICS: dict[TaskName, tuple[Metric, ...]] = {
    "regression": ("rmse", "mae", "r2"),
    "classification": ("auc", "logloss", "accuracy"),
    "ranking": ("ndcg", "map"),
}
