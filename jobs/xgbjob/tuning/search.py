"""Runs the search that a spec asks for."""

from xgbjob.dataset.folds import Fold
from xgbjob.progress import Advance
from xgbjob.training.parameters import Params
from xgbjob.training.trainer import Trainer
from xgbjob.tuning import grid
from xgbjob.tuning.cross_validation import CrossValidation, best_params
from xgbjob_api.result import Search
from xgbjob_api.spec import JobSpec


def tune(spec: JobSpec, trainer: Trainer, folds: list[Fold], advance: Advance) -> tuple[Params, Search]:
    """The parameters to train with, and the search that chose them."""
    metric, patience = trainer.metric(spec.params), spec.early_stopping_rounds
    validation = CrossValidation(trainer, folds, metric)
    if spec.tuning.grid:
        trials = grid.search(validation, spec.params, spec.tuning.grid, patience, advance)
    else:
        from xgbjob.tuning import auto  # Optuna takes a while to import.

        assert spec.tuning.trials
        trials = auto.search(validation, spec.params, spec.tuning.trials, patience, spec.seed, advance)
    return {**spec.params, **best_params(trials, metric)}, Search(metric=metric.name, folds=len(folds), trials=trials)
