"""Aggregates and bounded samples of the rows, for the report and for planning the training."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.queries import query_sizes
from xgbjob.dataset.store import BatchStore
from xgbjob.distributed import collective

_REPORT_SAMPLE = 2000, 2_000_000
_PILOT_SAMPLE = 16_000, 1_000_000
"""The most rows, and the most feature values."""
_MAX_GROUPS = 400


@dataclass(frozen=True)
class ReportStatistics:
    columns: pl.DataFrame
    """Of the training rows: a row for each feature, then the label, with count, mean, deviation, min and max."""
    train: Batch
    evaluation: Batch
    """Samples, with whole queries."""
    means: dict[str, pl.DataFrame]
    """For each value of a feature, the mean of the actual and predicted label over the evaluation rows."""


class Sampler:
    """A random sample of the batches that it is shown, which are among `total` rows. It keeps queries whole."""

    def __init__(self, empty: Batch, total: int, limits: tuple[int, int] = _REPORT_SAMPLE) -> None:
        self._rows = min(limits[0], limits[1] // empty.features.shape[1])
        self._share = min(1, self._rows / max(total, 1))
        self._random = np.random.default_rng(collective.rank())
        self._picked = [empty]

    def add(self, batch: Batch) -> None:
        wanted = int(np.ceil(self._share * len(batch)))
        if batch.query is None:
            self._picked.append(batch.take(self._random.choice(len(batch), wanted, replace=False)))
        else:
            # Queries are in the order of their hashes, so the first ones are a random choice.
            ends = np.append(0, np.cumsum(query_sizes(batch)))
            self._picked.append(batch.take(np.arange(min(ends[np.searchsorted(ends, wanted)], 10 * self._rows))))

    def own(self) -> Batch:
        return concatenate(self._picked)

    def of_all_workers(self) -> Batch:
        return concatenate(collective.all_gather(self.own()))


@dataclass(frozen=True)
class Profile:
    """What one pass over the training rows shows."""

    columns: pl.DataFrame
    densities: Array
    """For each feature, the share of its values that are not missing."""
    report_sample: Batch
    """Of all workers' rows, as are the two above."""
    pilot_sample: Batch
    """Of this worker's."""


def profile(train: BatchStore, total: int, threads: int) -> Profile:
    """All workers call it together. `total` is the number of their training rows."""
    for_report, for_pilot = Sampler(train.empty, total), Sampler(train.empty, len(train), _PILOT_SAMPLE)
    parts = []
    for batch in train:
        parts.append(_merged(batch.map_slices(partial(_moments, batch), threads)))
        for_report.add(batch)
        for_pilot.add(batch)
    count, mean, squares, low, high = _merged([part for theirs in collective.all_gather(parts) for part in theirs])
    columns = {
        "count": count,
        "mean": np.where(count, mean, np.nan),
        "deviation": np.sqrt(squares / np.where(count > 1, count - 1, np.nan)),
        "min": low,
        "max": high,
    }
    return Profile(
        pl.DataFrame(columns).fill_nan(None), count[:-1] / total, for_report.of_all_workers(), for_pilot.own()
    )


def _moments(batch: Batch, at: slice) -> Array:
    """For each column and the label: the count, mean, sum of squared deviations, minimum and maximum."""
    values = np.empty((batch.features.shape[1] + 1, len(batch.label[at])))
    values[:-1], values[-1] = batch.features[at].T, batch.label[at]
    low, high, missing = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1), np.isnan(values)
    count = values.shape[1] - np.array([np.count_nonzero(column) for column in missing])
    values[missing] = 0
    mean = values.sum(axis=1) / np.maximum(count, 1)
    values -= mean[:, None]
    values[missing] = 0
    return np.array([count, mean, np.einsum("ij,ij->i", values, values), low, high])


def _merged(parts: Sequence[Array]) -> Array:
    counts, means, squares, lows, highs = np.stack(parts, axis=1)
    mean = (counts * means).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    spread = (squares + counts * (means - mean) ** 2).sum(axis=0)
    return np.array([counts.sum(axis=0), mean, spread, np.fmin.reduce(lows), np.fmax.reduce(highs)])


def sums_by(position: int, batch: Batch, predictions: Array) -> pl.DataFrame:
    return (
        pl.DataFrame({"value": batch.features[:, position], "actual": batch.label, "predicted": predictions, "rows": 1})
        .drop_nans("value")
        .group_by("value")
        .agg(pl.all().cast(pl.Float64).sum())
        .bottom_k(_MAX_GROUPS, by="value")
    )


def means_of(sums: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Of what `sums_by` gave on all workers."""
    totals = pl.concat(part for parts in collective.all_gather(sums) for part in parts).group_by("value").sum()
    return totals.select("value", pl.col("actual", "predicted") / pl.col("rows")).sort("value").head(_MAX_GROUPS)
