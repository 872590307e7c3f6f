"""Scores parameters on folds of the training rows."""

import math
from collections.abc import Sequence
from typing import Any

from xgbjob.dataset.folds import Fold
from xgbjob.evaluation.metrics import Metric
from xgbjob.training.boosting import Callback
from xgbjob.training.parameters import Params
from xgbjob.training.trainer import Trainer
from xgbjob_api.faults import invalid_spec
from xgbjob_api.result import Trial


class CrossValidation:
    def __init__(self, trainer: Trainer, folds: Sequence[Fold], metric: Metric[Any]) -> None:
        self.metric = metric
        self.features = len(trainer.signature.features)
        self._trainer, self._folds = trainer, folds

    def boost(self, params: Params, rounds: int, callbacks: Sequence[Callback]) -> None:
        """The callbacks see the folds' mean score."""
        self._trainer.cross_validate(params, self._folds, rounds, callbacks)


def trial(params: Params, value: float, *, pruned: bool = False) -> Trial:
    return Trial(params=dict(params), score=value if math.isfinite(value) else None, pruned=pruned)


def best_params(trials: Sequence[Trial], metric: Metric[Any]) -> Params:
    """Those of the first of the best trials."""
    losses = {
        at: metric.loss(each.score) for at, each in enumerate(trials) if each.score is not None and not each.pruned
    }
    if not losses:
        raise invalid_spec(f"no trial of the tuning gave a number for {metric.name}; check params and tuning.grid")
    return trials[min(losses, key=losses.__getitem__)].params
