"""Chooses parameters by cross-validation, on fold matrices that are built once."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from xgbjob.evaluation.tasks import task_named
from xgbjob.progress import Advance
from xgbjob.training.boosting import ROUNDS, Fold, Params, Trainer, score
from xgbjob.tuning.folds import Cut
from xgbjob_api.faults import invalid_spec
from xgbjob_api.metrics import LOSSES, is_better
from xgbjob_api.result import Trial


@dataclass
class Best:
    """The best score so far, and the round that reached it."""

    metric: str
    score: float = math.nan
    rounds: int = 0

    def offer(self, rounds: int, value: float) -> None:
        if math.isnan(self.score) or is_better(self.metric, value, self.score):
            self.score, self.rounds = value, rounds

    def is_stale(self, rounds: int, patience: float) -> bool:
        return rounds - self.rounds >= patience


class CrossValidation:
    def __init__(self, trainer: Trainer, cuts: Sequence[Cut]) -> None:
        self.metric = task_named(trainer.signature.task).score
        self.features = len(trainer.signature.features)
        self._trainer = trainer
        self._cuts = cuts
        self._folds: dict[int | None, list[Fold]] = {}

    def curve(self, params: Params, rounds: int, checkpoints: Container[int]) -> Iterator[tuple[int, float]]:
        """Boosts all folds in step, and gives their mean score after each of these numbers of rounds."""
        if (bins := params.get("max_bin")) not in self._folds:
            self._folds.clear()
            self._folds[bins] = [self._trainer.fold(params, cut.fit, cut.check) for cut in self._cuts]
        models = [(self._trainer.booster(params, [fold.fit, fold.check]), fold) for fold in self._folds[bins]]
        for done in range(1, rounds + 1):
            for booster, fold in models:
                booster.update(fold.fit, done - 1)
            if done in checkpoints:
                yield done, sum(score(booster, fold) for booster, fold in models) / len(models)


def trial(params: Params, value: float, *, pruned: bool = False) -> Trial:
    return Trial(params=dict(params), score=value if math.isfinite(value) else None, pruned=pruned)


def search_grid(
    validation: CrossValidation, fixed: Params, grid: dict[str, list[Any]], patience: int | None, advance: Advance
) -> list[Trial]:
    """Fewer rounds are a prefix of more, so one model serves every value of n_estimators."""
    lengths = sorted(set(grid.get(ROUNDS) or [fixed[ROUNDS]]))
    names = sorted(grid.keys() - {ROUNDS}, key=lambda name: (name != "max_bin", name))
    combinations = [dict(zip(names, values, strict=True)) for values in product(*(grid[name] for name in names))]
    trials: list[Trial] = []
    for varied in combinations:
        advance(len(trials), len(combinations) * len(lengths))
        best, scores = Best(validation.metric), {}
        checkpoints = range(lengths[-1] + 1) if patience else lengths
        for rounds, value in validation.curve({**fixed, **varied}, lengths[-1], checkpoints):
            best.offer(rounds, value)
            scores[rounds] = best.score if patience else value
            if best.is_stale(rounds, patience or math.inf):
                break
        for length in lengths:
            trials.append(trial(varied | ({ROUNDS: length} if ROUNDS in grid else {}), scores.get(length, best.score)))
    return trials


def winner(trials: Sequence[Trial], metric: str) -> Params:
    """The first of the best."""
    sign = 1 if metric in LOSSES else -1
    scores = {at: sign * each.score for at, each in enumerate(trials) if each.score is not None and not each.pruned}
    if not scores:
        raise invalid_spec(f"no trial of the tuning gave a number for {metric}; check params and tuning.grid")
    return trials[min(scores, key=scores.__getitem__)].params
