"""The recipes on real files, where those are at hand, and on small ones in the same layouts."""

import polars as pl
import pytest

from tests.job.support import job, loaded, plan_of, real, refusal, saved, trained
from xgbjob.sources.synthetic import batches

CALENDAR = ["hour", "day_of_week", "is_weekend"]
KAGGLE_HEADER = (
    "key,fare_amount,pickup_datetime,pickup_longitude,pickup_latitude,"
    "dropoff_longitude,dropoff_latitude,passenger_count"
)


def kaggle(path, *more):
    good = [f"k{n},{5 + n},2015-01-04 {n % 24:02}:30:00 UTC,-74,40.5,-74,41.5,1" for n in range(40)]
    return saved(path, "\n".join([KAGGLE_HEADER, *good, *more]))


@pytest.mark.parametrize(
    ("name", "layout", "rows"),
    [
        ("layouts/green_tripdata_2014-05.csv", "coordinates", 97),
        ("layouts/green_tripdata_2017-02.csv", "zones", 98),
        ("layouts/yellow_tripdata_2009-01.csv", "coordinates", 98),
        ("layouts/yellow_tripdata_2010-06.csv", "coordinates", 98),
        ("layouts/yellow_tripdata_2014-03.csv", "coordinates", 98),
        ("layouts/yellow_tripdata_2015-02.csv", "coordinates", 99),
        ("layouts/yellow_tripdata_2016-09.csv", "zones", 99),
        ("yellow_2015-01_head1000.csv", "coordinates", 999),
        ("yellow_2025-01_head10k.parquet", "zones", 10_000),
        ("green_tripdata_2023-01.parquet", "zones", 68_211),
    ],
)
def test_every_tlc_layout_trains_with_all_its_rows_counted(name, layout, rows):
    model = trained(job(real(f"tlc/{name}"), recipe="fare", params={"n_estimators": 60}), workers=2)
    assert model.signature.layout == layout
    assert model.rows.train + model.rows.evaluation + model.rows.dropped == rows
    assert model.rows.dropped < (0.2 if "green_tripdata_2014" in name else 0.06) * rows
    assert not model.unreadable_values
    assert not any("tip" in column or "total" in column for column in model.signature.columns)


@pytest.mark.parametrize(
    ("name", "data", "rows"),
    [
        ("tables/california_housing.csv", {"label": "median_house_value"}, 20_640),
        ("tables/winequality-red.csv", {"label": "quality"}, 1_599),
        ("tables/bank-additional.csv", {"label": "duration"}, 4_119),
        ("tables/SeoulBikeData.csv", {"label": "Rented Bike Count", "csv": {"encoding": "cp1252"}}, 8_760),
        ("tables/mq2008.test", {"csv": {"columns": ["y", "query", *(f"f{n}" for n in range(46))]}}, 2_874),
        ("rental/hour.csv", {"label": "cnt", "exclude": ["casual", "registered"]}, 17_379),
    ],
)
def test_every_real_table_trains_from_a_short_manifest(name, data, rows):
    model = trained(job(real(name), data, params={"n_estimators": 20}))
    assert (model.rows.train + model.rows.evaluation, model.rows.dropped, model.unreadable_values) == (rows, 0, {})


def test_months_and_years_with_other_types_and_spellings_go_together():
    months = [real(f"tlc/green_tripdata_2023-0{month}.parquet") for month in (1, 2)]
    shard, train, _ = loaded(job(months, {"window": {"train": 12}}, recipe="fare"))
    counts = shard.counts
    assert counts.train + counts.evaluation + counts.dropped == sum(pl.read_parquet(month).height for month in months)
    assert train["passenger_count"].is_nan().sum() > 4000
    years = [real(f"tlc/layouts/yellow_tripdata_{month}.csv") for month in ("2009-01", "2010-06", "2015-02")]
    counts = loaded(job(years, recipe="fare"))[0].counts
    assert counts.train + counts.evaluation + counts.dropped == 295


def test_the_kaggle_layout_gets_a_distance_and_a_calendar(tmp_path):
    bad = ["a,-5,2015-01-04 01:00:00 UTC,-74,41,-74,41,1", "b,5,2015-01-04 01:00:00 UTC,0,0,0,0,1"]
    bad += ["c,5,2015-01-04 01:00:00 UTC,-74,41,-74,41,208", "d,5,,-74,41,-74,41,1"]
    shard, train, _ = loaded(job(kaggle(tmp_path / "train.csv", *bad), recipe="fare"))
    assert shard.counts.dropped_by == {"badFare": 1, "badCoordinates": 1, "badPassengerCount": 1, "badPickupTime": 1}
    assert train["trip_distance"].to_list() == pytest.approx([69.09] * train.height, abs=0.01)
    assert train.select(CALENDAR).rows() == [((fare - 5) % 24, 6, 1) for fare in train["="]]


def test_a_filter_adds_to_the_recipes_cleaning(tmp_path):
    path = kaggle(tmp_path / "train.csv", "a,-5,2015-01-04 01:00:00 UTC,-74,41,-74,41,1")
    dropped = loaded(job(path, {"filter": "fare_amount < 40"}, recipe="fare"))[0].counts.dropped_by
    assert dropped == {"badFare": 1, "filter": 5}


@pytest.mark.parametrize(("header", "extra"), [(True, False), (False, False), (False, True)])
def test_the_prepared_layout_loses_no_row_and_no_midnight(header, extra, tmp_path):
    (rows,) = batches("fare", 300)
    rows = rows.with_columns(h_distance=1.5) if extra else rows
    _, *sides = loaded(job(saved(tmp_path / "trips.csv", rows.write_csv(include_header=header)), recipe="fare"))
    assert sorted(hour for side in sides for hour in side["hour"]) == sorted(rows["hour"])


def test_layouts_cannot_be_mixed(tmp_path):
    message = refusal(plan_of, job([kaggle(tmp_path / "raw.csv"), "sample://fare"], recipe="fare"))
    assert "kaggle layout" in message
    assert "prepared layout" in message


def test_what_leaks_the_label_is_never_a_feature():
    signature = plan_of(job("sample://rental", {"exclude": ["dteday"]}, recipe="rental")).feature_plan.signature
    assert {"casual", "registered"}.isdisjoint(signature.columns)
    assert "leaks the label" in refusal(plan_of, job("sample://rental", {"features": ["casual"]}, recipe="rental"))


def test_a_file_that_lacks_a_feature_is_refused(tmp_path):
    (rows,) = batches("fare", 50)
    path = saved(tmp_path / "trips.csv", rows.rename({"trip_distance": "trip_distanse"}))
    assert "did you mean 'trip_distanse'" in refusal(plan_of, job(path, recipe="fare"))
    (rows,) = batches("rental", 50)
    assert "no column 'cnt'" in refusal(plan_of, job(saved(path, rows.drop("cnt")), recipe="rental"))
