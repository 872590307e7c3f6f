"""A published model stands alone."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xgboost

from tests.job.support import job, plan_of, predictions, published, refusal, saved, table
from tests.job.test_recipes import kaggle
from xgbjob.baseline import BaselinePlan
from xgbjob.features.expressions import empty_columns
from xgbjob.model import exports
from xgbjob.model.lineage import CurrentModel
from xgbjob.model.loading import open_published
from xgbjob.model.migration import naming_of
from xgbjob.model.output_folder import OutputFolder
from xgbjob.model.scorer import Scorer
from xgbjob.sources.synthetic import batches
from xgbjob_api import recipes
from xgbjob_api.data import Csv
from xgbjob_api.result import Feature, Signature
from xgbjob_api.runs import digest

RELEASE = Path(__file__).with_name("stored") / "release-3088874"


def edit_the_recipes(monkeypatch):
    edited = recipes.Recipe(
        data={"label": "fare_amount"},
        layouts=(recipes.Layout("other", required_columns=(), features=("passenger_count",)),),
        headerless=(recipes.PREPARED_FARE_COLUMNS[::-1], recipes.RENTAL_COLUMNS[::-1]),
        aliases={"pickup_longitude": ("End_Lat",), "dropoff_latitude": ("Start_Lon",), "temp": ("hum",)},
    )
    for name in ("fare", "rental"):
        monkeypatch.setitem(recipes._RECIPES, name, edited)


def aliased_trips(folder):
    rows = pl.read_csv(kaggle(folder / "trips.csv"))
    return saved(folder / "trips.csv", rows.rename({"pickup_longitude": "Start_Lon", "dropoff_latitude": "End_Lat"}))


def headerless_trips(folder):
    return saved(folder / "trips.csv", next(batches("fare", 200)).write_csv(include_header=False))


@pytest.mark.parametrize("trips", [aliased_trips, headerless_trips])
def test_editing_a_recipe_changes_no_prediction(trips, tmp_path, monkeypatch):
    path = trips(tmp_path)
    published(job(path, recipe="fare", params={"n_estimators": 5}), tmp_path / "out")
    before = predictions(tmp_path / "out", path, tmp_path)
    edit_the_recipes(monkeypatch)
    assert predictions(tmp_path / "out", path, tmp_path).equals(before)


@pytest.mark.parametrize("name", ["fare-raw", "fare-prepared", "rental"])
def test_editing_a_recipe_changes_no_prediction_of_release_3088874(name, tmp_path, monkeypatch):
    edit_the_recipes(monkeypatch)
    (expected,) = map(pl.read_csv, (RELEASE / name).glob("scored/*.csv"))
    scored = predictions(RELEASE / name / "output", RELEASE / name / "rows.csv", tmp_path)
    assert scored["prediction"].to_list() == pytest.approx(expected["prediction"].to_list(), rel=1e-6)


def test_the_gates_baseline_finds_its_columns_by_its_own_aliases(tmp_path):
    published(job(kaggle(tmp_path / "a.csv"), recipe="fare", params={"n_estimators": 5}), tmp_path / "out")
    current = CurrentModel.read(OutputFolder(str(tmp_path / "out")), open_published(str(tmp_path / "out"))[0])
    data = {"label": "fare_amount", "features": ["passenger_count"]}
    plan = plan_of(job(aliased_trips(tmp_path), data, accept={"maxRegressionPercent": 1}), current)
    assert isinstance(plan.baseline, BaselinePlan)


def test_the_recipes_of_release_3088874_are_frozen():
    signature = open_published(str(RELEASE / "rental/output"))[0].signature
    namings = [naming_of(signature.model_copy(update={"recipe": name})).document() for name in (None, "fare", "rental")]
    assert digest(namings)[:16] == "12ca6d46f9913b47"
    assert "train it again" in refusal(naming_of, signature.model_copy(update={"recipe": "unknown"}))


def test_scoring_imports_neither_spark_nor_the_training_code():
    code = "import sys, xgbjob.model.scorer, xgbjob.model.exports; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    stages = ("distributed", "dataset", "training", "tuning", "publishing")
    assert not {"pyspark", *(f"xgbjob.{stage}" for stage in stages)} & set(loaded)


def test_a_scorer_gives_the_output_columns_with_the_threads_that_it_is_given(tmp_path):
    rows = table().with_columns(y=pl.col("y") > 3)
    result = published(job(saved(tmp_path / "a.csv", rows), task="classification"), tmp_path / "out")
    scorer = Scorer.load(str(tmp_path / "out"))
    outputs = scorer.score(empty_columns(scorer.kinds), 0)
    assert [column.name for column in outputs] == ["prediction", "probability_false", "probability_true"]
    assert scorer.run_id == result.run_id
    for threads, each in ((1, scorer), (3, Scorer.load(str(tmp_path / "out"), threads=3))):
        assert json.loads(each._booster.save_config())["learner"]["generic_param"]["nthread"] == str(threads)


@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_category_names_are_stored_as_xgboost_itself_stores_them(booster):
    """Pins the private interface that `exports` uses."""
    names, numbers = ["red", "green", "blue"], [3, 10, 200]
    codes = np.random.default_rng(0).integers(0, 3, (50, 3))
    frame = pl.DataFrame(codes, schema=["colour", "x", "zone"], orient="row").to_pandas().astype(float)
    for column, categories in (("colour", names), ("zone", numbers)):
        frame[column] = frame[column].astype(int).astype("category").cat.rename_categories(categories)
    named, coded = (
        xgboost.train({"booster": booster, "nthread": 1}, xgboost.DMatrix(rows, codes.sum(axis=1), **options), 2)
        for rows, options in (
            (frame, {"enable_categorical": True}),
            (codes, {"feature_names": list(frame), "feature_types": ["c", "float", "c"]}),
        )
    )
    categories = {"colour": names, "x": None, "zone": numbers}
    features = [Feature(name=name, column=name, categories=values) for name, values in categories.items()]
    signature = Signature(csv=Csv(), columns={}, derive={}, features=features, label="y", task="regression")
    named.set_attr(scikit_learn='{"_estimator_type": "regressor"}')
    ours = exports.model_files(bytes(coded.save_raw("ubj")), signature, "uid", "4")[exports.MODEL]
    assert json.loads(xgboost.Booster(model_file=bytearray(ours)).save_raw("json")) == json.loads(
        named.save_raw("json")
    )
