"""Trains on a worker's rows: the folds of a trial, or the final model. All workers call it together."""

from collections.abc import Sequence
from typing import Any

import xgboost

from xgbjob.dataset.folds import Fold
from xgbjob.evaluation.metrics import Metric
from xgbjob.evaluation.tasks import default_metric
from xgbjob.progress import Advance
from xgbjob.training.allocator import release_freed
from xgbjob.training.boosting import Callback, EarlyStopping, Learner, boost
from xgbjob.training.matrices import MatrixBuilder
from xgbjob.training.parameters import ROUNDS, Params, booster_params, objective_of

Matrices = tuple[xgboost.DMatrix, ...]
"""The training rows and, of a fold, its validation rows."""


class Trainer:
    def __init__(self, builder: MatrixBuilder, seed: int) -> None:
        self.signature = builder.signature
        self._builder, self._seed = builder, seed
        self._max_bin: int | None = None
        self._built: dict[Fold | None, Matrices] = {}

    def metric(self, params: Params) -> Metric[Any]:
        return default_metric(objective_of(params, self.signature)).metric

    def cross_validate(self, params: Params, folds: Sequence[Fold], rounds: int, callbacks: Sequence[Callback]) -> None:
        """Boosts all folds in step. They share one sketch, and their matrices serve until `max_bin` changes."""
        (whole,) = self._matrices(params, None)
        learners = [self._learner(params, self._matrices(params, fold, ref=whole)) for fold in folds]
        boost(learners, rounds, [lambda _: self._builder.heartbeat(), *callbacks])

    def fit(self, params: Params, early_stopping: tuple[Fold, int] | None, advance: Advance) -> xgboost.Booster:
        """The final model. Frees the training rows before it boosts. `early_stopping` is a holdout and a patience."""
        callbacks: list[Callback] = [lambda state: advance(state.done, state.total)]
        holdout, best = None, None
        if early_stopping:
            holdout, patience = early_stopping
            callbacks.append(best := EarlyStopping(self.metric(params), patience))
        self._built = {fold: matrices for fold, matrices in self._built.items() if fold is None and holdout is None}
        learner = self._learner(params, self._matrices(params, holdout))
        self._built.clear()
        self._builder.store.clear()
        release_freed()
        boost([learner], params[ROUNDS], callbacks)
        self._builder.device.confirm(learner.booster)
        # Either copy leaves behind the booster's buffers, which are as long as the rows.
        return learner.booster[: best.rounds] if best else learner.booster.reset()

    def _matrices(self, params: Params, fold: Fold | None, ref: xgboost.DMatrix | None = None) -> Matrices:
        if (max_bin := params.get("max_bin")) != self._max_bin:
            self._max_bin, self._built = max_bin, {}
        if fold not in self._built:
            build = self._builder.build
            if fold is None:
                self._built[fold] = (build(max_bin),)
            else:
                train = build(max_bin, fold.train, ref=ref)
                # Like the metrics, a validation score takes no weights.
                self._built[fold] = train, build(max_bin, fold.validation, ref=train, weighted=False)
        return self._built[fold]

    def _learner(self, params: Params, matrices: Matrices) -> Learner:
        runtime = {"device": self._builder.device.address, "nthread": self._builder.threads}
        settings = {"seed": self._seed} | booster_params(params, self.signature) | runtime
        return Learner(xgboost.Booster(settings, matrices), *matrices)
