"""Running numbers and unique keys are no features; measurements that look like them are."""

import numpy as np
import polars as pl
import pytest

from tests.job.support import job, plan_of, predictions, published, real, refusal, saved, table, trained

ROWS = 600


def left_out(written):
    return list(plan_of(written).feature_plan.selection.identifiers)


def features(written):
    return [feature.name for feature in plan_of(written).feature_plan.signature.features]


def with_column(name, values, seed=0):
    return table(len(values), seed).with_columns(pl.Series(name, values))


KEYS = {
    "from one": lambda r: np.arange(1, ROWS + 1),
    "falling": lambda r: 90_000 - np.arange(ROWS),
    "shuffled": lambda r: 5000 + r.permutation(ROWS),
    "in tens": lambda r: 10 * r.permutation(ROWS),
    "small gaps, shuffled": lambda r: r.permutation(r.integers(1, 9, ROWS).cumsum()),
    "wide gaps": lambda r: r.integers(1, 5000, ROWS).cumsum(),
    "two ranges": lambda r: np.r_[np.arange(300), 2**33 + np.arange(300)],
    "a few repeats": lambda r: np.r_[np.arange(ROWS - 3), 5, 6, 7],
    "float": lambda r: np.arange(ROWS, dtype=float),
    "float with holes": lambda r: np.where(r.random(ROWS) < 0.1, np.nan, np.arange(ROWS)),
    "padded text": lambda r: [f"{number:08}" for number in range(ROWS)],
    "like seconds": lambda r: 1_500_000_000 + np.arange(ROWS),
    "like years at first": lambda r: 1900 + np.arange(ROWS),
    "64 bits, running": lambda r: 2**62 + np.arange(ROWS),
    "64 bits, hashed": lambda r: r.integers(-(2**63), 2**63 - 1, ROWS),
    "64 bits, unsigned": lambda r: r.integers(0, 2**64 - 1, ROWS, dtype=np.uint64),
    "32 bits, hashed": lambda r: r.integers(0, 2**32, ROWS),
    "eight random digits": lambda r: r.integers(10**7, 10**8, ROWS),
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kind", KEYS)
def test_a_key_of_any_name_is_left_out(kind, suffix, tmp_path):
    path = saved(tmp_path / f"a.{suffix}", with_column("tag", KEYS[kind](np.random.default_rng(1))))
    assert features(job(path)) == ["x", "n", "colour"]


MEASUREMENTS = {
    "skewed": lambda r, rows: r.lognormal(12, 1, rows).astype(int),
    "skewed and sorted": lambda r, rows: np.sort(r.lognormal(14, 1, rows).astype(int)),
    "bell and sorted": lambda r, rows: np.sort(r.normal(4e6, 1e6, rows).astype(int)),
    "rounded": lambda r, rows: r.normal(6e4, 2e4, rows).round(-2),
    "flat": lambda r, rows: r.integers(20_000, 900_000, rows),
    "flat and narrow": lambda r, rows: r.integers(0, 3 * rows, rows),
    "huge": lambda r, rows: r.lognormal(22, 2, rows).astype(int),
    "seconds": lambda r, rows: 1_700_000_000 + 3600 * np.arange(rows),
    "milliseconds": lambda r, rows: 1_700_000_000_000 + r.integers(1, 10**6, rows).cumsum(),
    "some fractions": lambda r, rows: np.arange(rows) + (np.arange(rows) % 5 == 0) / 2,
}


@pytest.mark.parametrize("rows", [15, 40, ROWS, 12_000])
def test_measurements_of_any_name_are_kept(rows, tmp_path):
    random = np.random.default_rng(rows)
    columns = [pl.Series(f"m{at}", make(random, rows)) for at, make in enumerate(MEASUREMENTS.values())]
    plan = plan_of(job(saved(tmp_path / "a.parquet", table(rows).with_columns(columns))))
    assert len(plan.feature_plan.signature.features) == 3 + len(MEASUREMENTS)
    assert plan.warnings == ()


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("season", np.arange(1950, 2024), True),
        ("period", [year * 100 + month for year in range(2001, 2020) for month in range(1, 13)], True),
        ("age", np.arange(18, 90), True),
        ("salary", np.random.default_rng(0).choice(np.arange(30_000, 40_000), 2000, replace=False), True),
        ("created_at", 1_700_000_000 + np.arange(ROWS), True),
        ("store_id", np.arange(ROWS) % 150, True),
        ("OrderNo", np.arange(1950, 2024), False),
        ("area_id", np.arange(12) ** 3, False),
        ("value", np.arange(ROWS), False),
        ("sale_ref", np.arange(100) * 3, False),
        ("sale", np.random.default_rng(0).integers(1, 4, ROWS).cumsum(), False),
    ],
)
def test_a_name_settles_what_the_values_leave_open(name, values, is_kept, tmp_path):
    assert (name in features(job(saved(tmp_path / "a.csv", with_column(name, values))))) == is_kept


