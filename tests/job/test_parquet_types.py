"""Parquet's dates at any distance, text stored as bytes, and lists."""

import json
from datetime import date, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.support import call, job, loaded, plan_of, predictions, published, refusal, saved, table
from tests.job.test_column_meanings import with_rules
from xgbjob import limits
from xgbjob.model.scorer import Scorer
from xgbjob.sources.formats import open_catalog
from xgbjob.sources.inputs import find_inputs
from xgbjob_api.data import Csv
from xgbjob_api.result import ColumnNaming
from xgbjob_api.spec import JobSpec

FEW_TREES = {"params": {"n_estimators": 5}}


def stored(path, columns, **options):
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def all_rows(written, workers=1):
    return pl.concat(loaded(written, workers)[1:], how="vertical_relaxed").sort("=")


FAR = [datetime(1, 1, 2, 3), datetime(1600, 2, 29), datetime(2024, 7, 1, 5), datetime(9999, 12, 31, 23)]  # noqa: DTZ001
INT96 = {"use_deprecated_int96_timestamps": True, "store_schema": False}


@pytest.mark.parametrize(
    ("arrow_type", "options"),
    [
        (pa.timestamp("us"), INT96),
        (pa.timestamp("us", "UTC"), INT96 | {"store_schema": True}),
        *((pa.timestamp(unit, zone), {}) for unit in ("s", "ms", "us") for zone in (None, "UTC")),
        (pa.date32(), {}),
        (pa.date64(), {}),
    ],
    ids=str,
)
def test_far_dates_keep_their_day(arrow_type, options, tmp_path):
    moments = pa.array(FAR * 25, pa.timestamp("us")).cast(arrow_type, safe=False)
    path = stored(tmp_path / "a.parquet", {"ends": moments, "y": np.arange(100) % 4 + np.arange(100) / 1000}, **options)
    days = all_rows(job(path)).select("ends_year", "ends_month", "ends_day").unique(maintain_order=True)
    assert days.rows() == [(moment.year, moment.month, moment.day) for moment in FAR]
    assert all_rows(job(path, {"filter": "ends >= date '2024-06-01'"})).height == 50
    published(job(path, **FEW_TREES), tmp_path / "out")
    scored = predictions(tmp_path / "out", path, tmp_path).head(4)
    assert scored["ends"].dt.year().to_list() == [1, 1600, 2024, 9999]
    assert scored["prediction"].is_sorted()


def test_far_dates_keep_their_day_as_text_too(tmp_path):
    rows = pl.DataFrame({"ends": FAR * 25, "y": np.arange(100) % 4 + np.arange(100) / 1000})
    assert all_rows(job(saved(tmp_path / "a.csv", rows))).equals(all_rows(job(saved(tmp_path / "a.parquet", rows))))


def test_a_model_of_the_first_rules_sees_int96_as_it_was_trained_on_it(tmp_path):
    path = stored(tmp_path / "a.parquet", {"ends": FAR * 25, "y": np.arange(100) % 4 + np.arange(100) / 1000}, **INT96)
    wrapped = stored(tmp_path / "b.parquet", pq.read_table(path))
    published(job(wrapped, **FEW_TREES), tmp_path / "out")
    with_rules(tmp_path / "out", 1)
    scored, expected = (predictions(tmp_path / "out", each, tmp_path) for each in (path, wrapped))
    assert scored["prediction"].equals(expected["prediction"])
    assert (scored["ends"][3].year, expected["ends"][3].year) == (9999, 1816)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_the_longest_duration_stays_the_longest(unit, tmp_path):
    waits = pa.array([1, 2**62] * 50, pa.duration(unit))
    rows = all_rows(
        job(stored(tmp_path / "a.parquet", {"wait": waits, "y": np.arange(100) % 2 + np.arange(100) / 1000}))
    )
    assert 0 < rows["wait"][0] <= 1 < 10**9 < rows["wait"][-1]


