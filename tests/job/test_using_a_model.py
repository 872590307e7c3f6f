"""The examples of docs/models.md, and the Spark ML export."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.job.support import ROOT, call, command, job, predictions, published, saved
from tests.job.test_tasks import synthetic

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        if (bundled := Path(sys.prefix, "jre")).exists():
            patch.setenv("JAVA_HOME", str(bundled))
        with SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate() as session:
            yield session


def test_the_three_ways_in_the_manual_agree(tmp_path, monkeypatch, request):
    # The JVM keeps the folder that it starts in, so this test comes first, and starts it there.
    monkeypatch.chdir(tmp_path)
    assert command("run", ROOT / "examples/fare.yaml", "--output", "models/fare").returncode == 0
    request.getfixturevalue("spark")
    page = (ROOT / "docs/models.md").read_text()
    for line in re.findall(r"^xgbjob ((?:sample|predict) .*)$", page, re.MULTILINE):
        assert call(*shlex.split(line)) == 0
    expected = pl.read_csv("scored.csv", schema_overrides={"prediction": pl.Float32})["prediction"].to_list()
    plain, on_spark = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    for code in (plain, on_spark):
        exec(code, names := {})
        assert list(names["predictions"]) == expected


@pytest.mark.parametrize(
    ("task", "rows", "loader"),
    [
        ("regression", "y > -99", "SparkXGBRegressorModel"),
        ("classification", "y > -99", "SparkXGBClassifierModel"),
        ("classification", "y > 0", "SparkXGBClassifierModel"),
        ("ranking", "y > -99", "SparkXGBRankerModel"),
    ],
)
def test_spark_loads_each_task_and_predicts_the_same(task, rows, loader, spark, tmp_path):
    import xgboost.spark

    frame = synthetic(task).rename({"x": "a.b c"}).with_columns(pl.when(pl.col("n") > 2).then("n").alias("n"))
    path = saved(tmp_path / "a.parquet", frame)
    params = {"max_depth": 10, "n_estimators": 300, "eta": 0.02} if task == "regression" else {}
    result = published(job(path, {"group": "query", "filter": rows}, task=task, params=params), tmp_path / "out")
    assert not params or Path(result.spark_model_uri, "model/part-00000").stat().st_size > 4 * 2**20
    expected = predictions(tmp_path / "out", path, tmp_path)["prediction"].to_numpy()

    codes = frame.with_columns(pl.col("colour").cast(pl.Enum(result.signature.features[2].categories)).to_physical())
    coded = spark.read.parquet(
        str(saved(tmp_path / "codes.parquet", codes.cast({"colour": pl.Int32}).rename({"a.b c": "a_b c"})))
    )
    scored = getattr(xgboost.spark, loader).load(result.spark_model_uri).transform(coded)
    found = np.array([row.prediction for row in scored.collect()])
    if result.signature.classes:
        found = np.array(result.signature.classes)[found.astype(int)]
    assert found.tolist() == expected.tolist()
