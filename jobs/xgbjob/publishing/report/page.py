"""Puts the report together: one HTML file with no scripts, that loads nothing else."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import xgboost
from jinja2 import Environment, PackageLoader, StrictUndefined

from xgbjob.evaluation.tasks import metric_named, task_named
from xgbjob.worker import Trained
from xgbjob_api.result import Feature, Result

if TYPE_CHECKING:
    from xgbjob.publishing.report.charts import Chart

_SAMPLE_ROWS = 10
_SAMPLE_COLUMNS = 30
_SUMMARY_ROWS = 500
_TRIAL_ROWS = 10


def _number(value: object) -> str:
    if not isinstance(value, int | float) or isinstance(value, bool):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    if abs(value) < 1e15 and (value == round(value) or abs(value) >= 10_000):
        return f"{round(value):,}" if abs(value) >= 10_000 else str(round(value))
    return f"{value:.5g}"


_environment = Environment(
    loader=PackageLoader("xgbjob.publishing", "report"), autoescape=True, undefined=StrictUndefined
)
_environment.filters["number"] = _number
_template = _environment.get_template("page.html")


def render(result: Result, trained: Trained, booster: xgboost.Booster, drawn: list["Chart"]) -> str:
    signature, sample = result.signature, trained.statistics.evaluation[:_SAMPLE_ROWS]
    outputs = task_named(signature.task).outputs(booster.inplace_predict(sample.features), signature.classes)
    label = Feature(name=signature.label, column=signature.label, categories=signature.classes)
    features = signature.features[:_SAMPLE_COLUMNS]
    summary = list(zip([*signature.features, label], trained.statistics.columns.to_dicts(), strict=True))

    trials = []
    if result.tuning:
        loss = metric_named(result.tuning.metric).loss
        trials = sorted(
            enumerate(result.tuning.trials, 1),
            key=lambda item: (item[1].pruned, math.inf if item[1].score is None else loss(item[1].score)),
        )

    return _template.render(
        result=result,
        stages={stage: seconds for stage, seconds in result.timings.document().items() if stage != "total"},
        charts=drawn,
        summary=[summary[-1], *summary[:-1][:_SUMMARY_ROWS]],
        trials=trials[:_TRIAL_ROWS],
        sample_features=features,
        samples=[
            {
                "actual": _decoded(label, sample.label[row]),
                "predicted": outputs[0][row],
                "confidence": max((column[row] for column in outputs[1:]), default=None),
                "features": [_decoded(feature, sample.features[row, at]) for at, feature in enumerate(features)],
            }
            for row in range(len(sample))
        ],
    )


def _decoded(feature: Feature, value: Any) -> object:
    return str(feature.categories[int(value)]) if feature.categories and not np.isnan(value) else float(value)
