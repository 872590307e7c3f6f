"""Every feature on a GPU, through the real command. All data is synthetic.

`make gpu-check` runs each test here in a process of its own, several at once, so a new feature needs only a new test.
With XGBJOB_TEST_DEVICE=cpu the same tests rehearse on a machine that has no GPU.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.job import support
from xgbjob.dataset import store
from xgbjob.training.devices import open_device
from xgbjob_api.spec import API_VERSION, KIND


def _has_gpu():
    return shutil.which("nvidia-smi") and b"GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout


DEVICE = os.environ.get("XGBJOB_TEST_DEVICE") or ("cuda" if _has_gpu() else None)
QUERY_ROWS = 23  # A prime, so that no batch ends with a query by chance.

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not DEVICE, reason="there is no NVIDIA GPU")]


def xgbjob(*arguments, status=0, **variables):
    """A variable that is None is unset."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    line = [sys.executable, "-m", "xgbjob", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, env=environment, timeout=300, check=False)
    assert done.returncode == status, done.stderr[-3000:]
    return done


class Job:
    """Runs specs over one pair of files, and checks what holds for every model."""

    def __init__(self, folder, record):
        self.folder, self.record = folder, record
        self.train, self.evaluation = folder / "train.parquet", folder / "evaluation.parquet"

    def write(self, make, rows=8000, evaluation_rows=2000):
        make(np.random.default_rng(0), rows).write_parquet(self.train)
        make(np.random.default_rng(1), evaluation_rows).write_parquet(self.evaluation)

    def manifest(self, data=None, **fields):
        data = {"train": str(self.train), "evaluation": str(self.evaluation), "label": "y", **(data or {})}
        spec = {"data": data, "device": DEVICE, "output": {"uri": str(self.folder / "models")}, **fields}
        spec["executors"] = {"cores": 2, **fields.get("executors", {})}  # The other tests are running too.
        document = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": "job"}, "spec": spec}
        (path := self.folder / "job.yaml").write_text(json.dumps(document))
        return path

    def run(self, *, status=0, variables=None, **fields):
        result = json.loads(xgbjob("run", self.manifest(**fields), "--json", status=status, **variables or {}).stdout)
        assert result["device"] == DEVICE
        assert (DEVICE == "cuda") == bool(re.search("NVIDIA|Tesla|Quadro|GRID", result["deviceName"]))
        return result

    def check(self, result, **good):
        """The metrics are those of the published model on a CPU, and within the `good` ranges. Gives its rows."""
        self.record("measured", ", ".join(f"{name} {result['metrics'][name]:.3f}" for name in good))
        self.record("target", ", ".join(f"{low:g} to {high:g}" for low, high in good.values()))
        output = self.folder / "scored.parquet"
        xgbjob("predict", self.folder / "models", self.evaluation, "--output", output, CUDA_VISIBLE_DEVICES="")
        scored, signature = pl.read_parquet(output), result["signature"]
        assert result["rows"]["evaluation"] == scored.height
        assert result["metrics"] == pytest.approx(METRICS[signature["task"]](scored, signature), rel=1e-3)
        for name, (low, high) in good.items():
            assert low <= result["metrics"][name] <= high, name
        return scored


@pytest.fixture
def job(tmp_path, record_property):
    return Job(tmp_path, record_property)


def regression_metrics(scored, signature):
    labels = scored[signature["label"]].cast(pl.Float64)
    errors = scored["prediction"] - labels
    squares = (errors**2).mean()
    return {"rmse": squares**0.5, "mae": errors.abs().mean(), "r2": 1 - squares / labels.var(ddof=0)}


def classification_metrics(scored, signature):
    from sklearn.metrics import roc_auc_score  # A second that most of the tests' processes need not spend.

    classes = signature["classes"]
    truth = np.column_stack([scored["y"] == name for name in classes])
    probabilities = scored.select(f"probability_{name}" for name in classes).to_numpy()
    first = int(len(classes) == 2)
    return {
        "auc": roc_auc_score(truth[:, first:], probabilities[:, first:]),
        "logloss": -np.log(probabilities[truth]).mean(),
        "accuracy": (scored["prediction"] == scored["y"]).mean(),
    }


def ranking_metrics(scored, _):
    from sklearn.metrics import average_precision_score, ndcg_score

    labels, scores = (scored[name].to_numpy().reshape(-1, QUERY_ROWS) for name in ("y", "prediction"))
    return {
        "ndcg": ndcg_score(2.0**labels - 1, scores),
        "map": average_precision_score(labels > 0, scores, average="samples"),
    }


METRICS = {"regression": regression_metrics, "classification": classification_metrics, "ranking": ranking_metrics}


def numbers(random, rows, columns=3):
    """The label depends on three columns, and no model's RMSE is much below 1, that of its noise."""
    a, b, c = random.uniform(-2, 2, (3, rows)).astype(np.float32)
    unused = {f"unused{n}": random.integers(0, 16, rows, np.uint8).astype(np.float32) for n in range(columns - 3)}
    return pl.DataFrame({"a": a, "b": b, "c": c, **unused, "y": 3 * a + b * c + random.normal(size=rows)})


