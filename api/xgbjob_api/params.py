"""XGBoost's parameters. XGBoost only warns about a name it does not know, so they are checked here."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, WithJsonSchema

from xgbjob_api.base import FREE_FORM, explain
from xgbjob_api.faults import suggest

_Count = Annotated[int, Field(ge=0, lt=2**31)]
_Positive = Annotated[int, Field(ge=1, lt=2**31)]
_Amount = Annotated[float, Field(ge=0)]
_Share = Annotated[float, Field(gt=0, le=1)]
_Chance = Annotated[float, Field(ge=0, le=1)]

OBJECTIVES = {
    "regression": (
        "reg:squarederror",
        "reg:squaredlogerror",
        "reg:absoluteerror",
        "reg:pseudohubererror",
        "reg:quantileerror",
        "reg:logistic",
        "reg:gamma",
        "reg:tweedie",
        "count:poisson",
    ),
    "classification": ("binary:logistic", "multi:softprob", "multi:softmax"),
    "ranking": ("rank:ndcg", "rank:map", "rank:pairwise"),
}

TYPES: dict[str, Any] = {
    "n_estimators": _Positive,
    "learning_rate": Annotated[float, Field(gt=0)],
    "max_depth": _Count,
    "max_leaves": _Count,
    "max_bin": Annotated[int, Field(ge=2, lt=2**31)],
    "grow_policy": Literal["depthwise", "lossguide"],
    "gamma": _Amount,
    "min_child_weight": _Amount,
    "max_delta_step": _Amount,
    "subsample": _Share,
    "sampling_method": Literal["uniform", "gradient_based"],
    "colsample_bytree": _Share,
    "colsample_bylevel": _Share,
    "colsample_bynode": _Share,
    "reg_alpha": _Amount,
    "reg_lambda": _Amount,
    "scale_pos_weight": _Amount,
    "base_score": float,
    "seed": _Count,
    "num_parallel_tree": _Positive,
    "max_cat_to_onehot": _Positive,
    "max_cat_threshold": _Positive,
    "max_cached_hist_node": _Positive,
    "monotone_constraints": str | list[Literal[-1, 0, 1]] | dict[str, Literal[-1, 0, 1]],
    "interaction_constraints": str | list[list[int | str]],
    "tree_method": Literal["hist", "auto", "gpu_hist"],
    "booster": Literal["gbtree", "dart"],
    "sample_type": Literal["uniform", "weighted"],
    "normalize_type": Literal["tree", "forest"],
    "rate_drop": _Chance,
    "skip_drop": _Chance,
    "one_drop": bool,
    "verbosity": Literal[0, 1, 2, 3],
    "objective": str,
    "huber_slope": Annotated[float, Field(gt=0)],
    "quantile_alpha": _Chance,
    "tweedie_variance_power": Annotated[float, Field(ge=1, lt=2)],
    "lambdarank_pair_method": Literal["mean", "topk"],
    "lambdarank_num_pair_per_sample": _Positive,
    "lambdarank_normalization": bool,
    "lambdarank_score_normalization": bool,
    "ndcg_exp_gain": bool,
}

ALIASES = {
    "eta": "learning_rate",
    "min_split_loss": "gamma",
    "alpha": "reg_alpha",
    "lambda": "reg_lambda",
    "random_state": "seed",
    "num_round": "n_estimators",
    "num_boost_round": "n_estimators",
}

_SET_ELSEWHERE = {
    **dict.fromkeys(("device", "use_gpu", "gpu_id", "predictor"), "set device and executors.gpus"),
    **dict.fromkeys(("nthread", "n_jobs"), "set executors.cores"),
    "num_workers": "set executors.instances",
    "missing": "an empty value is missing, and data.csv.nullValues adds other spellings",
    "enable_categorical": "text columns are categories already, and data.categorical adds others",
    "early_stopping_rounds": "set earlyStoppingRounds",
    "num_class": "it is counted from the label",
    "eval_metric": "every metric of the task is reported",
}

DEFAULT_ROUNDS = 100


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(TYPES[name], config=ConfigDict(allow_inf_nan=False))


def _value(name: str, value: object) -> Any:
    # Not strict: YAML 1.1, which kubectl reads, takes 1e-3 for text.
    try:
        checked = _adapter(name).validate_python(value, strict=isinstance(value, bool))
    except ValidationError as error:
        raise ValueError(explain(error, name)) from None
    # Both older spellings mean the histogram method; `device` says where it runs.
    return "hist" if name == "tree_method" else checked


def _by_canonical_name(written: dict[str, Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for spelling, value in written.items():
        name = ALIASES.get(spelling, spelling)
        if name in _SET_ELSEWHERE:
            raise ValueError(f"{name!r} cannot be set here; {_SET_ELSEWHERE[name]}")
        if name not in TYPES:
            raise ValueError(f"unknown parameter {name!r}; {suggest(name, [*TYPES, *ALIASES])}")
        if name in named:
            raise ValueError(f"{name!r} is given twice, under two of its names")
        named[name] = value
    return dict(sorted(named.items()))


def _params(written: dict[str, Any]) -> dict[str, Any]:
    return {name: _value(name, value) for name, value in _by_canonical_name(written).items() if value is not None}


def _grid(written: dict[str, list[Any]]) -> dict[str, list[Any]]:
    return {name: [_value(name, value) for value in values] for name, values in _by_canonical_name(written).items()}


FreeMap = Annotated[dict[str, Any], WithJsonSchema({"type": "object", **FREE_FORM})]
Params = Annotated[FreeMap, AfterValidator(_params)]
Grid = Annotated[
    dict[str, Annotated[list[Annotated[Any, WithJsonSchema(FREE_FORM)]], Field(min_length=1)]], AfterValidator(_grid)
]
