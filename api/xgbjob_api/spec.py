"""An XGBoostTrainingJob as a user writes it. `defaults.with_defaults` fills in the rest."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from xgbjob_api.base import SpecModel, rules
from xgbjob_api.data import Data
from xgbjob_api.faults import suggest
from xgbjob_api.locations import OutputLocation
from xgbjob_api.metrics import METRICS, Metric, TaskName
from xgbjob_api.params import OBJECTIVES, Grid, Params
from xgbjob_api.recipes import recipe_named
from xgbjob_api.retrain import Retrain
from xgbjob_api.runtime import CUDA_NEEDS_A_GPU, RuntimeSpec

GROUP = "xgbjob.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "XGBoostTrainingJob"
PLURAL = "xgboosttrainingjobs"

MAX_TRIALS = 1000

_LABEL_OR_RECIPE = "data.label is required without a recipe"
_ACCEPT_IS_EMPTY = "give threshold, maxRegressionPercent or minRows"
_TRIALS_UNUSED = "trials is only for strategy auto"
_RANKING_NEEDS_GROUP = "task ranking requires data.group"


class Tuning(SpecModel):
    # No rule can name grid: CEL does not see a field whose values have no type.
    model_config = rules(("!has(self.trials) || (has(self.strategy) && self.strategy == 'auto')", _TRIALS_UNUSED))

    strategy: Literal["none", "grid", "auto"] | None = None
    """How parameters are chosen. Default: grid when the job or its recipe has a grid, else none."""
    grid: Grid | None = None
    """Values to try for each parameter. Every combination is cross-validated on the training rows."""
    trials: int | None = Field(default=None, ge=1, le=MAX_TRIALS)
    """How many sets of parameters strategy auto tries. Default: 30."""
    folds: int = Field(default=3, ge=2, le=20)
    """The number of cross-validation folds."""

    @model_validator(mode="after")
    def _grid_is_usable(self) -> Self:
        if self.grid is not None and self.strategy not in (None, "grid"):
            raise ValueError("grid is only for strategy grid")
        if self.trials and self.strategy != "auto":
            raise ValueError(_TRIALS_UNUSED)
        if (size := math.prod(map(len, (self.grid or {}).values()))) > MAX_TRIALS:
            raise ValueError(f"grid has {size:,} combinations; the limit is {MAX_TRIALS:,}")
        return self


class Output(SpecModel):
    uri: OutputLocation
    """The folder that holds this job's runs and its latest.json: a path, pvc://, s3://, gs:// or az://."""
    pin: str | None = Field(default=None, pattern=r"^[a-z0-9][-a-z0-9]*$", max_length=63)
    """The runId of an earlier run to serve as the latest. While it is set, nothing is trained."""


class Accept(SpecModel):
    model_config = rules(
        ("has(self.threshold) || has(self.maxRegressionPercent) || has(self.minRows)", _ACCEPT_IS_EMPTY)
    )

    metric: Metric | None = None
    """The metric to judge by. Default: rmse, auc or ndcg, by task."""
    threshold: float | None = None
    """The worst value that is accepted."""
    max_regression_percent: float | None = Field(default=None, ge=0)
    """How much worse than the current model, scored again on this run's evaluation rows, a model may be."""
    min_rows: int = Field(default=30, ge=1)
    """The fewest evaluation rows on which a model is judged, or compared with the current one. Default: 30."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if self.threshold is None and self.max_regression_percent is None and "min_rows" not in self.model_fields_set:
            raise ValueError(_ACCEPT_IS_EMPTY)
        return self


class JobSpec(RuntimeSpec):
    model_config = rules(
        ("has(self.recipe) || has(self.data.label)", _LABEL_OR_RECIPE),
        ("!has(self.task) || self.task != 'ranking' || has(self.data.group)", _RANKING_NEEDS_GROUP),
        (
            "!has(self.device) || self.device != 'cuda' || !has(self.executors) || !has(self.executors.gpus)"
            " || self.executors.gpus > 0",
            CUDA_NEEDS_A_GPU,
        ),
    )

    recipe: Literal["fare", "rental"] | None = None
    """A set of defaults for the other fields: NYC taxi fares or bike rentals. Leave it out for your own table."""
    data: Data
    """The rows and columns to learn from."""
    task: TaskName = "regression"
    """What kind of label is predicted."""
    params: Params = {}
    """XGBoost's parameters, by its own names. An unknown name is refused."""
    early_stopping_rounds: int | None = Field(default=None, ge=1)
    """Stops after this many rounds with no gain on a tenth of the training rows, and keeps the best round."""
    tuning: Tuning = Field(default_factory=Tuning)
    """A search for the best parameters."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds the split, the folds and XGBoost's sampling."""
    output: Output
    """Where models are published."""
    accept: Accept | None = None
    """A gate: a model that fails it is kept with its report, but does not become the latest."""
    retrain: Retrain = Field(default_factory=Retrain)
    """When to train again though no other field has changed."""

    @property
    def has_folds(self) -> bool:
        """Of a spec with its defaults, as is the next."""
        return self.tuning.strategy != "none" or self.early_stopping_rounds is not None

    @property
    def splits_by_hash(self) -> bool:
        """Whether a hash decides the rows' sides, or their folds."""
        return not self.data.split.after if self.data.split else self.has_folds

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        if not self.recipe and not self.data.label:
            raise ValueError(_LABEL_OR_RECIPE)
        if self.task == "ranking" and not self.data.group:
            raise ValueError(_RANKING_NEEDS_GROUP)
        if self.data.positive_label is not None and self.task != "classification":
            raise ValueError("data.positiveLabel is only for task classification")
        if self.accept and (metric := self.accept.metric) and metric not in METRICS[self.task]:
            raise ValueError(f"accept.metric: {self.task} has no {metric}; {suggest(metric, METRICS[self.task])}")
        grid = self.tuning.grid or {}
        if both := sorted(grid.keys() & self.params.keys()):
            raise ValueError(f"{both[0]} is in both params and tuning.grid; remove one")
        allowed = OBJECTIVES[self.task]
        for objective in grid.get("objective", [self.params.get("objective")]):
            if objective is not None and objective not in allowed:
                raise ValueError(f"{objective!r} is not an objective for {self.task}; {suggest(objective, allowed)}")
            if objective == "reg:quantileerror" and "quantile_alpha" not in {*grid, *self.params}:
                raise ValueError("reg:quantileerror needs params.quantile_alpha")
        if self.tuning.strategy == "grid" and not (grid or recipe_named(self.recipe).grid):
            raise ValueError("tuning.strategy is grid, so tuning.grid is required")
        return self
