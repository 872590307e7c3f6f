"""Which columns are used, and how."""

import polars as pl
import pytest

from tests.job.support import job, loaded, plan_of, refusal, saved, table
from xgbjob import limits


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "data.csv", table())


def features(written):
    return [feature.name for feature in plan_of(written).feature_plan.signature.features]


def test_the_default_features_leave_out_every_other_role(path):
    assert features(job(path)) == ["x", "n", "colour"]
    assert features(job(path, {"weight": "n", "group": "Colour"})) == ["x"]
    assert features(job(path, {"exclude": ["X"], "derive": {"late": "n > 12"}})) == ["n", "colour", "late"]


def test_what_a_derived_label_is_made_from_is_no_feature(path):
    derive = {"ratio": "y / n", "half": "n / 2", "same": "y / n * 2"}
    assert features(job(path, {"label": "ratio", "derive": derive})) == ["x", "colour", "half"]
    assert features(job(path, {"label": "ratio", "derive": derive, "features": ["n"]})) == ["n"]


def test_derived_columns_build_on_each_other_and_on_the_column_they_replace(path):
    data = {"derive": {"a": "b + 1", "b": "N % 5", "n": "n * 2"}, "features": ["a", "n"], "filter": "a IN (1, 3)"}
    _, train, _ = loaded(job(path, data))
    assert train["n"].max() > 24
    assert set(train["a"]) == {1, 3}
    assert (train["a"] == train["n"] % 5 + 1).all()


def test_columns_may_be_called_anything(tmp_path):
    names = {"x": "weight", "n": "a.b [m] <1>", "colour": "^label.*$", "y": "Total Price (€)"}
    path = saved(tmp_path / "data.csv", table().rename(names).with_columns(pl.lit(1).alias("*")))
    shard, train, _ = loaded(job(path, {"label": "total price (€)", "filter": '"a.b [m] <1>" > 3'}))
    assert train.columns[:-1] == ["weight", "a.b _m_ _1>", "^label.*$", "*"]
    assert shard.train.empty.weight is None
    assert train.to_series(1).min() == 4


def test_unused_columns_are_never_parsed(tmp_path):
    rows = table().with_columns(tags=pl.struct("x", "n"), day=pl.lit("01/02/2024"))
    path = saved(tmp_path / "data.parquet", rows)
    assert "list it in data.exclude" in refusal(plan_of, job(path))
    assert loaded(job(path, {"exclude": ["tags", "day"]}))[0].counts.dropped == 0


def test_zero_is_zero_and_infinity_is_missing(path):
    _, train, _ = loaded(job(path, {"derive": {"inverse": "1 / n"}}))
    assert (train["n"] == 0).any()
    assert (train["inverse"].is_nan() == (train["n"] == 0)).all()


def test_all_workers_share_one_vocabulary_of_the_training_rows(tmp_path):
    train = saved(tmp_path / "train.csv", table().sort("colour"))
    other = saved(tmp_path / "other.csv", "x,n,colour,y\n0,0,red,0\n0,0,mauve,0\n0,0,,0\n")
    shard, rows, evaluation = loaded(job(train, {"evaluation": other}), workers=3)
    assert shard.signature.features[2].categories == ["blue", "green", "red"]
    assert rows["colour"].to_list() == [("blue", "green", "red").index(name) for name in sorted(table()["colour"])]
    assert evaluation["colour"].fill_nan(None).to_list() == [2, None, None]


def test_declared_categories_agree_across_column_types(tmp_path):
    saved(tmp_path / "in/a.csv", table())
    saved(tmp_path / "in/b.parquet", table(seed=1).cast({"n": pl.Float64}))
    assert loaded(job(tmp_path / "in", {"categorical": ["n"]}))[0].signature.features[1].categories == list(range(24))


def test_id_like_text_is_refused_unless_declared(tmp_path, monkeypatch):
    path = saved(tmp_path / "data.csv", table().with_columns(order=pl.format("A{}", pl.row_index())))
    assert "'order' has 3" in (message := refusal(loaded, job(path), 2))
    assert "data.exclude" in message
    assert len(loaded(job(path, {"categorical": ["order"]}))[0].signature.features[3].categories) > 300
    monkeypatch.setattr(limits, "CATEGORIES", 100)
    assert "more than 100 different" in refusal(loaded, job(path, {"categorical": ["order"]}), 2)


def test_a_column_that_one_file_lacks_is_never_filled_in(tmp_path):
    saved(tmp_path / "in/a.csv", table().drop("n"))
    saved(tmp_path / "in/b.csv", table())
    assert "a.csv has no column 'n'" in refusal(plan_of, job(tmp_path / "in"))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"label": "colur"}, "data.label: there is no column 'colur'; did you mean 'colour'?"),
        ({"features": ["x", "color"]}, "did you mean 'colour'?"),
        ({"exclude": ["color"]}, "data.exclude"),
        ({"filter": "color = 'red'"}, "data.filter: there is no column 'color'"),
        ({"derive": {"z": "nope + 1"}, "features": ["x"]}, "data.derive.z"),
        ({"label": "colour"}, "task: classification"),
        ({"weight": "colour"}, "holds text"),
        ({"features": ["x", "y"]}, "'y' is the label"),
        ({"derive": {"z": "y * 2"}, "features": ["z"]}, "'z' is made from the label"),
        ({"exclude": ["x", "n", "colour"]}, "no column is left"),
        ({"derive": {"z": "x - avg(x)"}}, "aggregates"),
        ({"derive": {"z": "sin(sum(x) over (partition by n))"}}, "aggregates"),
        ({"derive": {"z": "count(*)"}}, "aggregates"),
        ({"filter": "random() < 0.5"}, "aggregates"),
        ({"derive": {"a": "b", "b": "a"}}, "made from each other"),
        ({"derive": {"a": "a"}}, "made from itself"),
        ({"filter": "x + 1"}, "should be a condition"),
        ({"filter": "x > 0; drop table t"}, "data.filter"),
        ({"derive": {"z": "cast(colour as int)"}}, "data.derive.z"),
        ({"split": {"after": {"column": "n", "value": "soon"}}}, "is not a number"),
    ],
)
def test_a_faulty_column_or_expression_is_named(data, cause, path):
    assert cause in refusal(loaded, job(path, data))


def test_constant_expressions(path):
    _, train, _ = loaded(job(path, {"derive": {"one": "1"}, "filter": "1 = 1"}))
    assert set(train["one"]) == {1}


def test_long_ids_stay_distinct_even_when_a_filter_names_them(tmp_path):
    path = saved(tmp_path / "a.csv", table().with_columns(pl.col("n") + 10**18))
    shard, *_ = loaded(job(path, {"categorical": ["n"], "filter": "n is not null"}))
    assert len(shard.signature.features[1].categories) == 24


@pytest.mark.parametrize("key", [pl.col("n") / 4, pl.datetime(2024, 1, 1, "n")])
def test_a_keys_side_depends_on_neither_the_format_nor_its_use_as_a_feature(key, tmp_path):
    rows, sides = table().with_columns(k=key), set()
    for name, exclude in (("a.csv", []), ("a.csv", ["k"]), ("a.parquet", ["k"])):
        evaluation = loaded(job(saved(tmp_path / name, rows), {"split": {"key": ["k"]}, "exclude": exclude}))[2]
        sides.add(frozenset(evaluation["n"]))
    assert len(sides) == 1