def test_large_flat_numbers_that_bear_on_the_label_are_kept(tmp_path):
    rows = with_column("m", np.random.default_rng(0).integers(0, 10**10, ROWS))
    assert left_out(job(saved(tmp_path / "a.csv", rows.with_columns(y=(pl.col("m") / 1e9).sin())))) == []


def test_copies_of_records_do_not_hide_their_key(tmp_path):
    rows = with_column("tag", np.arange(ROWS))
    assert left_out(job(saved(tmp_path / "a.csv", pl.concat([rows] * 3).sample(fraction=1, shuffle=True, seed=0)))) == [
        "tag"
    ]


def test_rows_that_are_equal_by_chance_make_no_key(tmp_path):
    level = np.random.default_rng(0).integers(0, 300, 1500)
    assert features(job(saved(tmp_path / "a.csv", pl.DataFrame({"level": level, "y": level % 7})))) == ["level"]


@pytest.mark.parametrize("step", [0, 200], ids=["starts again", "goes on"])
def test_a_key_is_found_across_files(step, tmp_path):
    for at, suffix in enumerate(["csv", "parquet", "csv"]):
        saved(tmp_path / f"in/{at}.{suffix}", with_column("tag", at * step + np.arange(200), seed=at))
    assert left_out(job(tmp_path / "in")) == ["tag"]


def test_the_hours_of_daily_files_are_kept(tmp_path):
    for day in range(20):
        saved(tmp_path / f"in/{day}.csv", with_column("h", np.arange(24), seed=day))
    assert left_out(job(tmp_path / "in")) == []


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_large_file_is_judged_on_more_than_its_first_rows(suffix, tmp_path):
    random, rows = np.random.default_rng(0), 80_000
    columns = {"tag": random.permutation(random.integers(1, 300, rows).cumsum()), "shop": np.arange(rows) % 30_000}
    assert left_out(job(saved(tmp_path / f"a.{suffix}", table(rows).with_columns(**columns)))) == ["tag"]


def test_the_order_of_an_export_does_not_flatter_the_model(tmp_path):
    path = saved(tmp_path / "a.csv", with_column("tag", 7000 + np.arange(ROWS)).with_columns(y=pl.col("tag") > 7300))
    result = published(job(path, task="classification"), tmp_path / "out")
    assert result.metrics["auc"] < 0.65
    (warning,) = result.warnings
    assert "'tag' is a running number" in warning
    assert predictions(tmp_path / "out", saved(tmp_path / "new.csv", table(5)), tmp_path).height == 5


def test_a_key_is_used_or_silenced_on_request(tmp_path):
    path = saved(tmp_path / "a.csv", with_column("tag", np.arange(ROWS)))
    for data, is_used in (
        ({"features": ["TAG"]}, True),
        ({"categorical": ["tag"]}, True),
        ({"exclude": ["tag"]}, False),
    ):
        assert ("tag" in features(job(path, data))) == is_used
        assert plan_of(job(path, data)).warnings == ()


@pytest.mark.parametrize("split", [{"key": ["tag"]}, {"after": {"column": "tag", "value": 450}}])
def test_a_key_that_is_left_out_still_splits_filters_and_derives(split, tmp_path):
    path = saved(tmp_path / "a.csv", with_column("tag", np.arange(ROWS)))
    model = trained(job(path, {"split": split, "filter": "tag >= 100", "derive": {"odd": "tag % 2"}}))
    assert [feature.name for feature in model.signature.features] == ["x", "n", "colour", "odd"]
    assert model.rows.dropped == 100


def test_a_table_of_only_a_key_is_refused(tmp_path):
    path = saved(tmp_path / "a.csv", with_column("tag", np.arange(ROWS)).select("tag", "y"))
    assert "'tag' is a running number, and a feature only if data.features" in refusal(plan_of, job(path))


def test_a_short_curve_keeps_its_only_column(tmp_path):
    assert features(job(saved(tmp_path / "a.csv", with_column("t", np.arange(60)).select("t", "y")))) == ["t"]


@pytest.mark.parametrize(
    ("name", "data", "keys"),
    [
        ("tables/california_housing.csv", {"label": "median_income"}, []),
        ("tables/bank-additional.csv", {"label": "age"}, []),
        ("tables/SeoulBikeData.csv", {"label": "Hour", "csv": {"encoding": "cp1252"}}, []),
        ("tlc/green_tripdata_2023-01.parquet", {"label": "fare_amount"}, []),
        ("rental/hour.csv", {"label": "temp"}, ["instant"]),
        ("rental/hour_test.csv", {"label": "temp"}, ["instant"]),
    ],
)
def test_public_tables_lose_only_their_keys(name, data, keys):
    assert left_out(job(real(name), data)) == keys