@pytest.mark.parametrize(
    "arrow_type",
    [pa.date32(), *(pa.timestamp(u, zone) for u in ("ms", "us", "ns") for zone in (None, "Asia/Tokyo", "-08:00"))],
    ids=str,
)
def test_the_ends_of_a_type_come_before_and_after_all_other_dates(arrow_type, tmp_path):
    most = 2 ** (arrow_type.bit_width - 1) - 1
    ends = pa.array([-most, 100, most] * 40, arrow_type)
    path = stored(tmp_path / "a.parquet", {"ends": ends, "y": np.arange(120) % 3 + np.arange(120) / 1000})
    years = all_rows(job(path))["ends_year"].unique(maintain_order=True)
    assert years[0] < 1700 < years[1] < 2200 < years[2]
    assert all_rows(job(path, {"filter": "ends > date '2100-01-01'"}))["="].min() >= 2
    published(job(path, **FEW_TREES), tmp_path / "out")
    assert predictions(tmp_path / "out", path, tmp_path)["prediction"].head(3).is_sorted()
    assert call("predict", tmp_path / "out", path, "--output", tmp_path / "out.csv") == 0


COLOURS = pa.array([colour[:3].encode() for colour in table()["colour"]])


@pytest.mark.parametrize(
    "colours",
    [
        *(COLOURS.cast(each) for each in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3))),
        COLOURS.dictionary_encode(),
        pa.array([colour + b"\0\0" for colour in COLOURS.to_pylist()], pa.binary(5)),
    ],
    ids=lambda colours: str(colours.type),
)
def test_text_stored_as_bytes_is_text(colours, tmp_path):
    path = stored(tmp_path / "a.parquet", {"colour": colours, "y": table()["y"]})
    assert published(job(path, **FEW_TREES), tmp_path / "out").signature.features[0].categories == ["blu", "gre", "red"]
    scored = predictions(tmp_path / "out", path, tmp_path)
    assert scored["colour"].to_list() == colours.to_pylist()
    text = saved(tmp_path / "a.csv", table().select(pl.col("colour").str.head(3), "y"))
    assert predictions(tmp_path / "out", text, tmp_path)["prediction"].equals(scored["prediction"])
    assert call("predict", tmp_path / "out", path, "--output", tmp_path / "out.csv") == 0


def test_bytes_that_are_not_text_matter_only_if_they_are_used(tmp_path):
    blobs = [b"ok"] * 20_000 + [b"\xff\xfe"]
    path = stored(tmp_path / "a.parquet", table(20_001).to_dict() | {"blob": blobs})
    assert f"{path}: column 'blob' holds bytes that are not UTF-8" in refusal(loaded, job(path))
    published(job(path, {"exclude": ["blob"]}, **FEW_TREES), tmp_path / "out")
    assert predictions(tmp_path / "out", path, tmp_path)["blob"].to_list() == blobs


