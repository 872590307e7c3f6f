"""A value means the same in every format and spelling, in training and in `xgbjob predict`."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost

from tests.job.support import call, job, loaded, predictions, published, refusal, saved, table, trained

FORMATS = pytest.mark.parametrize("suffix", ["csv", "parquet"])
ROW = pl.int_range(pl.len())
QUICK = {"n_estimators": 40}


def rows_of(written, workers=1):
    shard, train, evaluation = loaded(written, workers)
    return shard, pl.concat([train, evaluation], how="vertical_relaxed")


def kept(path, condition, **data):
    counts = loaded(job(path, {"filter": condition, **data}))[0].counts
    return counts.train + counts.evaluation


def feature(shard, column):
    return next(each for each in shard.signature.features if each.column == column)


def rmse(written):
    return trained(written | {"params": QUICK}).evaluation.metrics["rmse"]


def cycle(values, rows=400, dtype=None):
    return pl.Series([values[row % len(values)] for row in range(rows)], dtype=dtype)


def with_late_file(folder, usual, late, suffix="csv"):
    """Forty files, of which the second is not sampled."""
    for number in range(40):
        saved(
            folder / f"in/{number}.{suffix}",
            table(12, number).with_columns(k=cycle(late if number == 1 else usual, 12)),
        )
    return folder / "in"


@pytest.mark.parametrize(
    ("name", "null", "value", "dtype"),
    [
        *(("a.csv", "-99", spelt, pl.String) for spelt in ("-99.0", "-99.000", " -99 ", "-9.9e1")),
        ("a.csv", "-99.0", "-99", pl.String),
        *(("a.parquet", "-99", -99, dtype) for dtype in (pl.Int16, pl.Float64, pl.Decimal(9, 2))),
        ("a.parquet", "-99.9", -99.9, pl.Float32),
        ("a.parquet", "-99", "-99.00", pl.String),
    ],
)
def test_null_values_match_by_value(name, null, value, dtype, tmp_path):
    marked = pl.when(ROW % 8 == 0).then(pl.lit(value).cast(dtype)).otherwise(pl.col("n").cast(dtype))
    path, csv = saved(tmp_path / name, table().with_columns(n=marked)), {"csv": {"nullValues": [null]}}
    for declared in ([], ["n"]):
        if "e" not in str(value) or not declared:
            shard, rows = rows_of(job(path, csv | {"categorical": declared}))
            assert (rows["n"].is_nan().sum(), shard.unreadable_values) == (50, {})
    assert loaded(job(path, csv | {"label": "n"}))[0].counts.dropped_by == {"missingLabel": 50}


@pytest.mark.parametrize("null", ["1900-01-01", "19000101"])
@pytest.mark.parametrize(
    "spelt", [pl.element(), pl.element().dt.to_string("%F 00:00:00"), pl.element().dt.to_string("%Y%m%d")]
)
def test_null_values_match_dates(null, spelt, tmp_path):
    days = cycle([date(1900, 1, 1), *(date(2024, 5, day) for day in (1, 2, 3))]).implode().list.eval(spelt)[0]
    _, rows = rows_of(
        job(saved(tmp_path / "a.parquet", table().with_columns(day=days)), {"csv": {"nullValues": [null]}})
    )
    assert rows["day_year"].fill_nan(0).value_counts().sort("day_year").rows() == [(0, 100), (2024, 300)]


DAYS = pl.date_range(date(2022, 11, 1), date(2022, 11, 1) + timedelta(399), eager=True)
COMPACT = DAYS.dt.to_string("%Y%m%d")
DAY_SPELLINGS = {
    "text.csv": COMPACT,
    "floats.csv": COMPACT.cast(pl.Float64),
    **{f"{dtype}.parquet": COMPACT.cast(dtype) for dtype in (pl.String, pl.Int32, pl.Int64, pl.Float64)},
    "decimal.parquet": COMPACT.cast(pl.Decimal(8, 0)),
}


def weekends(days):
    return pl.DataFrame({"day": days, "y": (DAYS.dt.weekday() > 5).cast(int) * 10})


@pytest.mark.parametrize("name", DAY_SPELLINGS)
@pytest.mark.parametrize("value", [20231001, "2023-10-01"])
def test_yyyymmdd_is_a_date(name, value, tmp_path):
    path = saved(tmp_path / name, weekends(DAY_SPELLINGS[name]))
    _, train, evaluation = loaded(job(path, {"split": {"after": {"column": "day", "value": value}}}))
    assert evaluation.row(0)[:4] == (2023, 10, 1, 7)
    assert [*train["day_weekday"], *evaluation["day_weekday"]] == DAYS.dt.weekday().to_list()


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("day < 20221201", 30),
        ("20221201 > day", 30),
        ("day < date '2022-12-01'", 30),
        ("day < '2022-12-01'", 30),
        ("day between 20221101 and 20221130 and extract(isodow from day) < 6", 22),
        ("day not in (20221101, 20221102)", 398),
        ("day + interval '1 day' < timestamp '2022-12-02 00:00:00'", 30),
    ],
)
def test_yyyymmdd_compares_with_numbers_and_dates(condition, rows, tmp_path):
    assert kept(saved(tmp_path / "a.csv", weekends(COMPACT)), condition) == rows


def test_yyyymmdd_keeps_its_arithmetic(tmp_path):
    path = saved(tmp_path / "a.csv", weekends(COMPACT))
    assert kept(path, "month = 11", derive={"month": "floor(day / 100) % 100"}) == 60


def test_yyyymmdd_and_other_dates_are_one_column(tmp_path):
    compact, typed = saved(tmp_path / "in/a.csv", weekends(COMPACT)), saved(tmp_path / "in/b.parquet", weekends(DAYS))
    assert kept(tmp_path / "in", "day < 20221201") == 60
    for at, (first, second) in enumerate(
        [(compact, typed), (typed, compact), (compact, saved(tmp_path / "c.csv", weekends(DAYS)))]
    ):
        published(job(first, params=QUICK), tmp_path / f"out{at}")
        scored = predictions(tmp_path / f"out{at}", second, tmp_path)
        assert scored["prediction"].to_list() == pytest.approx(weekends(DAYS)["y"].to_list(), abs=0.1)


@FORMATS
def test_yyyymmdd_may_have_sentinels_and_typos(suffix, tmp_path):
    days = COMPACT.cast(int).scatter(range(250), 0).scatter(range(250, 290), 99991231).scatter(399, 20230231)
    shard, rows = rows_of(job(saved(tmp_path / f"a.{suffix}", table().with_columns(day=days))))
    assert (rows["day_year"].is_nan().sum(), (rows["day_year"] == 9999).sum()) == (251, 40)
    assert shard.unreadable_values == {"day": 1}


def test_amounts_of_eight_digits_are_no_dates(tmp_path):
    amounts = np.random.default_rng(0).integers(19_000_000, 21_000_000, 400)
    path = saved(tmp_path / "a.csv", table().with_columns(amount=amounts))
    assert feature(loaded(job(path))[0], "amount").name == "amount"


@FORMATS
@pytest.mark.parametrize(
    ("first", "dtype"),
    [(70_000_000_001, pl.Int64), (2**60 + 1, pl.Int64), (2**64 - 9, pl.UInt64), (10**25, pl.Decimal(30, 0))],
)
def test_long_codes_are_told_apart(first, dtype, suffix, tmp_path):
    rows = pl.DataFrame(
        {"shop": cycle([first + code for code in range(6)], dtype=dtype), "y": cycle([4, 0, 5, 1, 3, 2])}
    )
    path = saved(tmp_path / f"a.{suffix}", rows.with_columns(x=table()["x"]))
    result = published(job(path, params=QUICK), tmp_path / "out", workers=2)
    assert list(map(int, result.signature.features[0].categories)) == [first + code for code in range(6)]
    scored = predictions(tmp_path / "out", saved(tmp_path / "b.csv", rows.with_columns(x=0)), tmp_path)
    assert scored["prediction"].to_list() == pytest.approx(rows["y"].to_list(), abs=0.01)

    assert kept(path, f"shop = {first + 1}") == kept(path, f"shop = '{first + 1}'") == 67
    assert kept(path, f"shop in ({first}, {first + 1})") == kept(path, f"shop < {first + 2}") == 134
    assert kept(path, "next = 1", derive={"next": f"shop - {first}"}) == 67
    after = {"split": {"after": {"column": "shop", "value": first + 5}}}
    assert loaded(job(path, after))[0].counts.evaluation == 66
    classes = loaded(job(path, {"label": "shop", "filter": "shop > 0"}, task="classification"))[0].signature.classes
    assert len(classes) == 6


@FORMATS
def test_long_keys_and_groups_stay_apart_when_expressions_use_them(suffix, tmp_path):
    path = saved(tmp_path / f"a.{suffix}", table().with_columns(buyer=2**62 + ROW // 4, y=ROW % 3))
    for data in ({"group": "buyer", "filter": "buyer > 0"}, {"group": "g", "derive": {"g": "buyer + 1"}}):
        shard = loaded(job(path, data | {"features": ["x"]}, task="ranking"))[0]
        assert (
            len({query for side in (shard.train, shard.evaluation) for batch in side for query in batch.query}) == 100
        )


def test_close_times_keep_their_order_and_export_as_the_signature_says(tmp_path):
    rows = pl.select(at=1_700_000_000_000 + pl.int_range(600) * 37 % 600 * 10).with_columns(
        y=pl.col("at") % 10_000 / 1000
    )
    path = saved(tmp_path / "a.parquet", rows)
    result = published(job(path, {"features": ["at"]}, params=QUICK), tmp_path / "out")
    (offset,) = result.signature.features
    assert (offset.name, offset.categories, result.warnings) == ("at_offset", None, [])
    assert result.metrics["rmse"] < 0.1
    frame = rows.select(at_offset=pl.col("at") - offset.origin)
    expected = predictions(tmp_path / "out", path, tmp_path)["prediction"].to_list()
    assert xgboost.Booster(model_file=result.model_uri).inplace_predict(frame).tolist() == expected


def test_wide_ranges_stay_as_they_are_and_merged_integers_are_named(tmp_path):
    random = np.random.default_rng(0)
    seconds, mass = random.integers(1_700_000_000, 1_710_000_000, 3000), random.uniform(1e20, 1e30, 3000)
    path = saved(tmp_path / "a.csv", table(3000).with_columns(at=seconds, mass=mass))
    shard, *_ = loaded(job(path, {"features": ["at", "mass"]}), 2)
    assert [(each.name, each.is_number) for each in shard.signature.features] == [("at", True), ("mass", True)]
    (warning,) = shard.warnings
    assert "integers in 'at' are" in warning


@FORMATS
@pytest.mark.parametrize("first", [2**40, 2**60])
def test_long_codes_that_no_sample_shows_are_told_apart(first, suffix, tmp_path):
    folder = with_late_file(tmp_path, [1, 2], [first, first + 1], suffix)
    assert feature(loaded(job(folder), 2)[0], "k").categories == [1, 2, first, first + 1]
    assert kept(folder, f"k <> {first}") == 474


@pytest.mark.parametrize("other", ["b.csv", "b.parquet"])
@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
def test_a_code_is_the_same_without_its_leading_zeros(other, dtype, tmp_path):
    rows = pl.DataFrame({"zip": cycle(["00501", "06103", "60601"]), "y": cycle([1, 5, 9]), "x": table()["x"]})
    padded, bare = saved(tmp_path / "in/a.csv", rows), saved(tmp_path / "in" / other, rows.cast({"zip": dtype}))
    data = {"categorical": ["zip"]}
    assert feature(loaded(job(tmp_path / "in", data))[0], "zip").categories == ["00501", "06103", "60601"]
    assert kept(tmp_path / "in", "zip <> '00501'", **data) == kept(tmp_path / "in", "zip <> 501", **data) == 532
    for at, (first, second) in enumerate([(padded, bare), (bare, padded)]):
        assert rmse(job(first, data | {"evaluation": second})) < 0.01
        published(job(first, data, params=QUICK), tmp_path / f"out{at}")
        scored = predictions(tmp_path / f"out{at}", second, tmp_path)
        assert scored["prediction"].to_list() == pytest.approx(rows["y"].to_list(), abs=0.01)


def test_categories_that_only_evaluation_rows_have_are_named(tmp_path):
    other = saved(tmp_path / "b.csv", table().with_columns(colour=cycle(["teal", "red", "teal", "mauve"])))
    (warning,) = loaded(job(saved(tmp_path / "a.csv", table()), {"evaluation": other}), 3)[0].warnings
    assert warning.startswith("300 evaluation rows have a value of 'colour'")
    assert warning.endswith("'teal', 'mauve'.")
    assert loaded(job(tmp_path / "a.csv"))[0].warnings == ()


@pytest.mark.parametrize("names", [["007", "7", "8"], ["1.1", "1.10", "2"], ["1", "1.0", "2"], ["1", "1.0", "beta"]])
def test_typed_text_is_never_merged_as_numbers(names, tmp_path):
    rows = table().with_columns(k=cycle(names), y=cycle([1, 5, 9]))
    path = saved(tmp_path / "a.parquet", rows)
    result = published(job(path, {"features": ["k"], "split": {"key": ["x"]}}, params=QUICK), tmp_path / "out")
    assert result.signature.features[0].categories == names
    assert predictions(tmp_path / "out", path, tmp_path)["prediction"][:3].to_list() == pytest.approx(
        [1, 5, 9], abs=0.01
    )
    assert kept(path, f"k = '{names[1]}'") == 133


@FORMATS
@pytest.mark.parametrize("words", [["p", "q", "r"], ["H"], ["easter", "advent"], ["t", "f"]])
def test_rare_words_among_a_few_integers_are_codes(words, suffix, tmp_path):
    path = saved(tmp_path / f"a.{suffix}", table().with_columns(k=cycle([*words, *["0"] * (50 - len(words))])))
    shard, *_ = loaded(job(path))
    assert (set(feature(shard, "k").categories), shard.unreadable_values) == ({"0", *words}, {})
    assert kept(path, f"k <> '{words[0]}'") == 392
    assert kept(path, "k = 0") == kept(path, "abs(k) < 1") == 400 - 8 * len(words)


def test_codes_that_no_sample_shows_are_categories_too(tmp_path):
    shard, *_ = loaded(job(with_late_file(tmp_path, ["0", "1"], ["0", "p", "q"])), 2)
    assert (feature(shard, "k").categories, shard.unreadable_values) == (["0", "1", "p", "q"], {})


@pytest.mark.parametrize(("column", "word"), [("x", "a"), ("x", "y"), ("n", "oops")])
def test_words_among_measurements_stay_unreadable(column, word, tmp_path):
    stray = pl.when(ROW < 6).then(pl.lit(word)).otherwise(pl.col(column).cast(str)).alias(column)
    shard, *_ = loaded(job(saved(tmp_path / "a.csv", table().with_columns(stray))))
    assert (feature(shard, column).categories, shard.unreadable_values) == (None, {column: 6})


BOOLEANS = {
    "letters.csv": ["f", "t"],
    "python.csv": ["False", "True"],
    "words.csv": ["no", "yes"],
    "capitals.csv": ["N", "Y"],
    "digits.csv": [0, 1],
    "typed.parquet": [False, True],
    "floats.parquet": [0.0, 1.0],
}


def flagged(folder, name):
    return saved(folder / name, table(60).with_columns(flag=cycle(BOOLEANS[name], 60), y=cycle([0, 10], 60)))


@pytest.mark.parametrize("first", BOOLEANS)
def test_booleans_agree_in_predict(first, tmp_path):
    published(job(flagged(tmp_path, first), params=QUICK), tmp_path / "out")
    for second in BOOLEANS:
        scored = predictions(tmp_path / "out", flagged(tmp_path, second), tmp_path)
        assert scored["prediction"].to_list() == pytest.approx([0, 10] * 30, abs=0.01), second


@pytest.mark.parametrize("first", BOOLEANS)
def test_booleans_agree_across_files(first, tmp_path):
    others = [flagged(tmp_path, name) for name in BOOLEANS if name != first]
    path, data = flagged(tmp_path, first), {"evaluation": others}
    _, rows = rows_of(job(path, data))
    assert (rows["flag"] * 10 == rows["="]).all()
    shard, rows = rows_of(job(path, data | {"label": "flag", "positiveLabel": "yes"}, task="classification"))
    assert (rows["="] * 10 == rows["y"]).all()
    assert str(shard.signature.classes[1]).lower() == str(BOOLEANS[first][1]).lower().removesuffix(".0")
    for condition in (
        "flag",
        "not not flag",
        "flag = true",
        "flag = 1",
        "flag = 't'",
        "flag in ('yes')",
        "flag * 2.5 > 1",
    ):
        assert rows_of(job(path, data | {"filter": condition}))[1]["="].to_list() == [10] * 210, condition


def test_booleans_agree_across_training_files_and_keep_a_third_answer(tmp_path):
    saved(tmp_path / "in/a.csv", table().with_columns(flag=cycle(["Yes", "No", "Maybe"])))
    flagged(tmp_path / "in", "typed.parquet")
    assert feature(loaded(job(tmp_path / "in"))[0], "flag").categories == ["Maybe", "No", "Yes"]


@pytest.mark.parametrize("letters", [["f", "n", "y"], ["a", "f", "n", "t", "y", "z"], ["F", "M"]])
def test_letters_that_are_codes_stay_apart(letters, tmp_path):
    path = saved(tmp_path / "a.csv", table().with_columns(k=cycle(letters)))
    assert feature(loaded(job(path))[0], "k").categories == letters


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a.csv", ["inf", "-inf", "Infinity", "1.5"]),
        ("a.csv", ["#DIV/0!", "+Inf", "1e999", "2"]),
        ("a.parquet", [np.inf, -np.inf, np.inf, 1.5]),
    ],
)
def test_infinities_are_missing_and_counted(name, values, tmp_path, capsys):
    path = saved(tmp_path / name, table().with_columns(ratio=cycle(values)))
    shard, rows = rows_of(job(path), 2)
    assert (rows["ratio"].is_nan().sum(), shard.unreadable_values) == (300, {"ratio": 300})
    published(job(path, params=QUICK), tmp_path / "out")
    assert predictions(tmp_path / "out", path, tmp_path).height == 400
    assert "300 values of 'ratio'" in capsys.readouterr().err


INSTANTS = [datetime(2024, 3, 29, tzinfo=UTC) + timedelta(hours=step) for step in range(100)]
INDIA = timezone(timedelta(hours=5, minutes=30))


def zoned(path, zone):
    moments = [instant.astimezone(zone) for instant in INSTANTS]
    if path.suffix == ".csv":
        return saved(path, pl.DataFrame({"at": [moment.isoformat() for moment in moments], "y": range(100)}))
    pq.write_table(pa.table({"at": moments, "y": range(100)}), path)
    return path


@FORMATS
@pytest.mark.parametrize(
    "zone", [UTC, ZoneInfo("Europe/Berlin"), INDIA, timezone(timedelta(hours=-3, minutes=-30))], ids=str
)
def test_a_zoned_timestamp_is_read_in_utc(zone, suffix, tmp_path):
    after = {"column": "at", "value": "2024-04-01T02:00:00+02:00"}
    _, train, evaluation = loaded(job(zoned(tmp_path / f"a.{suffix}", zone), {"split": {"after": after}}))
    assert [*train["at_hour"], *evaluation["at_hour"]] == [instant.hour for instant in INSTANTS]
    assert train.height == 72


def with_rules(output, rules):
    result = json.loads((output / "latest.json").read_text())
    result["signature"] |= {"rules": rules}
    saved(output / "latest.json", json.dumps(result))


@FORMATS
def test_a_model_of_the_first_rules_keeps_the_clock_time(suffix, tmp_path):
    naive = pl.DataFrame(
        {"at": [instant.astimezone(INDIA).replace(tzinfo=None) for instant in INSTANTS], "y": range(100)}
    )
    published(job(clock := saved(tmp_path / "clock.csv", naive), params=QUICK), output := tmp_path / "out")
    expected, path = predictions(output, clock, tmp_path)["prediction"], zoned(tmp_path / f"a.{suffix}", INDIA)
    assert not predictions(output, path, tmp_path)["prediction"].equals(expected)
    with_rules(output, 1)
    assert predictions(output, path, tmp_path)["prediction"].equals(expected)


def test_a_model_of_the_first_rules_matches_only_by_spelling(tmp_path, capsys):
    data = {"categorical": ["n"], "csv": {"nullValues": ["9"]}, "features": ["n", "x"]}
    published(job(saved(tmp_path / "a.csv", table()), data, params=QUICK), output := tmp_path / "out")
    path = saved(tmp_path / "b.csv", "n,x\n7,0\n07,0\n99,0\n7,9.0\n7,9\n7,8\n")
    seven, padded, unseen, pointed, null, large = predictions(output, path, tmp_path)["prediction"]
    assert (padded, pointed) == (seven, null)
    with_rules(output, 1)
    assert predictions(output, path, tmp_path)["prediction"].to_list() == [seven, unseen, unseen, large, null, large]
    with_rules(output, 99)
    assert call("predict", output, path, "--output", tmp_path / "c.csv") == 2
    assert "later release" in capsys.readouterr().err


def test_a_long_condition_on_a_flag_works_or_says_how_to_shorten_it(tmp_path):
    path = flagged(tmp_path, "letters.csv")
    assert kept(path, " or ".join(["flag = true"] * 30)) == 30
    assert kept(path, " or ".join(["colour <> 'teal'"] * 400)) == 60
    assert "nested too deeply" in refusal(kept, path, " or ".join(["flag = 1"] * 700))


def test_long_integers_with_a_monotone_constraint_stay_numbers(tmp_path):
    path = saved(tmp_path / "a.csv", table().with_columns(level=7 * 10**10 + ROW % 5, y=ROW % 5))
    model = trained(job(path, {"features": ["level"]}, params=QUICK | {"monotone_constraints": {"level": -1}}))
    assert [each.name for each in model.signature.features] == ["level_offset"]
    assert model.evaluation.metrics["rmse"] > 1


def test_a_file_with_one_truth_value_agrees_with_the_others(tmp_path):
    other = saved(tmp_path / "b.csv", table(40).with_columns(flag=pl.lit("t"), y=10))
    assert rmse(job(flagged(tmp_path, "digits.csv"), {"evaluation": other})) < 0.01


def test_a_local_hour_can_be_derived(tmp_path):
    data = {"derive": {"local": "extract(hour from moment + interval '2 hours')"}, "features": ["local"]}
    path = saved(tmp_path / "a.csv", table().with_columns(moment=pl.lit("2024-06-01T09:30:00+02:00")))
    assert set(loaded(job(path, data))[1]["local"]) == {9}


def test_the_gate_knows_the_current_models_classes_in_another_spelling(tmp_path):
    spec = {"task": "classification", "accept": {"maxRegressionPercent": 50}, "params": QUICK}
    for seed, (no, yes) in enumerate([("f", "t"), (False, True)]):
        rows = table(seed=seed).with_columns(y=pl.when(pl.col("x") > 0).then(pl.lit(yes)).otherwise(pl.lit(no)))
        result = published(job(saved(tmp_path / f"{seed}.parquet", rows), **spec), tmp_path / "out")
    assert result.baseline.metrics["accuracy"] > 0.95


def test_a_column_derived_from_late_codes_keeps_them(tmp_path):
    folder = with_late_file(tmp_path, ["0", None], ["0", "p", "q"])
    data = {"derive": {"filled": "coalesce(k, 0)"}, "filter": "coalesce(k, 0) < 1"}
    assert feature(loaded(job(folder, data))[0], "filled").categories == ["0", "p", "q"]
