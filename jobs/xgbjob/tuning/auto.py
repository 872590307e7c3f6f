"""`tuning.strategy: auto`: a seeded Optuna search. Each worker has the study, but the first one decides."""

import math
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from xgbjob.distributed import collective
from xgbjob.progress import Advance
from xgbjob.training.boosting import ROUNDS, Params
from xgbjob.tuning.grid import Best, CrossValidation, trial
from xgbjob_api.metrics import LOSSES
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
_GUESS = {"learning_rate": 0.06, "min_child_weight": 2, "subsample": 0.8, "reg_lambda": 1, "colsample_bynode": 1}
_GUESSED_DEPTHS = (4, 8)
_MAX_ROUNDS = 3000
_CHECK_EVERY = 5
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
        direction="minimize" if validation.metric in LOSSES else "maximize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8, multivariate=True),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=3),
    )
    for depth in _GUESSED_DEPTHS:
        study.enqueue_trial({name: _GUESS.get(name, depth) for name in space})
    trials = []
    for number in range(count if space else 1):
        advance(number, count)
        trials.append(_try(study, study.ask(space), validation, fixed, patience))
    return trials


def _try(
    study: optuna.Study, asked: optuna.Trial, validation: CrossValidation, fixed: Params, patience: int | None
) -> Trial:
    varied: dict[str, Any] = collective.broadcast(lambda: {n: _rounded(value) for n, value in asked.params.items()})
    params = {**fixed, **varied}
    rate, rounds = params["learning_rate"], fixed.get(ROUNDS, _MAX_ROUNDS)
    checkpoints = {*range(_CHECK_EVERY, rounds, _CHECK_EVERY), rounds}
    may_stop = patience is not None or ROUNDS not in fixed
    best, step, pruned = Best(validation.metric), 0, False
    for done, value in validation.curve(params, rounds, checkpoints):
        if not may_stop:
            best = Best(validation.metric)
        best.offer(done, value)
        if may_stop and best.is_stale(done, patience or _PATIENCE / rate):
            break
        if step < (step := int(done * rate / _PRUNING_STEP)):
            asked.report(best.score, step)
            if pruned := collective.broadcast(asked.should_prune):
                break
    if pruned or math.isnan(best.score):
        study.tell(asked, state=TrialState.PRUNED)
    else:
        study.tell(asked, best.score)
    return trial(varied | ({} if ROUNDS in fixed else {ROUNDS: best.rounds}), best.score, pruned=pruned)


def _rounded(value: float) -> float:
    return value if isinstance(value, int) else float(f"{value:.3g}")
