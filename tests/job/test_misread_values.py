"""Values and rows that could be merged, shifted or lost with no error."""

import json
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.support import call, job, loaded, plan_of, predictions, published, refusal, saved, table
from xgbjob.sources.csv.records import Dialect
from xgbjob.sources.csv.short_lines import of_bounded_height

ROWS = 240


def with_k(values, rows=ROWS):
    return table(rows).with_columns(k=pl.Series(values * (rows // len(values))))


def with_arrow(path, **columns):
    rows = table(len(next(iter(columns.values())))).to_arrow()
    pq.write_table(pa.table({**dict(zip(rows.column_names, rows.columns, strict=True)), **columns}), path)
    return path


def distinct(written, feature="k"):
    return loaded(written)[1][feature].n_unique()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    published(job(saved(folder / "a.csv", table()), params={"n_estimators": 5}), folder / "out")
    return folder / "out"


def test_a_few_days_as_integers_and_as_dates_are_no_codes(tmp_path):
    train = saved(tmp_path / "a.parquet", with_k([20240506, 20240507]))
    evaluation = saved(tmp_path / "b.csv", with_k([date(2024, 5, 6), date(2024, 5, 7)]))
    _, *sides = loaded(job(train, {"evaluation": evaluation}))
    assert [set(side["k_day"]) for side in sides] == [{6, 7}] * 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.parquet", ["0E1", "0E2", "0E3", "8"]),
        ("a.parquet", ["2e2", "200", "20E1", "8"]),
        *((name, [f"{10**44 + last}" for last in range(4)]) for name in ("a.csv", "a.parquet")),
    ],
)
def test_texts_that_one_float_would_hold_stay_apart(name, values, tmp_path):
    assert distinct(job(saved(tmp_path / name, with_k(values)))) == 4


def test_integers_in_256_bit_decimals_keep_their_digits(tmp_path):
    k = pa.array([Decimal(10**24 + row % 4) for row in range(ROWS)], pa.decimal256(60, 0))
    path = with_arrow(tmp_path / "a.parquet", k=k)
    assert distinct(job(path)) == 4
    assert loaded(job(path, {"filter": f"k <> '{10**24 + 1}'"}))[0].counts.dropped == ROWS / 4


def test_arithmetic_that_would_merge_integers_is_refused(tmp_path):
    path = saved(tmp_path / "a.csv", with_k([1, 2, 3, 4]).with_columns(shop=987_654_321))
    for factor in ("1000000000", "1e12"):
        assert "hugeint" in refusal(loaded, job(path, {"derive": {"d": f"shop * {factor} + k"}}))
    for kind in ("hugeint", "bigint"):
        exact = f"cast(shop as {kind}) * 1000000000 + cast(k as {kind})"
        assert distinct(job(path, {"derive": {"d": exact}}), "d") == 4
    assert distinct(job(path, {"derive": {"d": "shop * shop * k"}}), "d") == 4


@pytest.mark.parametrize(
    "condition",
    ["cast(k as varchar) = '12'", "k || 'a' = '12a'", "concat(k, '-') = '12-'", "length(k::text) = 2"],
)
def test_a_whole_number_as_text_has_no_decimals(condition, tmp_path):
    path = saved(tmp_path / "a.csv", with_k([1, 12, 123]))
    assert loaded(job(path, {"filter": condition}))[0].counts.dropped == ROWS * 2 / 3


@pytest.mark.parametrize("condition", ["k <> 'a'", "k not in ('a', 'z')", "not ('a' = k) and x is not null"])
def test_a_filter_may_name_a_code_that_no_sample_shows(condition, tmp_path):
    path = saved(tmp_path / "a.parquet", pl.concat([with_k(["0", "1"], 12_000), with_k(["a", "b"])]))
    shard, *_ = loaded(job(path, {"filter": condition}))
    assert (shard.counts.dropped, shard.signature.features[3].categories) == (ROWS / 2, ["0", "1", "b"])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize(
    "condition", ["substr(cast(k as varchar), 1, 2) = '04'", "k like '04%'", "concat('#', k) = '#04510' and k > 0"]
)
def test_digits_that_are_used_as_text_keep_their_zeros(condition, name, tmp_path):
    path = saved(tmp_path / name, with_k(["04510", "45100"]))
    assert loaded(job(path, {"filter": condition}))[0].counts.dropped == ROWS / 2


def test_yes_beside_zeros_and_ones_is_still_one(tmp_path):
    path = saved(tmp_path / "a.csv", with_k([0, 1]))
    assert loaded(job(path, {"filter": "k = 'yes'"}))[0].counts.dropped == ROWS / 2


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,x,y", "{at},{few},{few},50"),
        ("name,x,y", "p{at},{few},1,250"),
        ("date,x,y", "{day},{few},{few},50"),
        ("ref,town,y", "{at},Salem, OR,{few}"),
    ],
)
def test_a_delimiter_within_each_row_makes_no_row_names(header, row, tmp_path):
    rows = (row.format(at=at, few=at % 5, day=date(2024, 1, 1) + timedelta(at)) for at in range(1, 60))
    assert "more fields" in refusal(loaded, job(saved(tmp_path / "a.csv", "\n".join([header, *rows]))))


