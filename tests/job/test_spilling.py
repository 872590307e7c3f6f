import json
import os

import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import command, job, manifest, saved, table, trained
from xgbjob.dataset import store
from xgbjob.dataset.scratch import Scratch
from xgbjob.training.memory import peak_memory
from xgbjob_api.faults import Fault, Reason

TUNED = {"tuning": {"grid": {"max_depth": [2, 4]}, "folds": 2}, "earlyStoppingRounds": 3}
BY_TIME = {"split": {"after": {"column": "time", "value": "4500"}}, "exclude": ["time"]}
CASES = {
    "weights and sampling": ({"weight": "n"}, {"params": {"subsample": 0.7, "colsample_bynode": 0.7}}),
    "classes": ({"label": "colour"}, {"task": "classification", **TUNED}),
    "ranking": ({"label": "grade", "group": "query"}, {"task": "ranking", **TUNED}),
    "a worker with an empty fold": (BY_TIME, TUNED),
    "quantiles": ({}, {"params": {"objective": "reg:quantileerror", "quantile_alpha": 0.8}}),
    "loss-guided, many bins": ({}, {"params": {"grow_policy": "lossguide", "max_leaves": 9, "max_bin": 999}}),
    "dart": ({}, {"params": {"booster": "dart", "rate_drop": 0.2}, "earlyStoppingRounds": 3}),
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "BATCH_VALUES", 1)
    row = pl.int_range(pl.len())
    rows = table(5000).with_columns(
        gaps=pl.when(pl.col("n") > 5).then("x"), time=row, query=row % 211, grade=(pl.col("x") + 2).clip(0).cast(int)
    )
    return saved(tmp_path / "a.parquet", rows)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("case", CASES)
def test_spilling_changes_no_prediction_and_no_metric(case, workers, path):
    data, fields = CASES[case]
    written = job(path, data, **fields | {"params": {"n_estimators": 6, **fields.get("params", {})}})
    fitting, spilled = trained(written, workers), trained(written, workers, memory_bytes=0)
    assert fitting.spilled_bytes == 0 < spilled.spilled_bytes
    assert (spilled.rows, spilled.params) == (fitting.rows, fitting.params)
    assert spilled.evaluation.metrics == pytest.approx(fitting.evaluation.metrics, rel=1e-6)
    rows = fitting.statistics.evaluation.features
    ours, theirs = (xgboost.Booster(model_file=bytearray(m.model)).inplace_predict(rows) for m in (spilled, fitting))
    assert ours == pytest.approx(theirs, abs=1e-5)


def test_a_disk_with_room_for_the_features_but_not_the_matrix_is_named(path):
    with pytest.raises(Fault) as caught:
        trained(job(path), memory_bytes=0, scratch_bytes=5000 * 7 * 4 + 1000)
    assert caught.value.reason == Reason.DISK_FULL


def test_a_disk_that_fills_while_pages_are_written_is_named(path, monkeypatch):
    """By another program, once the first page is there."""
    monkeypatch.setattr(Scratch, "free", property(lambda self: 0 if self.used("matrix") else 2**30))
    with pytest.raises(Fault, match="DiskFull"):
        trained(job(path), memory_bytes=0)


@pytest.mark.parametrize("gaps", [0, 0.1, 0.7, 0.85])
def test_the_estimate_is_what_xgboost_writes(gaps, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(Scratch, "require", lambda _, size: asked.append(size))
    rows = pl.DataFrame(np.random.default_rng(0).random((60_000, 20))).with_columns(y=pl.first())
    rows = rows.with_columns(pl.when(pl.col(name) >= gaps).then(name) for name in rows.columns[1:-1])
    model = trained(job(saved(tmp_path / "a.parquet", rows), params={"n_estimators": 1}), memory_bytes=0)
    assert asked[2] == pytest.approx(model.spilled_bytes, rel=0.05)  # The first two are the features'.


def test_a_small_wide_table_stays_in_memory(tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).integers(0, 2, (300, 700))).with_columns(y=pl.first())
    written = job(saved(tmp_path / "a.parquet", rows), tuning={"grid": {"n_estimators": [1]}})
    assert trained(written, memory_bytes=peak_memory() + 2**29).spilled_bytes == 0


@pytest.mark.spark
def test_a_run_within_a_small_memory_spills_and_leaves_no_file(tmp_path):
    rows = pl.DataFrame(np.random.default_rng(0).integers(0, 9, (450_000, 200), np.int8)).with_columns(y=pl.first())
    written = job(saved(tmp_path / "a.parquet", rows), executors={"memory": "640Mi"}, params={"n_estimators": 2})
    (scratch := tmp_path / "scratch").mkdir()
    done = command("run", manifest(tmp_path / "job.yaml", written), "--json", env=os.environ | {"TMPDIR": str(scratch)})
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["spilledBytes"] > 0
    assert 2**27 < result["peakMemoryBytes"] < 2**30
    assert not list(scratch.iterdir())
