"""Large Parquet inputs, each written once into .tools/bench."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks import workloads
from benchmarks.workloads import GENERATED, REAL_DATA, Workload
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS

Maker = Callable[[np.random.Generator, int], pl.DataFrame]

_GROUP_ROWS = 100_000
_COORDINATES = [f"{end}_{axis}" for end in ("pickup", "dropoff") for axis in ("longitude", "latitude")]
_LEVELS = (3, 7, 12, 24, 50, 100, 250, 1000)


def _written(name: str, make: Maker, rows: int, seed: int) -> Path:
    path = GENERATED / f"{name}-{rows}-{seed}.parquet"
    if not path.exists():
        GENERATED.mkdir(parents=True, exist_ok=True)
        random, unfinished = np.random.default_rng(seed), path.with_suffix(".unfinished")
        with pq.ParquetWriter(unfinished, make(random, 1).to_arrow().schema, compression="zstd") as writer:
            for first in range(0, rows, _GROUP_ROWS):
                writer.write_table(make(random, min(_GROUP_ROWS, rows - first)).to_arrow())
        unfinished.rename(path)
    return path


def _resampled(trips: pl.DataFrame, random: np.random.Generator, rows: int) -> pl.DataFrame:
    """With noise of 3% on the distance and the fare, and of about 100 m on each coordinate."""
    drawn = trips[random.integers(0, trips.height, rows)]
    return drawn.with_columns(
        *((drawn[name] * random.normal(1, 0.03, rows)).round(2) for name in ("trip_distance", "fare_amount")),
        *((drawn[name] + random.normal(0, 0.001, rows)).round(6) for name in _COORDINATES),
    )


def _trips(file: str, rows: int, seed: int) -> Path:
    trips = pl.read_csv(REAL_DATA / "fare" / file, has_header=False, infer_schema_length=None)
    trips = trips[:, : len(PREPARED_FARE_COLUMNS)]
    trips.columns = list(PREPARED_FARE_COLUMNS)
    return _written("resampled-trips", partial(_resampled, trips), rows, seed)


def fares(rows: int) -> Workload:
    """The real trips resampled, with no evaluation trip among the training ones; or else synthetic trips."""
    if not (REAL_DATA / "fare").is_dir():
        return workloads.synthetic("fare", rows, "parquet")
    files = _trips("taxi_tsmall.csv", rows, seed=0), _trips("taxi_esmall.csv", rows // 4, seed=1)
    return Workload(f"Fare, {rows:,} resampled trips", "fare", *files)


def uniform_noise(random: np.random.Generator, rows: int) -> pl.DataFrame:
    """Ten columns and a label that have nothing to do with one another, so that no order of the rows helps."""
    return pl.DataFrame(random.random((rows, 10), np.float32)).with_columns(y=random.random(rows, np.float32))


def numbers(columns: int) -> Maker:
    """Every column bears on the label, each less than the one before."""

    def make(random: np.random.Generator, rows: int) -> pl.DataFrame:
        values = random.standard_normal((rows, columns), np.float32).round(2)
        label = values @ (2 / np.arange(1, columns + 1, dtype=np.float32)) + values[:, 0] * values[:, 1]
        return pl.DataFrame(values, orient="row").with_columns(y=label + random.standard_normal(rows, np.float32))

    return make


def mostly_categories(random: np.random.Generator, rows: int) -> pl.DataFrame:
    """Two numbers and eight columns of text."""
    frame = numbers(2)(random, rows)
    for count in _LEVELS:
        codes, effects = random.integers(0, count, rows), np.random.default_rng(count).normal(size=count)
        frame = frame.with_columns(
            ("c" + pl.Series(codes).cast(str)).alias(f"text{count}"), y=frame["y"] + effects[codes]
        )
    return frame


def shape(title: str, make: Maker, rows: int) -> Workload:
    """100 rounds of depth 6 on a synthetic table."""
    name = f"synthetic-{title.lower().replace(' ', '-')}"
    files = _written(name, make, rows, seed=0), _written(name, make, rows // 4, seed=1)
    return Workload(f"{title}, {rows:,} synthetic rows", None, *files, params={"n_estimators": 100, "max_depth": 6})
