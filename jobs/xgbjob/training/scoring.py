"""Scores the evaluation rows, a batch at a time, and merges the workers' metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
import xgboost

from xgbjob.arrays import Array
from xgbjob.dataset import statistics
from xgbjob.dataset.batch import Batch
from xgbjob.dataset.loading import Shard
from xgbjob.distributed import collective
from xgbjob.evaluation import metrics
from xgbjob.evaluation.metrics import Evaluation, Scored
from xgbjob.evaluation.tasks import task_named
from xgbjob.progress import Advance
from xgbjob.training.devices import Device
from xgbjob_api.faults import invalid_data
from xgbjob_api.recipes import recipe_named
from xgbjob_api.result import Signature

Predicted = Sequence[tuple[Batch, Array]]
"""Batches, less their features, with the new model's predictions."""


@dataclass(frozen=True)
class Transformed:
    predicted: Predicted
    sample: Batch
    means: dict[str, pl.DataFrame]
    """The last two are of all workers' rows, for the report."""


def transform(booster: xgboost.Booster, shard: Shard, device: Device, advance: Advance) -> Transformed:
    """Empties the shard's evaluation store."""
    store, plotted = shard.evaluation, _plotted_means(shard.signature)
    sampler, predicted, batches = statistics.Sampler(store.empty, shard.counts.evaluation), [], len(store.heights)
    sums: dict[str, list[pl.DataFrame]] = {name: [] for name in plotted}
    for batch in store.drain():
        predictions = device.predict(booster, batch.features)
        predicted.append((batch.without_features(), predictions))
        sampler.add(batch)
        for name, position in plotted.items():
            sums[name].append(statistics.sums_by(position, batch, predictions))
        advance(len(predicted), batches)
    return Transformed(predicted, sampler.of_all_workers(), {name: statistics.means_of(sums[name]) for name in sums})


def _plotted_means(signature: Signature) -> dict[str, int]:
    wanted = {plot.feature for plot in recipe_named(signature.recipe).plots if plot.style == "means"}
    return {
        feature.name: position
        for position, feature in enumerate(signature.features)
        if feature.name in wanted and feature.categories is None and signature.task == "regression"
    }


def evaluate(predicted: Predicted, signature: Signature) -> Evaluation | None:
    """Over all workers' rows. None where there are none, and on all workers but the first."""
    wanted, parts = task_named(signature.task).metrics, []
    own = [metrics.partials(wanted, Scored(batch.label, predictions, batch.query)) for batch, predictions in predicted]
    for theirs in collective.broadcast_each(own):
        parts += theirs if collective.rank() == 0 else []
    if not parts:
        return None
    evaluation = metrics.merge(wanted, parts)
    if not all(map(math.isfinite, evaluation.metrics.values())):
        raise invalid_data("the model's predictions are not numbers; lower params.learning_rate, or rescale the label")
    return evaluation
