"""Every other feature, through its command, at one size and at ten times that. All data is synthetic."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from benchmarks import workloads
from benchmarks.measuring import ROOT, Measurement, print_header, print_row, xgbjob
from tests.harness.minio import loopback_minio
from xgbjob.publishing.run_store import RunStore

Spec = dict[str, Any]
FEW_ROUNDS = {"n_estimators": 20, "max_depth": 6}
_random = np.random.default_rng(0)


def _numbers(rows: int, columns: int) -> pl.DataFrame:
    values = _random.normal(size=(rows, columns)).round(4)
    return pl.DataFrame(values).with_columns(y=values[:, :3].sum(axis=1) + _random.normal(size=rows).round(4))


def _own_table(frame: pl.DataFrame, folder: Path, **data: Any) -> Spec:
    frame.write_csv(folder / "table.csv")
    return {"data": {"train": "table.csv", "label": "y", **data}, "params": FEW_ROUNDS}


def prepared(form: str) -> Callable[[int, Path], Spec]:
    return lambda rows, _: {
        "recipe": "fare",
        "data": {"train": workloads.sample("fare", rows, form)},
        "params": FEW_ROUNDS,
    }


def in_a_bucket(rows: int, _: Path) -> Spec:
    uri = RunStore("s3://bench").write(f"{rows}.csv", workloads.sample("fare", rows).read_bytes())
    return {"recipe": "fare", "data": {"train": uri}, "params": FEW_ROUNDS, "output": {"uri": f"{uri}-models"}}


def raw_trips(rows: int, folder: Path) -> Spec:
    when = pl.datetime(2015, "month", "day", "hour", _random.integers(0, 60, rows), _random.integers(0, 60, rows))
    trips = pl.scan_parquet(workloads.sample("fare", rows, "parquet")).collect()
    trips = trips.with_columns(tpep_pickup_datetime=when, tpep_dropoff_datetime=when, total_amount="fare_amount")
    trips.drop("hour", "year", "month", "day", "day_of_week", "is_weekend").write_csv(
        folder / "trips.csv", datetime_format="%Y-%m-%d %H:%M:%S"
    )
    return {"recipe": "fare", "data": {"train": "trips.csv"}, "params": FEW_ROUNDS}


def many_files(files: int, folder: Path) -> Spec:
    (folder / "parts").mkdir()
    for number, part in enumerate(_numbers(files * 50, 10).iter_slices(50)):
        part.write_csv(folder / f"parts/{number}.csv")
    return {"data": {"train": "parts", "label": "y"}, "params": FEW_ROUNDS}


def wide(columns: int, folder: Path) -> Spec:
    return _own_table(_numbers(10_000, columns), folder)


def categories(rows: int, folder: Path) -> Spec:
    texts = {f"text{count}": "c" + pl.Series(_random.integers(0, count, rows)).cast(str) for count in (10, 500, 20_000)}
    return _own_table(_numbers(rows, 5).with_columns(**texts), folder)


def ranking(rows: int, folder: Path) -> Spec:
    frame = _numbers(rows, 20).with_columns(pl.col("y").clip(0, 4).floor(), query=pl.row_index() // 25)
    return _own_table(frame, folder, group="query") | {"task": "ranking"}


def classes(rows: int, folder: Path) -> Spec:
    return _own_table(_numbers(rows, 20).with_columns(pl.col("y") > 0), folder) | {"task": "classification"}


def auto(rows: int, folder: Path) -> Spec:
    return _own_table(_numbers(rows, 10), folder) | {"params": {}, "tuning": {"strategy": "auto"}}


CASES: dict[str, tuple[str, int, Callable[[int, Path], Spec]]] = {
    "csv": ("Prepared fares, CSV: {:,} rows", 1_000_000, prepared("csv")),
    "parquet": ("Prepared fares, Parquet: {:,} rows", 1_000_000, prepared("parquet")),
    "s3": ("The CSV from and to MinIO: {:,} rows", 1_000_000, in_a_bucket),
    "raw": ("Raw TLC CSV: {:,} rows", 500_000, raw_trips),
    "files": ("{:,} files of 50 rows", 1_000, many_files),
    "wide": ("10,000 rows of {:,} columns", 200, wide),
    "categories": ("20,510 categories: {:,} rows", 200_000, categories),
    "ranking": ("Ranking: {:,} rows", 100_000, ranking),
    "classes": ("Classification: {:,} rows", 200_000, classes),
    "auto": ("`auto` tuning: {:,} rows", 5_000, auto),
}


def _report(title: str, taken: Measurement, timings: dict[str, float] | None = None) -> None:
    stages = [f"{timings[stage]:.1f} s" if timings else "" for stage in ("startup", "load", "save")]
    print_row(title, f"{taken.seconds:.1f} s", *stages, f"{taken.megabytes:,.0f} MB")


def _train(name: str, size: int, folder: Path) -> None:
    title, _, make = CASES[name]
    taken, result = workloads.train(spec := make(size, folder), folder)
    _report(title.format(size), taken, result["timings"])
    if name == "csv":
        scoring = xgbjob("predict", folder / "models", spec["data"]["train"], "--output", folder / "scored.csv")
        _report(f"`predict`, CSV to CSV: {size:,} rows", scoring)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    names = parser.parse_args().cases or list(CASES)

    workloads.warm_up()
    print_header("Command", "Median of 9")
    for line in (["--help"], ["validate", ROOT / "examples/own-table.yaml"]):
        print_row(f"`xgbjob {line[0]}`", f"{median(xgbjob(*line).seconds for _ in range(9)):.2f} s")
    print_header("Work", "Whole command", "Start-up", "Load", "Save", "Memory")
    with tempfile.TemporaryDirectory() as home, loopback_minio(Path(home)) as minio:
        (minio.folder / "bench").mkdir()
        os.environ.update(minio.environment)
        for name in names:
            for size in (CASES[name][1], CASES[name][1] * 10):
                with tempfile.TemporaryDirectory() as folder:
                    _train(name, size, Path(folder))


if __name__ == "__main__":
    main()
