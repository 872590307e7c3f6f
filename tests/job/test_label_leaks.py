"""The label reaches the features neither through other rows nor under a second name."""

import polars as pl
import pytest

from tests.job.support import job, plan_of, refusal, saved, table


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "data.csv", table())


def features(written):
    return [feature.name for feature in plan_of(written).feature_plan.signature.features]


@pytest.mark.parametrize(
    "sql",
    [
        "lag(y) over (order by x)",
        "LEAD(y, 2) OVER (PARTITION BY colour ORDER BY x)",
        "lag(y)",
        "row_number() over ()",
        "rank() over (order by y)",
        "first(y)",
        "last_value(y) over (order by x)",
        "avg(y) over (partition by colour)",
        "case when n in (1, 2) then max(y) else 0 end",
        "cast(x > all(y) as int)",
        "(select max(y) from self)",
        "x + (select 1)",
        "array_length(string_to_array(unnest(string_to_array(colour, 'e')), 'r'))",
    ],
)
def test_other_rows_are_refused_whether_or_not_the_column_is_used(sql, path):
    for data in ({}, {"features": ["x"]}, {"exclude": ["z"]}):
        assert "data.derive.z depends on other rows" in refusal(plan_of, job(path, {"derive": {"z": sql}, **data}))
    assert "data.filter depends on other rows" in refusal(plan_of, job(path, {"filter": f"({sql}) > 0"}))


def test_words_in_text_are_no_subquery(path):
    assert "z" in features(job(path, {"derive": {"z": "colour = '(select unnest('"}}))


def test_a_pattern_cannot_pick_columns(path):
    assert "name each column" in refusal(plan_of, job(path, {"derive": {"z": "x + columns('x')"}}))


def test_a_column_made_from_the_label_is_left_out_aloud_unless_it_has_a_use(path):
    derive = {"size": "abs(y)"}
    (warning,) = plan_of(job(path, {"derive": derive})).warnings
    assert "'size' in data.derive would leak the label" in warning
    for use in ({"weight": "size"}, {"filter": "size > 1"}, {"exclude": ["size"]}):
        assert plan_of(job(path, {"derive": derive, **use})).warnings == ()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "copy", ["Net Sales", "net sales", "net_sales.1", "net_sales_duplicated_0", "net_sales_right", "NetSales"]
)
def test_a_second_label_is_refused_until_it_is_excluded(copy, suffix, tmp_path):
    rows = table().with_columns(pl.col("y").alias(copy)).rename({"y": "net_sales"})
    path = saved(tmp_path / f"a.{suffix}", rows)
    assert "ambiguous" in refusal(plan_of, job(path, {"label": "net_sales"}))
    for data in ({"exclude": [copy]}, {"features": ["x", "n", "colour"]}):
        assert features(job(path, {"label": "net_sales", **data})) == ["x", "n", "colour"]


def test_the_labels_namesake_is_a_feature_only_if_it_is_named_and_no_copy(tmp_path):
    other = saved(tmp_path / "a.csv", table().rename({"x": "Y", "n": "y.1"}))
    assert "ambiguous" in refusal(plan_of, job(other))
    assert features(job(other, {"features": ["Y"]})) == ["Y"]
    assert features(job(other, {"exclude": ["Y"]})) == ["y.1", "colour"]
    copied = saved(tmp_path / "b.csv", table().with_columns(Y="y"))
    for data in ({"features": ["Y"]}, {"derive": {"z": "Y * 2"}, "exclude": ["Y"]}):
        assert "ambiguous" in refusal(plan_of, job(copied, data))


@pytest.mark.parametrize("data", [{"weight": "n"}, {"group": "n"}, {"exclude": ["n"]}])
def test_the_namesake_of_any_column_that_is_kept_out_is_refused(data, tmp_path):
    assert "ambiguous" in refusal(plan_of, job(saved(tmp_path / "a.csv", table().with_columns(N="n")), data))


@pytest.mark.parametrize("first", ["a", "z"])
def test_a_second_label_is_refused_in_any_file(first, tmp_path):
    saved(tmp_path / f"in/{first}.csv", table())
    saved(tmp_path / "in/m.csv", table().with_columns(Y="y"))
    assert "ambiguous" in refusal(plan_of, job(tmp_path / "in"))


def test_a_header_that_has_the_label_twice_is_refused_until_it_is_renamed(tmp_path):
    path = saved(tmp_path / "a.csv", "x,y,y\n1,2,2\n3,4,4\n")
    assert "ambiguous" in refusal(plan_of, job(path))
    assert features(job(path, {"csv": {"columns": ["x", "y", "again"]}, "exclude": ["again"]})) == ["x"]


def test_namesakes_are_told_apart_only_by_their_exact_spelling(tmp_path):
    rows = table().rename({"x": "ab", "n": "AB"})
    path = saved(tmp_path / "in/a.csv", rows)
    assert features(job(path)) == ["ab", "AB", "colour"]
    assert "'Ab' is ambiguous" in refusal(plan_of, job(path, {"filter": "Ab > 0"}))
    assert "ambiguous" in refusal(plan_of, job(path, {"derive": {"z": "1", "Z": "2"}}))
    saved(tmp_path / "in/b.csv", rows.drop("AB"))
    assert "b.csv has one column for both 'ab' and 'AB'" in refusal(plan_of, job(tmp_path / "in"))


def test_a_folder_named_for_the_label_is_no_second_column(tmp_path):
    for value in (0, 1):
        saved(tmp_path / f"in/Y={value}/a.csv", table(seed=value).with_columns(y=value))
    assert features(job(tmp_path / "in")) == ["x", "n", "colour"]


def test_an_unused_expression_sees_its_inputs_as_a_used_one_does(tmp_path):
    rows = table().with_columns(
        day=20240101 + pl.col("n"), big=2**60 + pl.col("n").cast(pl.Int64), flag=pl.col("n") > 9
    )
    path = saved(tmp_path / "a.csv", rows.with_columns(flag=pl.when("flag").then(pl.lit("t")).otherwise(pl.lit("f"))))
    derive = {"a": "extract(month from day)", "b": f"big = {2**60 + 3}", "c": "day > 20240110", "d": "flag = 't'"}
    assert features(job(path, {"derive": derive, "features": list(derive)})) == list(derive)
    assert features(job(path, {"derive": derive, "features": ["x"]})) == ["x"]
