"""A job's parameters as XGBoost takes them."""

from collections.abc import Mapping
from typing import Any

from xgbjob.evaluation.tasks import default_metric, task_named
from xgbjob_api.faults import invalid_spec, suggest
from xgbjob_api.result import Signature

Params = Mapping[str, Any]
ROUNDS = "n_estimators"


def objective_of(params: Params, signature: Signature) -> str:
    return str(task_named(signature.task).objective(params, signature.classes)["objective"])


def booster_params(params: Params, signature: Signature) -> dict[str, Any]:
    settings = {**params, **task_named(signature.task).objective(params, signature.classes), "tree_method": "hist"}
    settings["eval_metric"] = default_metric(settings["objective"]).eval_metric
    settings.pop(ROUNDS, None)
    names = [feature.name for feature in signature.features]
    for name in settings.keys() & {"monotone_constraints", "interaction_constraints"}:
        settings[name] = _constraint(settings[name], names)
    return settings


def _constraint(value: Any, names: list[str]) -> str:
    """In XGBoost's own notation, which has positions for names."""

    def position(feature: int | str) -> int:
        if isinstance(feature, str) and feature not in names:
            raise invalid_spec(f"a constraint names {feature!r}, which is not a feature; {suggest(feature, names)}")
        return names.index(feature) if isinstance(feature, str) else feature

    if isinstance(value, dict):
        signs = {position(name): sign for name, sign in value.items()}
        value = [signs.get(at, 0) for at in range(len(names))]
    if isinstance(value, str):
        return value
    if value and isinstance(value[0], list):
        return str([list(map(position, group)) for group in value])
    return f"({','.join(map(str, value))})" if value else ""
