"""A job's parameters as XGBoost takes them."""

from collections.abc import Mapping
from typing import Any

from xgbjob.evaluation.tasks import default_metric, task_named
from xgbjob_api.result import Signature

Params = Mapping[str, Any]
ROUNDS = "n_estimators"


def objective_of(params: Params, signature: Signature) -> str:
    return str(task_named(signature.task).objective(params, signature.classes)["objective"])


def booster_params(params: Params, signature: Signature) -> dict[str, Any]:
    settings = {**params, **task_named(signature.task).objective(params, signature.classes), "tree_method": "hist"}
    settings["eval_metric"] = default_metric(settings["objective"]).eval_metric
    settings.pop(ROUNDS, None)
    # The plan has restated both constraints by feature, before any had an origin. XGBoost takes positions.
    positions = {feature.plain_name: at for at, feature in enumerate(signature.features)}
    if signs := settings.pop("monotone_constraints", None):
        settings["monotone_constraints"] = f"({','.join(str(signs.get(name, 0)) for name in positions)})"
    if groups := settings.pop("interaction_constraints", None):
        settings["interaction_constraints"] = str([[positions[name] for name in group] for group in groups])
    return settings
