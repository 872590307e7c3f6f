"""The one boosting loop, and its callbacks. All workers run it together, each on its own rows."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any

import xgboost

from xgbjob.evaluation.metrics import Metric
from xgbjob.training.allocator import reusing_freed


@dataclass(frozen=True)
class Learner:
    """A booster with its data."""

    booster: xgboost.Booster
    train: xgboost.DMatrix
    validation: xgboost.DMatrix | None = None

    def score(self) -> float:
        """Over all workers' validation rows. XGBoost caches predictions, so only new trees cost time."""
        assert self.validation is not None
        return float(self.booster.eval_set([(self.validation, "validation")]).rpartition(":")[2])


@dataclass(frozen=True)
class Round:
    done: int
    total: int
    learners: Sequence[Learner]

    def score(self) -> float:
        """The learners' mean. If one worker asks for it, all must."""
        return sum(learner.score() for learner in self.learners) / len(self.learners)


Callback = Callable[[Round], bool | None]
"""Called after each round. True stops the boosting, and must be given on all workers or on none."""


def boost(learners: Sequence[Learner], rounds: int, callbacks: Sequence[Callback]) -> None:
    """Boosts the learners in step, from the rounds that they have, until they have `rounds`."""
    with reusing_freed():
        for index in range(learners[0].booster.num_boosted_rounds(), rounds):
            for learner in learners:
                learner.booster.update(learner.train, index)
            state = Round(index + 1, rounds, learners)
            if any(callback(state) for callback in callbacks):
                return


@dataclass
class EarlyStopping:
    """Keeps the best score, and stops `patience` rounds after it. With no patience, it keeps the latest."""

    metric: Metric[Any]
    patience: float | None
    at: Container[int] | None = None
    """The rounds after which to score; by default, all."""
    score: float = math.nan
    rounds: int = 0
    """How many gave that score."""
    history: dict[int, float] = field(default_factory=dict)
    """What `score` was after each round that was scored."""

    def __call__(self, state: Round) -> bool:
        if self.at is not None and state.done not in self.at:
            return False
        score = state.score()
        if self.patience is None or math.isnan(self.score) or self.metric.is_better(score, self.score):
            self.score, self.rounds = score, state.done
        self.history[state.done] = self.score
        return self.patience is not None and state.done - self.rounds >= self.patience
