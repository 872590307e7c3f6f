"""`tuning.strategy: auto`: a seeded Optuna search. Each worker has the study, but the first one decides."""

import math
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from xgbjob.distributed import collective
from xgbjob.progress import Advance
from xgbjob.training.boosting import EarlyStopping, Round
from xgbjob.training.parameters import ROUNDS, Params
from xgbjob.tuning.cross_validation import CrossValidation, trial
from xgbjob_api.result import Trial

_SPACE: dict[str, BaseDistribution] = {
    "learning_rate": FloatDistribution(0.03, 0.2, log=True),
    "max_depth": IntDistribution(3, 10),
    "min_child_weight": FloatDistribution(0.5, 32, log=True),
    "subsample": FloatDistribution(0.5, 1),
    "reg_lambda": FloatDistribution(0.1, 30, log=True),
}
# Column sampling is for wide tables. In a narrow one it mostly hides the feature that a split needs.
_MIN_COLUMNS_AT_A_SPLIT = 10
# A shallow and a deep guess go first, so that even a few trials end well, and the pruner has something to go by.
_PRIOR = {"learning_rate": 0.06, "min_child_weight": 2, "subsample": 0.8, "reg_lambda": 1, "colsample_bynode": 1}
_PRIOR_DEPTHS = (4, 8)
_MAX_ROUNDS = 3000
_SCORE_EVERY = 5
# A model has learnt about its rounds times its learning rate. Trials are compared, and stopped, on that scale.
_PRUNING_STEP = 2.0
_PATIENCE = 2.5


def search(
    validation: CrossValidation, fixed: Params, count: int, patience: int | None, seed: int, advance: Advance
) -> list[Trial]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = dict(_SPACE)
    if (share := _MIN_COLUMNS_AT_A_SPLIT / validation.features) < 1:
        space["colsample_bynode"] = FloatDistribution(max(0.3, share), 1)
    space = {name: values for name, values in space.items() if name not in fixed}
    study = optuna.create_study(
        direction="maximize" if validation.metric.greater_is_better else "minimize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8, multivariate=True),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=3),
    )
    for depth in _PRIOR_DEPTHS:
        study.enqueue_trial({name: _PRIOR.get(name, depth) for name in space})
    trials = []
    for number in range(count if space else 1):
        advance(number, count)
        trials.append(_run_trial(study, study.ask(space), validation, fixed, patience))
    return trials


def _run_trial(
    study: optuna.Study, asked: optuna.Trial, validation: CrossValidation, fixed: Params, patience: int | None
) -> Trial:
    varied: dict[str, Any] = collective.broadcast(lambda: {n: _rounded(value) for n, value in asked.params.items()})
    params = {**fixed, **varied}
    rate, rounds = params["learning_rate"], fixed.get(ROUNDS, _MAX_ROUNDS)
    may_stop = patience is not None or ROUNDS not in fixed
    scores = EarlyStopping(
        validation.metric,
        (patience or _PATIENCE / rate) if may_stop else None,
        at={*range(_SCORE_EVERY, rounds, _SCORE_EVERY), rounds},
    )
    pruning = _Pruning(asked, scores, rate)
    validation.boost(params, rounds, [scores, pruning])
    if pruning.pruned or math.isnan(scores.score):
        study.tell(asked, state=TrialState.PRUNED)
    else:
        study.tell(asked, scores.score)
    return trial(varied | ({} if ROUNDS in fixed else {ROUNDS: scores.rounds}), scores.score, pruned=pruning.pruned)


@dataclass
class _Pruning:
    """A callback that ends a trial which trails the others."""

    asked: optuna.Trial
    scores: EarlyStopping
    rate: float
    step: int = 0
    pruned: bool = False

    def __call__(self, state: Round) -> bool:
        step = int(state.done * self.rate / _PRUNING_STEP)
        if state.done in self.scores.history and step > self.step:
            self.step = step
            self.asked.report(self.scores.score, step)
            self.pruned = collective.broadcast(self.asked.should_prune)
        return self.pruned


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.3g}")
