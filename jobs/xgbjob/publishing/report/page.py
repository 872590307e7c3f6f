"""Puts the report together: one HTML file with no scripts, that loads nothing else."""

import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import xgboost
from jinja2 import Environment, PackageLoader, StrictUndefined

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.evaluation.metrics import Scored
from xgbjob.evaluation.tasks import default_metric, metric_named, task_named
from xgbjob.evaluation.tasks.classification import CONFUSION, ROC
from xgbjob.publishing.report import charts
from xgbjob.publishing.report.charts import Chart
from xgbjob.worker import Trained
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import Feature, Result

_CURVE_POINTS = 24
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


def draw(trained: Trained, booster: xgboost.Booster) -> list[Chart]:
    return list(_charts(trained, booster))


def _charts(trained: Trained, booster: xgboost.Booster) -> Iterator[Chart]:
    signature, sample, evaluation = trained.signature, trained.statistics.evaluation, trained.evaluation
    task, label = task_named(signature.task), signature.label
    predicted = np.asarray(booster.inplace_predict(sample.features))

    if signature.classes:
        yield charts.confusion_matrix(evaluation[CONFUSION], signature.classes)
        if roc_curves := evaluation[ROC].curves:
            yield charts.roc_curves(roc_curves, signature.classes)
    elif task.has_queries:
        yield charts.scores_by_relevance(sample.label, predicted, label)
    else:
        yield charts.predicted_against_actual(sample.label, predicted, label)
        names = [feature.name for feature in signature.features]
        for plot in recipe_named(signature.recipe).plots:
            if plot.feature in trained.statistics.means:
                yield charts.means_by_feature(plot.title, plot.feature, label, trained.statistics.means[plot.feature])
            elif plot.style == "points" and plot.feature in names:
                values = sample.features[:, names.index(plot.feature)]
                yield charts.points_by_feature(plot.title, plot.feature, label, values, sample.label, predicted)

    rounds = sorted({round(at**2) for at in np.linspace(1, booster.num_boosted_rounds() ** 0.5, _CURVE_POINTS)})
    metric = default_metric(trained.params["objective"]).metric
    curves = [
        [metric.of(Scored(rows.label, predictions, rows.query)) for predictions in _staged(booster, rows, rounds)]
        for rows in (trained.statistics.train, sample)
    ]
    yield charts.learning_curve(rounds, np.array(curves[0]), np.array(curves[1]), metric.name)
    if gains := cast(dict[str, float], booster.get_score(importance_type="total_gain")):
        yield charts.importance(gains)
    if trained.search:
        yield charts.tuning_scores(trained.search)


def _staged(booster: xgboost.Booster, rows: Batch, rounds: list[int]) -> Iterator[Array]:
    """The predictions after each number of rounds. Each step starts from the last one's margins."""
    margin = None
    for span in zip([0, *rounds], rounds, strict=False):
        yield booster.inplace_predict(rows.features, iteration_range=span, base_margin=margin)
        margin = booster.inplace_predict(rows.features, iteration_range=span, predict_type="margin", base_margin=margin)


def render(result: Result, trained: Trained, booster: xgboost.Booster, drawn: list[Chart]) -> str:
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
