"""`tuning.strategy: grid`."""

from itertools import product
from typing import Any

from xgbjob.progress import Advance
from xgbjob.training.boosting import EarlyStopping
from xgbjob.training.parameters import ROUNDS, Params
from xgbjob.tuning.cross_validation import CrossValidation, trial
from xgbjob_api.result import Trial


def search(
    validation: CrossValidation, fixed: Params, grid: dict[str, list[Any]], patience: int | None, advance: Advance
) -> list[Trial]:
    """Fewer rounds are a prefix of more, so one model serves every value of n_estimators."""
    lengths = sorted(set(grid.get(ROUNDS) or [fixed[ROUNDS]]))
    names = sorted(grid.keys() - {ROUNDS}, key=lambda name: (name != "max_bin", name))
    combinations = [dict(zip(names, values, strict=True)) for values in product(*(grid[name] for name in names))]
    trials: list[Trial] = []
    for varied in combinations:
        advance(len(trials), len(combinations) * len(lengths))
        scores = EarlyStopping(validation.metric, patience, at=None if patience else lengths)
        validation.boost({**fixed, **varied}, lengths[-1], [scores])
        for length in lengths:
            params = varied | ({ROUNDS: length} if ROUNDS in grid else {})
            trials.append(trial(params, scores.history.get(length, scores.score)))
    return trials
