"""How a recipe's defaults combine with what a user wrote."""

from typing import Any

from xgbjob_api.params import DEFAULT_ROUNDS
from xgbjob_api.recipes import recipe_named
from xgbjob_api.spec import JobSpec

DEFAULT_TRIALS = 30


def with_defaults(spec: JobSpec) -> JobSpec:
    """The spec with its recipe's defaults. Those of a layout come later, once the files have been seen."""
    recipe, written = recipe_named(spec.recipe), spec.as_written()

    data = recipe.data | written["data"]
    if not (spec.data.evaluation or spec.data.window or (spec.data.split and spec.data.split.after)):
        data["split"] = {"fraction": recipe.fraction} | data.get("split", {})

    grid = {name: values for name, values in recipe.grid.items() if name not in spec.params} | (spec.tuning.grid or {})
    strategy = spec.tuning.strategy or "grid"
    tuning: dict[str, Any] = {"strategy": strategy, "folds": spec.tuning.folds}
    params = {"n_estimators": DEFAULT_ROUNDS} | recipe.params | spec.params
    if strategy == "auto":
        # Only what the user set is held fixed; the search replaces the recipe's choices.
        tuning["trials"], params = spec.tuning.trials or DEFAULT_TRIALS, spec.params
    elif strategy == "grid" and grid:
        tuning["grid"], params = grid, {name: value for name, value in params.items() if name not in grid}
    else:
        tuning["strategy"] = "none"

    return spec.parse(written | {"data": data, "params": params, "tuning": tuning, "device": spec.training_device})
