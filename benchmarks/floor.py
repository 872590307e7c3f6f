"""The floor: the same work in plain XGBoost, in one process, with no Spark. It prints the RMSE."""

import json
import sys
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from xgbjob import startup

startup.prepare()  # The floor should not pay for imports that xgbjob avoids.
import xgboost  # noqa: E402

work, output = json.loads(sys.argv[1]), sys.argv[2]


def read(path: str) -> tuple[Any, Any]:
    if path.endswith(".parquet"):
        frame = pl.scan_parquet(path)
    else:
        schema = {name: pl.String if name == "dteday" else pl.Float32 for name in work["columns"]}
        frame = pl.scan_csv(path, has_header=work["header"], schema=schema)
    rows = frame.select(*work["features"], work["label"]).cast(pl.Float32).collect()
    features = rows.drop(work["label"]).to_numpy(order="c")
    if work["device"] == "cuda":
        import cupy

        features = cupy.asarray(features)
    return features, rows[work["label"]].to_numpy()


def fit(params: dict[str, Any], features: Any, labels: Any) -> xgboost.Booster:
    settings = {**params, "device": work["device"]}
    return xgboost.train(settings, xgboost.QuantileDMatrix(features, labels), settings.pop("n_estimators"))


def rmse(booster: xgboost.Booster, features: Any, labels: Any) -> float:
    predictions = booster.inplace_predict(features)
    errors = (predictions.get() if work["device"] == "cuda" else predictions) - labels
    return float(np.sqrt(np.square(errors, dtype=np.float64).mean()))


features, labels = read(work["train"])
folds = np.arange(len(labels)) % 3


def cross_validated(params: dict[str, Any]) -> float:
    held_out = (folds == fold for fold in range(3))
    return sum(rmse(fit(params, features[~out], labels[~out]), features[out], labels[out]) for out in held_out)


best = work["params"]
if grid := work["grid"]:
    best = min((best | dict(zip(grid, values, strict=True)) for values in product(*grid.values())), key=cross_validated)
model = fit(best, features, labels)
model.save_model(f"{output}.ubj")
print(rmse(model, *read(work["evaluation"])))