@pytest.mark.parametrize(
    ("header", "row"),
    [("id,x,y", "{at},10{at},{few},2"), ("id x y", "{at} {few} 3 2"), ('"id","x","y"', '"{at}",{few},3,2')],
)
def test_row_names_may_stand_before_an_id(header, row, tmp_path):
    rows = (row.format(at=at, few=at % 5) for at in range(1, 60))
    path = saved(tmp_path / "a.csv", "\n".join([header, *rows]))
    assert set(loaded(job(path, {"features": ["id", "x"]}))[1]["="]) == {2}


def test_one_stray_quote_does_not_cut_the_quoted_lines_of_a_ctrl_a_file(tmp_path):
    rows = ['"two\nlines"\x011'] * 30
    path = saved(tmp_path / "a.txt", "\n".join(["note\x01y", *rows, '5" pipe\x012', *rows]))
    assert "quote" in refusal(loaded, job(path))


@pytest.mark.parametrize(("name", "is_kept"), [("customer_id", False), ("LOANID", False), ("height", True)])
def test_a_running_key_that_a_few_rows_share_is_left_out(name, is_kept, tmp_path):
    values = np.sort(np.r_[np.arange(500), np.arange(0, 500, 5)])
    plan = plan_of(job(saved(tmp_path / "a.csv", table(600).with_columns(pl.Series(name, values)))))
    assert (name in plan.feature_plan.selection.chosen) == is_kept


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_predict_keeps_a_row_of_missing_values(end, model, tmp_path):
    lines = ["x,n,colour", ",,", '1,2,"a,\nb"', "", '"","",""', "  ", "3,4,red", ",,"]
    scored = predictions(model, saved(tmp_path / "a.csv", end.join(lines)), tmp_path)
    assert scored["n"].fill_null("").to_list() == ["", "2", "", "4", ""]


def test_a_cut_keeps_rows_of_missing_values():
    dialect = Dialect(",", '"', backslashes=False, padded=False, quote_is_given=False)
    pieces = of_bounded_height(b"1,2,3\n" + b"\n,\n,,\n" * 9, None, dialect, 4, row_width=3)
    assert b"".join(pieces) == b"1,2,3\n" + b",,\n" * 9


def test_predict_keeps_the_missing_value_of_a_single_column(tmp_path):
    published(job(saved(tmp_path / "a.csv", table().select("x", "y")), params={"n_estimators": 2}), tmp_path / "out")
    assert predictions(tmp_path / "out", saved(tmp_path / "b.csv", 'x\n1\n""\n\n2\n'), tmp_path).height == 3


def test_lists_of_times_with_an_offset_are_read_in_utc(tmp_path):
    moments = pa.array([[3600, 7200]] * ROWS, pa.list_(pa.timestamp("s", "+05:30")))
    train = loaded(job(with_arrow(tmp_path / "a.parquet", v=moments)))[1]
    assert train.select("v_0_hour", "v_1_hour").unique().rows() == [(1, 2)]


def test_predict_carries_nested_times_and_decimals(model, tmp_path):
    moment, far = pa.timestamp("ms", "-03:30"), pa.array([[2**31 - 1, 0]], pa.list_(pa.int32()))
    far = far.cast(pa.list_(pa.date32()))
    path = with_arrow(
        tmp_path / "a.parquet",
        moments=pa.array([[0]], pa.list_(moment)),
        by_name=pa.array([[("a", 0)]], pa.map_(pa.string(), moment)),
        far=far,
        record=pa.StructArray.from_arrays([far, pa.array([0], moment)], ["days", "at"]),
        amounts=pa.array([[Decimal(10**45 + 1)]], pa.list_(pa.decimal256(50, 0))),
    )
    assert predictions(model, path, tmp_path)["amounts"].to_list() == [[str(10**45 + 1)]]
    assert call("predict", model, path, "--output", tmp_path / "out.csv") == 0
    (row,) = pl.read_csv(tmp_path / "out.csv").iter_rows(named=True)
    assert json.loads(row["far"])[1] == json.loads(row["record"])["days"][1] == "1970-01-01"
    assert json.loads(row["moments"])[0].startswith("1970-01-01T00:00:00")
