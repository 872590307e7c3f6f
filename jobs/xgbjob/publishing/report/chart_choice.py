"""Which charts a run gets, and what each is drawn from."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import cast

import numpy as np
import xgboost

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch
from xgbjob.evaluation.metrics import Scored
from xgbjob.evaluation.tasks import default_metric, task_named
from xgbjob.evaluation.tasks.classification import CONFUSION, ROC
from xgbjob.publishing.report import charts
from xgbjob.publishing.report.charts import Chart
from xgbjob.worker import Trained
from xgbjob_api.recipes import Plot, recipe_named

_CURVE_POINTS = 24


def charts_for(trained: Trained, booster: xgboost.Booster) -> dict[str, Callable[[], Chart | None]]:
    """By name, and not yet drawn, so that each can fail alone. One with nothing to show gives None."""
    signature, sample, evaluation = trained.signature, trained.statistics.evaluation, trained.evaluation
    classes, label, search = signature.classes, signature.label, trained.search
    predicted = cache(lambda: np.asarray(booster.inplace_predict(sample.features)))

    chosen: dict[str, Callable[[], Chart | None]] = {}
    if classes:
        chosen["confusion matrix"] = lambda: charts.confusion_matrix(evaluation[CONFUSION], classes)
        chosen["ROC curve"] = lambda: charts.roc_curves(curves, classes) if (curves := evaluation[ROC].curves) else None
    elif task_named(signature.task).has_queries:
        chosen["score against relevance"] = lambda: charts.scores_by_relevance(sample.label, predicted(), label)
    else:
        chosen["predicted against actual"] = lambda: charts.predicted_against_actual(sample.label, predicted(), label)
        for plot in recipe_named(signature.recipe).plots:
            chosen[plot.title] = partial(_by_feature, plot, trained, predicted)
    chosen["learning curve"] = partial(_learning_curve, trained, booster)
    chosen["feature importance"] = partial(_importance, booster)
    if search:
        chosen["tuning scores"] = partial(charts.tuning_scores, search)
    return chosen


def _by_feature(plot: Plot, trained: Trained, predicted: Callable[[], Array]) -> Chart | None:
    label, sample, means = trained.signature.label, trained.statistics.evaluation, trained.statistics.means
    names = [feature.name for feature in trained.signature.features]
    if plot.feature in means:
        return charts.means_by_feature(plot.title, plot.feature, label, means[plot.feature])
    if plot.style == "points" and plot.feature in names:
        values = sample.features[:, names.index(plot.feature)]
        return charts.points_by_feature(plot.title, plot.feature, label, values, sample.label, predicted())
    return None


def _importance(booster: xgboost.Booster) -> Chart | None:
    gains = cast(dict[str, float], booster.get_score(importance_type="total_gain"))
    return charts.importance(gains) if gains else None


def _learning_curve(trained: Trained, booster: xgboost.Booster) -> Chart:
    rounds = sorted({round(at**2) for at in np.linspace(1, booster.num_boosted_rounds() ** 0.5, _CURVE_POINTS)})
    metric = default_metric(trained.params["objective"]).metric
    curves = [
        [metric.of(Scored(rows.label, predictions, rows.query)) for predictions in _staged(booster, rows, rounds)]
        for rows in (trained.statistics.train, trained.statistics.evaluation)
    ]
    return charts.learning_curve(rounds, np.array(curves[0]), np.array(curves[1]), metric.name)


def _staged(booster: xgboost.Booster, rows: Batch, rounds: list[int]) -> Iterator[Array]:
    """The predictions after each number of rounds. Each step starts from the last one's margins."""
    margin = None
    for span in zip([0, *rounds], rounds, strict=False):
        yield booster.inplace_predict(rows.features, iteration_range=span, base_margin=margin)
        margin = booster.inplace_predict(rows.features, iteration_range=span, predict_type="margin", base_margin=margin)
