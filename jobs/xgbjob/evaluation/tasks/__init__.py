"""What differs between regression, classification and ranking."""

from xgbjob.evaluation.tasks.classification import Classification
from xgbjob.evaluation.tasks.ranking import Ranking
from xgbjob.evaluation.tasks.regression import Regression
from xgbjob.evaluation.tasks.task import Task
from xgbjob_api.metrics import TaskName

_TASKS: dict[TaskName, Task] = {"regression": Regression(), "classification": Classification(), "ranking": Ranking()}


def task_named(name: TaskName) -> Task:
    return _TASKS[name]
