"""Has the xgbjob that Python imports write the folders beside this file. See README.md."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent
# A run's hashes cover its inputs' paths and times and its output's path, so the tests put each folder back as it was.
ROOT = Path("/tmp/xgbjob-stored")
MODIFIED = 1_700_000_000
SMALL = {"n_estimators": 6, "max_depth": 3, "learning_rate": 0.5}
ROWS_TO_SCORE = 40


def xgbjob(*arguments, status=0):
    done = subprocess.run([sys.executable, "-m", "xgbjob", *map(str, arguments)], cwd=ROOT, check=False)
    assert done.returncode == status, arguments


def sample(recipe, rows):
    xgbjob("sample", recipe, "--rows", rows, "--output", ROOT / f"sample-{recipe}", "--format", "parquet")
    return pl.read_parquet(ROOT / f"sample-{recipe}/*.parquet")


def times(random, rows):
    return pl.Series(np.datetime64("2015-01-01", "ms") + random.integers(0, 30_000_000, rows) * 1000)


def raw_trips(rows=300):
    """Under the headers of the TLC's 2015 files. A few rows fail the recipe's checks."""
    random = np.random.default_rng(1)
    pickup, miles = times(random, rows), random.lognormal(0.6, 0.75, rows).round(2)
    rate = random.choice([1, 2], rows, p=[0.85, 0.15])
    longitude, latitude = random.normal(-73.98, 0.02, rows), random.normal(40.75, 0.025, rows)
    surcharges = 4 * (pickup.dt.hour().to_numpy() >= 16) + 5 * (pickup.dt.weekday().to_numpy() >= 6)
    fare = np.where(rate == 2, 30, 2.5 + 2.5 * miles + surcharges + random.normal(0, 0.5, rows)).round(1)
    fare[7::100], longitude[11::100] = -1, 0
    return pl.DataFrame(
        {
            "VendorID": random.integers(1, 3, rows),
            "tpep_pickup_datetime": pickup.dt.to_string("%F %T"),
            "tpep_dropoff_datetime": pickup.dt.offset_by("12m").dt.to_string("%F %T"),
            "passenger_count": random.integers(1, 7, rows),
            "trip_distance": miles,
            "pickup_longitude": longitude.round(6),
            "pickup_latitude": latitude.round(6),
            "RatecodeID": rate,
            "store_and_fwd_flag": random.choice(["N", "Y"], rows),
            "dropoff_longitude": (longitude + miles / 100).round(6),
            "dropoff_latitude": (latitude + miles / 130).round(6),
            "fare_amount": fare,
            "tip_amount": (fare * 0.2).round(2),
            "total_amount": (fare * 1.2).round(2),
        }
    )


def customers(rows=400):
    """Text and numbers as categories, a date, a boolean and missing values, all of which bear on the label."""
    random = np.random.default_rng(2)
    plan, region, joined = random.integers(0, 3, rows), random.integers(0, 4, rows), times(random, rows)
    spend, visits, trial = random.gamma(4, 20, rows).round(2), random.integers(1, 9, rows), random.random(rows) < 0.3
    risk = np.array([1.5, -1.5, 0])[plan] + np.array([-1, 1, -1, 1])[region] + np.log(spend / visits / 18) * 1.5
    risk += 1.5 * trial - 1.5 * (joined.dt.month().to_numpy() > 6) + random.normal(0, 0.5, rows)
    return pl.DataFrame(
        {
            "plan": np.array(["basic", "première", "team"])[plan],
            "region": np.array([10, 20, 30, 40])[region],
            "joined": joined.dt.date(),
            "spend": spend,
            "visits": visits,
            "trial": trial,
            "outcome": np.where(risk > 0, "left", "stayed"),
        }
    ).with_columns(pl.when(pl.int_range(rows) % 17 != 3).then(pl.col("plan", "spend")))


def searches(queries=150, results=4):
    random, rows = np.random.default_rng(3), queries * results
    match, kind = random.normal(size=rows).round(3), random.integers(0, 3, rows)
    return pl.DataFrame(
        {
            "query": [f"q{row // results}" for row in range(rows)],
            "match": match,
            "kind": np.array(["page", "image", "video"])[kind],
            "relevance": (match + kind * 0.7 + random.normal(0.5, 0.6, rows)).round().clip(0, 3).astype(int),
        }
    )


def measurements(rows=300):
    random = np.random.default_rng(4)
    x, n = random.normal(size=rows).round(3), random.integers(0, 24, rows)
    return pl.DataFrame({"x": x, "n": n, "y": (3 * x + n / 4 + random.normal(0, 0.1, rows)).round(2)})


def write_manifest(path, train, spec):
    spec = spec | {"data": {"train": train} | spec.get("data", {}), "output": {"uri": "output"}}
    envelope = {"apiVersion": "xgbjob.io/v1alpha1", "kind": "XGBoostTrainingJob"}
    path.write_text(json.dumps(envelope | {"metadata": {"name": path.parent.name}, "spec": spec}, indent=2) + "\n")
    return path


def make(name, rows, spec, *, train="train.csv", header=True, refused=None):
    """`refused` holds the fields of a second run that the gate turns down."""
    folder = ROOT / name
    folder.mkdir()
    if train.endswith(".parquet"):
        rows.write_parquet(folder / train)
    else:
        rows.write_csv(folder / train, include_header=header)
    os.utime(folder / train, (MODIFIED, MODIFIED))
    rows.head(ROWS_TO_SCORE).write_csv(folder / "rows.csv", include_header=header)

    xgbjob("run", write_manifest(folder / "job.json", train, spec))
    if refused:
        xgbjob("run", write_manifest(folder / "refused-job.json", train, spec | refused), status=3)
    (folder / "scored").mkdir()
    for run in (folder / "output/runs").iterdir():
        xgbjob("predict", run, folder / "rows.csv", "--output", folder / f"scored/{run.name}.csv")
    shutil.copytree(folder, HERE / name)


def make_all():
    make("fare-raw", raw_trips(), {"recipe": "fare", "params": SMALL})
    make("fare-prepared", sample("fare", 300), {"recipe": "fare", "params": SMALL}, header=False)
    grid = {"max_depth": [2, 3], "n_estimators": [3, 6]}
    make("rental", sample("rental", 17_520).gather_every(59), {"recipe": "rental", "tuning": {"grid": grid}})
    data = {
        "label": "outcome",
        "positiveLabel": "left",
        "categorical": ["region"],
        "derive": {"per_visit": "spend / visits", "tier": "case when per_visit > 18 then 'high' else 'low' end"},
        "filter": "visits < 8",
    }
    make("classifier", customers(), {"task": "classification", "data": data, "params": SMALL})
    data = {"label": "relevance", "group": "query", "split": {"fraction": 0.3}}
    make("ranker", searches(), {"task": "ranking", "data": data, "params": SMALL}, train="train.parquet")
    worse = {"params": SMALL | {"n_estimators": 1}, "accept": {"maxRegressionPercent": 2}}
    make("refused", measurements(), {"data": {"label": "y"}, "params": SMALL}, refused=worse)
    (HERE / "origin.json").write_text(json.dumps({"root": str(ROOT), "modified": MODIFIED}, indent=2) + "\n")


if __name__ == "__main__":
    with ROOT.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(ROOT, ignore_errors=True)
        ROOT.mkdir()
        make_all()
        shutil.rmtree(ROOT)