def queries(random, rows, columns=3):
    """Relevance is relative to the query, so a model that mixes queries up ranks them worse."""
    frame = numbers(random, rows, columns).with_columns(query=pl.int_range(rows) // QUERY_ROWS)
    return frame.with_columns(y=(pl.col("y").rank("ordinal").over("query").cast(pl.Int64) // 4 - 2).clip(0))


def test_fare_recipe(job):
    for path, rows, seed in ((job.train, 10_000, 0), (job.evaluation, 2500, 1)):
        xgbjob("sample", "fare", "--rows", rows, "--seed", seed, "--format", "parquet", "--output", job.folder)
        (job.folder / "synthetic-fare.parquet").rename(path)
    job.check(job.run(recipe="fare", data={"label": "fare_amount"}), rmse=(1.1, 1.45))


def test_regression_with_weights(job):
    job.write(lambda random, rows: numbers(random, rows).with_columns(w=1.0))
    good = pl.read_parquet(job.train)
    pl.concat([good, good.with_columns(pl.col("y") + 20, w=0.001)]).write_parquet(job.train)
    job.check(job.run(data={"weight": "w"}, params={"max_depth": 4}), rmse=(0.95, 1.2))


def test_binary_classification(job):
    label = pl.when(pl.col("y") > 1).then(pl.lit("yes")).otherwise(pl.lit("no"))
    job.write(lambda random, rows: numbers(random, rows).with_columns(y=label))
    job.check(job.run(task="classification", params={"max_depth": 3}), auc=(0.97, 0.995))


def test_multiclass_classification(job):
    job.write(lambda random, rows: numbers(random, rows).with_columns((pl.col("y") // 3).clip(-2, 1).cast(pl.Int64)))
    result = job.run(task="classification", params={"max_depth": 3, "n_estimators": 60})
    assert result["signature"]["classes"] == [-2, -1, 0, 1]
    job.check(result, accuracy=(0.7, 0.85))


def test_ranking(job):
    job.write(queries, 400 * QUERY_ROWS, 200 * QUERY_ROWS)
    job.check(job.run(task="ranking", data={"group": "query"}, params={"max_depth": 4}), ndcg=(0.93, 0.99))


def test_ranking_over_several_batches(job):
    job.write(lambda random, rows: queries(random, rows, 100), 16_000 * QUERY_ROWS, 200 * QUERY_ROWS)
    result = job.run(task="ranking", data={"group": "query"}, params={"max_depth": 5, "n_estimators": 15})
    assert result["rows"]["train"] * len(result["signature"]["features"]) > 2 * 2**24
    job.check(result, ndcg=(0.91, 0.99))


def test_categories(job):
    effects = np.random.default_rng(2).normal(0, 5, 100)

    def make(random, rows):
        few, many = random.integers(0, 3, rows), random.integers(0, 100, rows)
        frame = numbers(random, rows).with_columns(colour=np.array(["red", "green", "blue"])[few], shop=many)
        return frame.with_columns(y=frame["y"] + np.array([0, 10, -5])[few] + effects[many])

    job.write(make, 20_000)
    result = job.run(data={"categorical": ["shop"]}, params={"max_depth": 4})
    sizes = {feature["name"]: len(feature.get("categories") or ()) for feature in result["signature"]["features"]}
    assert (sizes["colour"], sizes["shop"]) == (3, 100)
    job.check(result, rmse=(0.95, 1.4))


def test_missing_values(job):
    def make(random, rows):
        no_number, no_text = random.random((2, rows)) < 0.3
        frame = numbers(random, rows)
        return frame.with_columns(
            number=pl.Series(np.where(no_number, np.nan, random.integers(-1, 2, rows)), nan_to_null=True),
            text=pl.Series(random.choice(["this", "that"], rows)).set(pl.Series(no_text), None),
            y=frame["y"] + 10 * no_number - 10 * no_text,
        )

    job.write(make)
    job.check(job.run(params={"max_depth": 4}), rmse=(0.95, 1.3))


def test_grid_tuning(job):
    job.write(numbers)
    result = job.run(tuning={"grid": {"max_depth": [1, 4], "n_estimators": [3, 60]}})
    assert len(result["tuning"]["trials"]) == 4
    assert (result["params"]["max_depth"], result["params"]["n_estimators"]) == (4, 60)
    job.check(result, rmse=(0.95, 1.2))


def test_auto_tuning(job):
    job.write(numbers, 3000)
    result = job.run(tuning={"strategy": "auto", "trials": 3, "folds": 2})
    assert len(result["tuning"]["trials"]) == 3
    job.check(result, rmse=(0.95, 1.2))


def test_early_stopping(job):
    job.write(numbers)
    result = job.run(params={"n_estimators": 2000}, earlyStoppingRounds=5)
    assert 5 < result["params"]["n_estimators"] < 200
    job.check(result, rmse=(0.95, 1.2))


def test_spilling_with_tuning_and_early_stopping(job):
    job.write(lambda random, rows: numbers(random, rows, 200), 500_000)
    with tempfile.TemporaryDirectory() as scratch:
        result = job.run(
            executors={"memory": "640Mi"},
            params={"n_estimators": 10, "learning_rate": 0.6},
            tuning={"grid": {"max_depth": [1, 6]}, "folds": 2},
            earlyStoppingRounds=3,
            variables={"TMPDIR": scratch},
        )
        assert not list(Path(scratch).iterdir())
    assert result["params"]["max_depth"] == 6
    job.check(result, rmse=(0.95, 1.4))
    # On a GPU only the features spill, since the quantised matrix fits on the card.
    assert (result["spilledBytes"] > 0) == (DEVICE == "cpu")


@pytest.mark.parametrize("task", ["regression", "classification", "ranking"])
def test_external_memory_gives_the_same_metrics(job, task, monkeypatch):
    """In this process, since filling a real card would fail the other tests."""

    def device(is_full):
        opened = open_device(DEVICE, 0, job.folder)
        if is_full:
            opened.free_memory = lambda _: 0
        return opened

    def make(random, rows):
        frame = queries(random, rows).with_columns(
            pl.when(pl.col("c") > -1).then("c"), text=random.choice(["x", "y"], rows)
        )
        return frame if task == "ranking" else frame.drop("query")

    monkeypatch.setattr(store, "BATCH_VALUES", 12_000)
    job.write(make, 400 * QUERY_ROWS, 200 * QUERY_ROWS)
    data = {"evaluation": job.evaluation} | ({"group": "query"} if task == "ranking" else {})
    fields = {"params": {"n_estimators": 10}, "tuning": {"grid": {"max_depth": [1, 4]}}, "earlyStoppingRounds": 3}
    written = support.job(job.train, data, task=task, **fields)
    fitting, spilled = (support.trained(written, device=partial(device, is_full)) for is_full in (False, True))
    job.record("measured", f"{spilled.spilled_bytes:,} bytes on disk")
    assert spilled.device == DEVICE
    assert fitting.spilled_bytes == 0 < spilled.spilled_bytes
    assert spilled.evaluation.metrics == pytest.approx(fitting.evaluation.metrics, rel=1e-3)


def test_gate_accepts_and_refuses(job):
    job.write(numbers)
    gate = {"threshold": 5, "maxRegressionPercent": 10}
    first = job.run(params={"max_depth": 4}, accept=gate)
    worse = job.run(params={"n_estimators": 1}, accept=gate, status=3)
    assert (first["accepted"], worse["accepted"]) == (True, False)
    assert worse["baseline"]["runId"] == first["runId"]
    assert worse["baseline"]["metrics"] == pytest.approx(first["metrics"], rel=1e-4)
    job.check(first, rmse=(0.95, 1.2))  # It is still the one that scores.


def test_rows_that_are_equal_by_chance_are_dealt_separately(job):
    def flags(random, rows):
        frame = pl.DataFrame(random.integers(0, 3, (rows, 4)), schema=list("abcd"))
        return frame.with_columns(y=pl.col("a") + (random.random(rows) < 0.5))

    job.write(flags)
    result = job.run(data={"evaluation": None}, earlyStoppingRounds=10)
    job.record("measured", f"rmse {result['metrics']['rmse']:.3f}")
    assert result["metrics"]["rmse"] == pytest.approx(0.5, abs=0.02)


def test_same_seed_gives_the_same_model(job):
    job.write(numbers)
    scored = []
    for _ in range(2):
        shutil.rmtree(job.folder / "models", ignore_errors=True)
        result = job.run(seed=7, params={"max_depth": 4, "subsample": 0.7, "colsample_bynode": 0.7})
        scored.append(job.check(result, rmse=(0.95, 1.25)))
    assert scored[0].equals(scored[1])


def test_unwritable_home(job):
    job.write(numbers)
    caches = dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "MPLCONFIGDIR"))
    # Not even root can make a folder under a file.
    result = job.run(params={"max_depth": 4}, variables={**caches, "HOME": job.train / "home"})
    job.check(result, rmse=(0.95, 1.2))


@pytest.mark.skipif(DEVICE == "cpu", reason="only for cuda")
@pytest.mark.parametrize("times", [1, 2], ids=["listed_once", "listed_twice"])
def test_two_workers_on_one_gpu(job, times):
    """A driver that refuses a GPU listed twice shows none, which has to end the same way."""
    job.write(numbers)
    visible = ",".join([os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]] * times)
    log = xgbjob("run", job.manifest(executors={"instances": 2}), status=1, CUDA_VISIBLE_DEVICES=visible).stderr
    job.record("target", "GPUUnavailable before loading")
    job.record("measured", log.splitlines()[-1][:70])
    assert re.search("^GPUUnavailable: ", log, re.MULTILINE), log
    assert not re.search(r"^[\d:]+ load\b", log, re.MULTILINE), log
    assert not list(job.folder.rglob("*.ubj"))
