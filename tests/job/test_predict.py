"""`xgbjob predict`, and the model in plain XGBoost."""

import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xgboost

from tests.job.support import call, job, predictions, published, saved, table
from tests.job.test_recipes import kaggle
from xgbjob.sources.synthetic import batches


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    data = {"derive": {"double": "x * 2"}, "filter": "y > -10", "categorical": ["n"]}
    return folder / "out", published(job(saved(folder / "a.csv", table()), data), folder / "out", workers=2)


def test_rows_order_and_columns_are_kept(model, tmp_path):
    text = 'id;COLOUR;n;x;note\n007;red;1;0,5;"a;b"\n008;mauve;99;oops;\n009;;;;\n010;green;1;0,5; c\n'
    assert call("predict", model[0], saved(tmp_path / "in.csv", text), "--output", tmp_path / "out.csv") == 0
    scored = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert scored.drop("prediction").equals(pl.read_csv(text.encode(), separator=";", infer_schema=False))
    red, unseen, empty, green = scored["prediction"].cast(float)
    assert unseen == empty
    assert green - red == pytest.approx(10, abs=1.5)


def test_several_files_keep_their_order_and_types(model, tmp_path):
    first, second = table(30, 1).drop("y"), table(20, 2).select("colour", "n", pl.col("x").alias("X"))
    paths = saved(tmp_path / "z.parquet", first), saved(tmp_path / "a.parquet", second)
    scored = predictions(model[0], paths[0], tmp_path)
    assert scored.drop("prediction").equals(first)
    assert call("predict", model[0], *paths, "--output", tmp_path / "both.parquet") == 0
    assert pl.read_parquet(tmp_path / "both.parquet")["x"].to_list() == [*first["x"], *second["X"]]


def test_any_run_scores_even_after_a_move(model, tmp_path):
    source, moved = saved(tmp_path / "in.csv", table(5)), shutil.copytree(model[0], tmp_path / "moved")
    run = moved / "runs" / model[1].run_id
    places = (model[0], moved, moved / "latest.json", run, run / "result.json")
    assert len({tuple(predictions(place, source, tmp_path)["prediction"]) for place in places}) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,n\n1,2\n", "has no column 'colour'"),
        ("x,n,colour\n1,2,dark,red\n", "more fields"),
        ("x,n,colour,prediction\n1,2,red,3\n", "'prediction' already"),
        ("x,n,colour\n" + "one,2,red\n" * 5, "cannot be read"),
    ],
)
def test_faulty_input_leaves_the_output_as_it_was(text, cause, model, tmp_path, capsys):
    output = saved(tmp_path / "out/out.csv", "earlier")
    assert call("predict", model[0], saved(tmp_path / "in.csv", text), "--output", output) == 2
    assert cause in capsys.readouterr().err
    assert [file.read_text() for file in output.parent.iterdir()] == ["earlier"]


def test_the_input_is_never_overwritten_and_may_need_options(model, tmp_path):
    source = saved(tmp_path / "in.csv", "1,2,grün\n".encode("cp1252"))
    assert call("predict", model[0], source, "--output", source) == 2
    options = "--csv", "encoding=cp1252", "--csv", 'columns=["x","n","colour"]'
    assert predictions(model[0], source, tmp_path, *options)["colour"].to_list() == ["grün"]


def test_a_model_scores_raw_trips_of_its_own_layout_only(tmp_path, capsys):
    published(job(kaggle(tmp_path / "raw.csv"), recipe="fare", params={"n_estimators": 5}), tmp_path / "out")
    unlabelled = pl.read_csv(kaggle(tmp_path / "new.csv", "bad,5,2015-01-04 01:00:00 UTC,0,0,0,0,1")).drop(
        "fare_amount"
    )
    assert predictions(tmp_path / "out", saved(tmp_path / "new.csv", unlabelled), tmp_path).height == 41
    prepared = saved(tmp_path / "prepared.csv", next(batches("fare", 5)))
    assert call("predict", tmp_path / "out", prepared, "--output", tmp_path / "o.csv") == 2
    assert "trained on the kaggle layout" in capsys.readouterr().err


@pytest.mark.parametrize("colours", [["red", "green", "blue"], ["red", "green"], ["red"]])
def test_plain_xgboost_agrees_whatever_categories_a_frame_has(colours, model, tmp_path):
    rows = table(seed=3).filter(pl.col("colour").is_in(colours), pl.col("n") > 5)
    frame = rows.with_columns(double=pl.col("x") * 2).drop("y").to_pandas()
    frame["colour"] = pd.Categorical(frame["colour"], categories=colours)
    frame["n"] = frame["n"].astype("category")
    booster = xgboost.Booster(model_file=model[1].model_uri)
    expected = predictions(model[0], saved(tmp_path / "in.csv", rows), tmp_path)["prediction"].to_list()
    assert booster.predict(xgboost.DMatrix(frame, enable_categorical=True)).tolist() == expected
    assert booster.inplace_predict(frame).tolist() == expected


@pytest.mark.parametrize("booster", ["gbtree", "dart"])
def test_category_names_beyond_ascii_are_stored_whole(booster, tmp_path):
    rows = table().with_columns(pl.col("colour").replace({"red": "rosé", "green": "绿", "blue": "Émail"}))
    written = job(saved(tmp_path / "a.csv", rows), params={"booster": booster, "n_estimators": 5})
    model = xgboost.Booster(model_file=published(written, tmp_path / "out").model_uri)
    frame = rows.drop("y").cast({"colour": pl.Enum(["绿", "rosé", "Émail"])})
    expected = predictions(tmp_path / "out", tmp_path / "a.csv", tmp_path)["prediction"].to_list()
    assert model.predict(xgboost.DMatrix(frame, enable_categorical=True)).tolist() == pytest.approx(expected, abs=1e-5)


def test_nothing_published_is_a_pickle(model):
    files = sorted(str(path.relative_to(Path(model[1].model_uri).parent)) for path in model[0].glob("runs/*/*/**/*.*"))
    assert files == ["inputs.json", "model.ubj", "report.html", "spec.json", "training-rows.json"]
    assert b"serialized" not in Path(model[1].spark_model_uri, "metadata/part-00000").read_bytes()


def test_a_header_outranks_the_training_files_column_names(tmp_path):
    data = {"csv": {"header": False, "columns": ["x", "n", "colour", "y"]}}
    published(job(saved(tmp_path / "a.csv", table().write_csv(include_header=False)), data), tmp_path / "out")
    rows = table(20, 1)
    scored = predictions(tmp_path / "out", saved(tmp_path / "b.csv", rows.select("n", "colour", "x")), tmp_path)
    assert scored["prediction"].to_list() == pytest.approx(rows["y"].to_list(), abs=3)


def test_a_file_too_small_to_show_its_number_format_is_never_guessed_at(tmp_path, capsys):
    text = "day;x;y\n" + "".join(f"{n % 28 + 1:02}/03/2024;{n % 9 + 1}.000;{n % 28},5\n" for n in range(200))
    published(job(saved(tmp_path / "a.csv", text)), tmp_path / "out")
    row = saved(tmp_path / "b.csv", "day;x\n05/03/2024;4.000\n")
    assert call("predict", tmp_path / "out", row, "--output", tmp_path / "o.csv") == 2
    assert "decimal" in capsys.readouterr().err
    assert predictions(tmp_path / "out", row, tmp_path, "--csv", "decimal=,")["prediction"][0] == pytest.approx(
        4.5, 0.01
    )
