"""What differs between regression, classification and ranking."""

from typing import Any, NamedTuple

from xgbjob.evaluation.metrics import Metric
from xgbjob.evaluation.tasks.classification import LOGLOSS, Classification
from xgbjob.evaluation.tasks.ranking import NDCG, Ranking
from xgbjob.evaluation.tasks.regression import RMSE, Regression
from xgbjob.evaluation.tasks.task import Task
from xgbjob_api.metrics import TaskName
from xgbjob_api.params import OBJECTIVES


class DefaultMetric(NamedTuple):
    """What tuning, early stopping and the learning curve go by."""

    metric: Metric[Any]
    eval_metric: str
    """XGBoost's name for it, by which it scores the folds."""


_TASKS: dict[TaskName, Task] = {"regression": Regression(), "classification": Classification(), "ranking": Ranking()}
_METRICS = {metric.name: metric for task in _TASKS.values() for metric in task.metrics}
_DEFAULTS = {
    **dict.fromkeys(OBJECTIVES["regression"], DefaultMetric(RMSE, "rmse")),
    **dict.fromkeys(OBJECTIVES["ranking"], DefaultMetric(NDCG, "ndcg")),
    "binary:logistic": DefaultMetric(LOGLOSS, "logloss"),
    "multi:softprob": DefaultMetric(LOGLOSS, "mlogloss"),
}


def task_named(name: TaskName) -> Task:
    return _TASKS[name]


def metric_named(name: str) -> Metric[Any]:
    return _METRICS[name]


def default_metric(objective: str) -> DefaultMetric:
    """`objective` is one that `Task.objective` gave."""
    return _DEFAULTS[objective]
