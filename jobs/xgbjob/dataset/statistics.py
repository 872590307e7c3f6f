"""What the report shows of the data: aggregates and a bounded sample, never all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.dataset.batch import Batch, concatenate
from xgbjob.dataset.queries import query_sizes
from xgbjob.distributed import collective

_SAMPLE_ROWS = 2000
_SAMPLE_VALUES = 2_000_000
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


def describe(chunks: Sequence[Batch]) -> pl.DataFrame:
    """One worker's part of the column summary."""
    parts = []
    for rows in chunks:
        values = pl.from_numpy(rows.features, orient="row").with_columns(label=rows.label).fill_nan(None)
        wide = values.cast(pl.Float64)
        measures = {
            "count": wide.count(),
            "mean": wide.mean(),
            "var": wide.var(0),
            "min": wide.min(),
            "max": wide.max(),
        }
        part = pl.DataFrame({name: pl.Series(row.row(0), dtype=pl.Float64) for name, row in measures.items()})
        parts.append(part.with_row_index("position"))
    return pl.concat(parts)


def summarise(part: pl.DataFrame) -> pl.DataFrame:
    count, mean = pl.col("count"), pl.col("mean")
    overall = (count * mean).sum() / count.sum()
    squares = (count * (pl.col("var") + (mean - overall) ** 2)).sum()
    return (
        pl.concat(collective.all_gather(part))
        .group_by("position")
        .agg(count.sum(), pl.min("min"), pl.max("max"), mean=overall, deviation=(squares / (count.sum() - 1)).sqrt())
        .sort("position")
        .fill_nan(None)
    )


def sample(chunks: Sequence[Batch], total: int) -> Batch:
    share = min(_SAMPLE_ROWS, _SAMPLE_VALUES // chunks[0].features.shape[1]) / total
    random, picked = np.random.default_rng(collective.rank()), []
    for rows in chunks:
        wanted = min(len(rows), int(np.ceil(share * len(rows))))
        if rows.query is None:
            picked.append(rows[random.choice(len(rows), wanted, replace=False)])
        else:
            # Queries are in the order of their hashes, so the first ones are a random choice.
            ends = np.append(0, np.cumsum(query_sizes(rows)))
            picked.append(rows[: min(ends[np.searchsorted(ends, wanted)], 10 * _SAMPLE_ROWS)])
    return concatenate(collective.all_gather(concatenate(picked)))


def means_by(position: int, scored: Sequence[tuple[Batch, Array]]) -> pl.DataFrame:
    sums = [
        pl.DataFrame({"value": rows.features[:, position], "actual": rows.label, "predicted": predictions, "rows": 1})
        .drop_nans("value")
        .group_by("value")
        .agg(pl.all().cast(pl.Float64).sum())
        .bottom_k(_MAX_GROUPS, by="value")
        for rows, predictions in scored
    ]
    totals = pl.concat(part for parts in collective.all_gather(sums) for part in parts).group_by("value").sum()
    return totals.select("value", pl.col("actual", "predicted") / pl.col("rows")).sort("value").head(_MAX_GROUPS)