MATRIX = np.random.default_rng(0).integers(0, 3, (200, 3)) * 1.5
LABELS = MATRIX @ [1, 10, 100] + np.arange(200) / 1000
LISTS = MATRIX.tolist()
VECTOR = pa.struct(
    {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)


def vector(values, is_sparse):
    if not is_sparse:
        return {"type": 1, "values": values}
    indices = np.flatnonzero(values).tolist()
    return {"type": 0, "size": len(values), "indices": indices, "values": [values[at] for at in indices]}


def assert_positions(path, missing=0):
    rows = all_rows(job(path), workers=2)
    assert rows.columns == ["v_0", "v_1", "v_2", "="]
    found = rows.drop("=").to_numpy()
    assert np.array_equal(found[missing:], MATRIX[np.argsort(LABELS)])
    assert np.isnan(found[:missing]).all()


@pytest.mark.parametrize(
    "lists",
    [
        pa.array([None, [], *LISTS]),
        pa.array([None, [None] * 3, *LISTS], pa.large_list(pa.float32())),
        pa.array([None, None, *LISTS], pa.list_(pa.float64(), 3)),
        pa.array([None, None, *(vector(values, at % 3) for at, values in enumerate(LISTS))], VECTOR),
    ],
    ids=["list", "large", "fixed", "spark"],
)
def test_a_list_is_a_feature_for_each_position(lists, tmp_path):
    path = stored(tmp_path / "a.parquet", {"v": lists, "y": [-2, -1, *LABELS]}, row_group_size=64)
    assert_positions(path, missing=2)
    published(job(path, **FEW_TREES), tmp_path / "out")
    scored = predictions(tmp_path / "out", path, tmp_path)
    assert scored.drop("prediction").equals(pl.read_parquet(path))
    columns = saved(tmp_path / "a.csv", pl.DataFrame(MATRIX, ["v_0", "v_1", "v_2"]))
    assert predictions(tmp_path / "out", columns, tmp_path)["prediction"].equals(scored["prediction"][2:])
    assert call("predict", tmp_path / "out", path, "--output", tmp_path / "out.csv") == 0
    assert json.loads(pl.read_csv(tmp_path / "out.csv")["v"][-1]) == scored["v"].to_list()[-1]


def test_a_list_is_named_whole_or_by_position(tmp_path):
    tags = [["a"] * (at % 4) for at in range(200)]
    path = stored(tmp_path / "a.parquet", {"tags": tags, "v": LISTS, "x": LABELS * 2, "y": LABELS})
    for data, features in [
        ({"features": ["x", "V"]}, ["x", "v_0", "v_1", "v_2"]),
        ({"exclude": ["tags", "v"]}, ["x"]),
        ({"exclude": ["tags", "v_1"], "derive": {"sum": "v_1 + v_2"}}, ["v_0", "v_2", "x", "sum"]),
    ]:
        assert all_rows(job(path, data)).columns[:-1] == features


def test_a_position_does_not_take_the_name_of_another_column(tmp_path):
    path = stored(tmp_path / "a.parquet", {"v": LISTS, "v_1": -LABELS, "y": LABELS})
    assert list(plan_of(job(path)).feature_plan.signature.columns) == ["v[0]", "v[1]", "v[2]", "v_1", "y"]


@pytest.mark.parametrize("odd", [[1.0, 2.0], [1.0, 2.0, 3.0, 4.0]])
def test_a_list_of_another_length_is_refused_wherever_it_is(odd, tmp_path, capsys):
    cause = f"column 'v' has a list of {len(odd)} values where 3 are expected"
    late = stored(tmp_path / "late.parquet", {"v": [*LISTS * 100, odd], "y": np.ones(20_001)})
    assert cause in refusal(loaded, job(late))
    even = stored(tmp_path / "in/a.parquet", {"v": LISTS, "y": LABELS})
    other = stored(tmp_path / "in/b.parquet", {"v": [odd] * 200, "y": LABELS})
    assert f"{other}: {cause}" in refusal(loaded, job(tmp_path / "in"))
    published(job(even, {"features": ["v_0"]}, **FEW_TREES), tmp_path / "out")
    assert call("predict", tmp_path / "out", other, "--output", tmp_path / "out.csv") == 2
    assert cause in capsys.readouterr().err


def test_a_model_is_not_fed_the_start_of_a_longer_list(tmp_path):
    published(job(stored(tmp_path / "a.parquet", {"v": LISTS, "y": LABELS}), **FEW_TREES), tmp_path / "out")
    longer = stored(tmp_path / "b.parquet", {"v": [[0.0, *values] for values in LISTS], "y": LABELS})
    catalog = open_catalog(find_inputs(JobSpec.parse(job(longer)).data).train, ColumnNaming(), Csv(), [])
    assert "lists of 4 values, and the model was trained on 3" in refusal(
        Scorer.load(str(tmp_path / "out")).readers, catalog
    )


def test_a_file_may_have_no_list_at_all(tmp_path):
    stored(tmp_path / "in/a.parquet", {"v": [None] * 2, "y": [-2.0, -1.0]})
    stored(tmp_path / "in/b.parquet", {"v": pa.nulls(20_000, pa.list_(pa.float64())), "y": np.full(20_000, -3.0)})
    stored(tmp_path / "in/c.parquet", {"v": LISTS, "y": LABELS})
    assert_positions(tmp_path / "in", missing=20_002)


@pytest.mark.parametrize(
    ("sparse", "cause"),
    [
        ({"size": limits.COLUMNS + 1, "indices": [0], "values": [1]}, "the limit is 20,000 columns"),
        ({"size": 3, "indices": [3], "values": [1]}, "indices do not fit"),
        ({"size": 3, "indices": [0, 1], "values": [1]}, "indices do not fit"),
    ],
)
def test_a_vector_that_cannot_be_filled_in_is_refused(sparse, cause, tmp_path):
    path = stored(tmp_path / "a.parquet", {"v": pa.array([{"type": 0, **sparse}] * 200, VECTOR), "y": LABELS})
    assert cause in refusal(loaded, job(path))


def test_a_list_may_hold_text_or_dates(tmp_path):
    columns = {"seat": [["a", "b"]] * 200, "day": [[date(2024, 5, 6)]] * 200, "y": LABELS}
    kinds = plan_of(job(stored(tmp_path / "a.parquet", columns))).feature_plan.signature.columns
    assert kinds == {"seat_0": "text", "seat_1": "text", "day_0": "datetime", "y": "number"}
