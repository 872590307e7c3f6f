"""Plain XGBoost: the same work in one process, with no Spark and the rows in file order. It prints a JSON object."""

import argparse
import gc
import json
import os
import re
import sys
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

# It should not pay for imports that xgbjob avoids.
sys.modules.update(sklearn=None, pandas=None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402
import xgboost  # noqa: E402

_BATCH_VALUES = 2**24

parser = argparse.ArgumentParser()
parser.add_argument("work", type=json.loads, help="what benchmarks.workloads.Workload.description gives")
parser.add_argument("output")
parser.add_argument("--batches", action="store_true", help="keep no rows, and only train")
arguments = parser.parse_args()
work = arguments.work


def scan(path: str) -> pl.LazyFrame:
    if path.endswith(".parquet"):
        frame = pl.scan_parquet(path)
    else:
        schema = {name: pl.String if name == "dteday" else pl.Float32 for name in work["columns"]}
        frame = pl.scan_csv(path, has_header=work["header"], schema=schema)
    return frame.select(*work["features"], work["label"])


categories = {
    name: pl.Enum(scan(work["train"]).select(name).unique().sort(name).collect().to_series())
    for name, kind in scan(work["train"]).collect_schema().items()
    if kind == pl.String
}
feature_types = ["c" if name in categories else "q" for name in work["features"]]


def read(frame: pl.LazyFrame) -> tuple[Any, Any]:
    codes = (pl.col(name).cast(kind, strict=False).to_physical() for name, kind in categories.items())
    rows = frame.with_columns(codes).cast(pl.Float32).collect()
    return rows.drop(work["label"]).to_numpy(order="c"), rows[work["label"]].to_numpy()


class Batches(xgboost.DataIter):
    def __init__(self, frame: pl.LazyFrame) -> None:
        super().__init__(release_data=True)
        self.frame, self.offset, self.size = frame, 0, _BATCH_VALUES // len(feature_types)

    def reset(self) -> None:
        self.offset = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        features, labels = read(self.frame.slice(self.offset, self.size))
        if len(labels):
            input_data(data=features, label=labels, feature_types=feature_types)
            self.offset += self.size
        return bool(len(labels))


def boost(params: dict[str, Any], matrix: xgboost.DMatrix) -> xgboost.Booster:
    settings = dict(params)
    return xgboost.train(settings, matrix, settings.pop("n_estimators"))


def fit(params: dict[str, Any], features: Any, labels: Any) -> xgboost.Booster:
    return boost(
        params, xgboost.QuantileDMatrix(features, labels, feature_types=feature_types, enable_categorical=True)
    )


def rmse(booster: xgboost.Booster, features: Any, labels: Any) -> float:
    return float(np.sqrt(np.square(booster.inplace_predict(features) - labels, dtype=np.float64).mean()))


def tuned(features: Any, labels: Any) -> dict[str, Any]:
    if not (grid := work["grid"]):
        return dict(work["params"])
    folds = np.arange(len(labels)) % 3

    def cross_validated(params: dict[str, Any]) -> float:
        held_out = (folds == fold for fold in range(3))
        return sum(rmse(fit(params, features[~out], labels[~out]), features[out], labels[out]) for out in held_out)

    candidates = (work["params"] | dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    return dict(min(candidates, key=cross_validated))


def in_memory() -> dict[str, float]:
    rows = read(scan(work["train"]))
    params, started = tuned(*rows), time.perf_counter()
    model = fit(params, *rows)
    seconds = time.perf_counter() - started
    model.save_model(arguments.output)
    return {"trainSeconds": seconds, "rmse": rmse(model, *read(scan(work["evaluation"])))}


def in_batches() -> dict[str, float]:
    matrix = xgboost.QuantileDMatrix(Batches(scan(work["train"])), enable_categorical=True)
    boost(work["params"], matrix).save_model(arguments.output)
    # Not getrusage, whose peak starts from that of the parent process.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"peakMemoryBytes": int(kibibytes) * 1024}


print(json.dumps(in_batches() if arguments.batches else in_memory()))
