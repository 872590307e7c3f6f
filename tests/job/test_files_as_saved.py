"""A file as people really save it gives the clean file's rows, or a message that names the cause."""

import gzip
import re
from datetime import datetime, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.job.support import job, loaded, plan_of, refusal, saved, table
from xgbjob import limits
from xgbjob.sources.csv import source as csv_source

CLEAN = table().write_csv()
HEADER, BODY = CLEAN.split("\n", 1)


def cells(change):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in CLEAN.splitlines())


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare returns": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,,\n  \n", 20) + "\n\n",
    "title": "Sales, 2024\n\nExported by finance\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": cells(lambda cell: f"  {cell} "),
    "all quoted": cells(lambda cell: f'"{cell}"'),
    "quoted after spaces": cells(lambda cell: f' "{cell}"' if cell.isalpha() else cell),
    "decimal commas": decimal_commas(CLEAN.replace(",", ";")),
    "quoted decimal commas": cells(lambda cell: f'"{decimal_commas(cell)}"'),
    "currency": re.sub(r",(-?)([\d.]+)\n", r",\1$\2\n", CLEAN),
    "accountants' brackets": re.sub(r",-([\d.]+)\n", r",(\1)\n", CLEAN),
    "trailing minus": re.sub(r",-([\d.]+)\n", r",\1-\n", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "rows wider than the header": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "upper-case header": HEADER.upper() + "\n" + BODY,
    "index column": table().with_row_index("").write_csv(),
    "repeated header": CLEAN.replace("\n", f"\n{HEADER}\n", 5),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return loaded(job(saved(tmp_path_factory.mktemp("clean") / "clean.csv", CLEAN)))


def assert_same(found, clean):
    assert found[0].counts == clean[0].counts
    assert not found[0].unreadable_values
    assert [sorted(side.rows()) for side in found[1:]] == [sorted(side.rows()) for side in clean[1:]]


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_clean_files_rows(variant, clean, tmp_path):
    assert_same(loaded(job(saved(tmp_path / "data.csv", SAME[variant])), workers=2), clean)


def test_parquet_gives_the_same_rows_as_csv(clean, tmp_path):
    frame = table().with_columns(pl.col("n").cast(pl.Int8), pl.col("colour").cast(pl.Categorical))
    assert_same(loaded(job(saved(tmp_path / "data.parquet", frame))), clean)


@pytest.mark.parametrize("text", [BODY, "\ufeff" + BODY, "Sales\n\n" + BODY, CLEAN, "a,b,c,d\n" + BODY])
def test_named_columns_fit_a_file_with_or_without_a_header(text, clean, tmp_path):
    assert_same(loaded(job(saved(tmp_path / "data.csv", text), {"csv": {"columns": HEADER.split(",")}})), clean)


def test_a_file_with_no_header_asks_for_names(tmp_path):
    assert "its 4 columns in data.csv.columns" in refusal(plan_of, job(saved(tmp_path / "data.csv", BODY)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_only_when_named(encoding, tmp_path):
    path = saved(tmp_path / "data.csv", CLEAN.replace("green", "grün").encode(encoding))
    message = refusal(plan_of, job(path))
    assert str(path) in message
    assert "data.csv.encoding" in message
    shard, *_ = loaded(job(path, {"csv": {"encoding": encoding}}), workers=2)
    assert shard.signature.features[2].categories == ["blue", "grün", "red"]


def test_a_bad_byte_far_into_a_file_names_the_encoding(tmp_path):
    path = saved(tmp_path / "data.csv", (CLEAN + BODY * 100).encode() + b"1,2,gr\xfcn,3\n" + BODY.encode() * 30)
    assert "data.csv.encoding" in refusal(loaded, job(path), 2)


@pytest.mark.parametrize("first_note", [0, 200])
@pytest.mark.parametrize("workers", [1, 2, 3])
def test_quoted_newlines_are_never_taken_for_rows(first_note, workers, tmp_path, monkeypatch):
    monkeypatch.setattr(csv_source, "BLOCK_BYTES", 1000)
    note = pl.when(pl.row_index() >= first_note).then(pl.lit('a ""b""\n1,2,red,3,\n' * 20))
    path = saved(tmp_path / "data.csv", table().with_columns(note=note))
    shard, train, evaluation = loaded(job(path, {"exclude": ["note"]}), workers)
    assert shard.counts.dropped == 0
    assert sorted([*train["n"], *evaluation["n"]]) == sorted(table()["n"])


def test_inch_marks_are_text(tmp_path):
    shard, *_ = loaded(job(saved(tmp_path / "data.csv", CLEAN.replace("red", '5" red'))), workers=2)
    assert shard.signature.features[2].categories == ['5" red', "blue", "green"]
    assert shard.counts.train + shard.counts.evaluation == 400


def test_an_unclosed_quote_is_refused(tmp_path):
    path = saved(tmp_path / "data.csv", CLEAN + '1,2,"red,3\n' + BODY)
    assert "data.csv.quote" in refusal(loaded, job(path), 2)


MOMENTS = [datetime(2024, 1, 1) + timedelta(hours=7 * step) for step in range(400)]  # noqa: DTZ001


def dated(path, pattern, count=400):
    return saved(path, table(count).with_columns(when=pl.Series([m.strftime(pattern) for m in MOMENTS[:count]])))


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.%f+00:00", "%Y-%m-%d %H:%M:%S UTC"),
        *("%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%-m/%-d/%y %-H:%M", "%m/%d/%Y %I:%M:%S %p"),
        *("%d-%b-%Y %H:%M", "%b %d, %Y %I:%M %p", "%d %B %Y %H:%M", "%m/%d/%Y, %H:%M:%S", "%c", "%d %b %y %H:%M"),
    ],
)
def test_a_date_column_becomes_calendar_features(pattern, tmp_path):
    _, train, evaluation = loaded(job(dated(tmp_path / "data.csv", pattern), {"features": ["when"]}))
    assert train.columns[:-1] == ["when_year", "when_month", "when_day", "when_weekday", "when_hour"]
    expected = [(moment.year, moment.month, moment.day, moment.isoweekday(), moment.hour) for moment in MOMENTS]
    assert sorted(row[:-1] for row in train.rows() + evaluation.rows()) == sorted(expected)


def test_dates_that_read_both_ways_ask_for_the_format(tmp_path):
    path = dated(tmp_path / "data.csv", "%d/%m/%Y", count=40)
    message = refusal(plan_of, job(path))
    assert all(part in message for part in (str(path), "'when'", "data.csv.dateFormat"))
    _, train, _ = loaded(job(path, {"csv": {"dateFormat": "%d/%m/%Y"}}))
    assert set(train["when_month"]) == {1}


def test_unknown_date_spellings_do_not_become_categories(tmp_path):
    path = dated(tmp_path / "data.csv", "%Y-%m-%d_%Hh")
    assert "dateFormat" in refusal(loaded, job(path))


def test_a_comma_that_reads_both_ways_asks_for_the_decimal_mark(tmp_path):
    path = saved(tmp_path / "data.csv", "x;y\n" + "".join(f"{n};{n % 9 + 1},{n + 100}\n" for n in range(50)))
    assert "data.csv.decimal" in refusal(plan_of, job(path))
    assert loaded(job(path, {"csv": {"decimal": "."}}))[1]["="].min() > 1000
    assert loaded(job(path, {"csv": {"decimal": ","}}))[1]["="].max() < 10


def test_a_stray_value_is_counted_as_missing(tmp_path):
    shard, train, evaluation = loaded(job(saved(tmp_path / "data.csv", f"{HEADER}\noops,1,red,2\nNA,0,red,0\n{BODY}")))
    assert shard.unreadable_values == {"x": 1}
    assert shard.signature.features[0].categories is None
    assert train["x"].is_nan().sum() + evaluation["x"].is_nan().sum() == 2
    assert not train["n"].is_nan().any()


def test_many_unreadable_values_fail_with_examples_until_they_are_declared(tmp_path):
    path = saved(tmp_path / "data.csv", CLEAN + "unknown,1,red,2\n" * 600)
    message = refusal(loaded, job(path))
    assert all(part in message for part in ("600 of", "'x'", "'unknown'", "nullValues"))
    assert loaded(job(path, {"csv": {"nullValues": ["unknown"]}}))[0].unreadable_values == {}


def test_one_unreadable_file_cannot_hide_among_many(tmp_path):
    saved(tmp_path / "in/a.csv", CLEAN + BODY * 10)
    saved(tmp_path / "in/b.csv", CLEAN)
    saved(tmp_path / "in/c.csv", table(20).with_columns(pl.format("{} kg", "x").alias("x")))
    assert "c.csv" in refusal(loaded, job(tmp_path / "in"))


def test_amounts_with_a_unit_do_not_become_categories(tmp_path):
    path = saved(tmp_path / "data.csv", table().with_columns(pl.format("{} kg", "n").alias("n")))
    assert "column 'n' cannot be read" in refusal(loaded, job(path))


def test_a_row_of_totals_is_dropped_but_a_category_called_total_is_not(tmp_path):
    assert loaded(job(saved(tmp_path / "a.csv", CLEAN + "Total,4600,,1800\n")))[0].counts.dropped_by == {"totalsRow": 1}
    brands = table().select(pl.col("colour").replace("red", "Total"), "x", "y")
    assert loaded(job(saved(tmp_path / "b.csv", brands)))[0].counts.dropped == 0


def test_every_dropped_row_has_its_reason(tmp_path):
    text = CLEAN + "1,2,dark,red,3\n1,2,red,\n1,2,red,oops\n1,2\n1,99,red,3\n"
    counts = loaded(job(saved(tmp_path / "data.csv", text), {"filter": "n < 99"}))[0].counts
    assert counts.dropped_by == {"tooManyFields": 1, "missingLabel": 3, "filter": 1}
    assert (counts.train + counts.evaluation, counts.dropped) == (400, 5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\n\n", "is empty"),
        (HEADER.encode(), "no rows are left"),
        (b"PK\x03\x04...", "not a whole zip file"),
        (b"PAR1" + b"\0" * 100, "not a whole Parquet file"),
        (gzip.compress(CLEAN.encode())[:-200], "not a whole gzip file"),
        (b"x,y\n1," + b"2" * (limits.LINE_BYTES + 1), "8 MiB"),
        (CLEAN.encode() * 20 + b"2" * (limits.LINE_BYTES + 1), "8 MiB"),
        (b"y" + b",c" * limits.COLUMNS + b"\n", "the limit is 20,000"),
        (b"x,x,y\n1,2,3\n", "2 columns called 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_refused_by_its_cause(content, cause, tmp_path):
    assert cause in refusal(loaded, job(saved(tmp_path / "data.csv", content)))


def test_a_row_that_holds_a_columns_name_is_no_header(tmp_path):
    indexed = ",x,spam\n" + "".join(f"{n},{n / 7},{'spam' if n % 3 else 'ham'}\n" for n in range(50))
    shard, *_ = loaded(job(saved(tmp_path / "a.csv", indexed), {"label": "spam"}, task="classification"))
    assert ([feature.name for feature in shard.signature.features], shard.counts.dropped) == (["x"], 0)
    for first in ("7,a,y", "?,b,y"):
        path = saved(
            tmp_path / "b.csv", f"{first}\n" + "".join(f"{n}.5,{'ab'[n % 2]},{'yn'[n % 3 > 0]}\n" for n in range(99))
        )
        counts = loaded(job(path, {"csv": {"columns": ["x", "a", "y"]}}, task="classification"))[0].counts
        assert counts.train + counts.evaluation == 100


@pytest.mark.parametrize(("written", "meant"), [(' "Paris, TX" ', "Paris, TX"), ('"5\\" pipe, big"', '5" pipe, big')])
def test_other_ways_to_quote(written, meant, tmp_path):
    shard, *_ = loaded(job(saved(tmp_path / "a.csv", CLEAN.replace("red", written))), workers=2)
    assert (shard.signature.features[2].categories[0], shard.counts.dropped) == (meant, 0)


def test_joined_files_with_other_column_orders_are_refused(tmp_path):
    path = saved(tmp_path / "a.csv", CLEAN + table().select("n", "x", "colour", "y").write_csv())
    assert "second header" in refusal(loaded, job(path))


def test_a_row_with_only_unused_values_is_still_counted(tmp_path):
    path = saved(tmp_path / "a.csv", CLEAN + ",,red,\n,,,\n")
    assert loaded(job(path, {"features": ["x"]}))[0].counts.dropped_by == {"missingLabel": 1}


def test_one_column_of_quoted_commas_cannot_multiply_another_by_a_thousand(tmp_path):
    path = saved(tmp_path / "a.csv", "picks,y\n" + "".join(f'"1,{n % 9}",40.{n + 100}\n' for n in range(50)))
    assert "data.csv.decimal" in refusal(plan_of, job(path))


def test_parquet_types_that_polars_lacks(tmp_path):
    extra = {"when": pa.array([0] * 400, pa.timestamp("us", "+05:30")), "wide": pa.array([1] * 400, pa.decimal256(50))}
    pq.write_table(pa.table(table().to_dict(as_series=False) | extra), tmp_path / "a.parquet")
    assert loaded(job(tmp_path / "a.parquet"))[1].select("when_hour", "wide").row(0) == (0, 1)


@pytest.mark.parametrize("column", ["colour", "note"])
def test_two_stray_quotes_cannot_swallow_the_rows_between_them(column, tmp_path):
    rows = table(30_000).with_columns(note=pl.lit("-"))
    marked = pl.when(pl.row_index().is_in([20_000, 20_050])).then(pl.lit('"')).otherwise(column).alias(column)
    path = saved(tmp_path / "data.csv", rows.with_columns(marked).write_csv(quote_style="never"))
    assert "a quote on its own" in refusal(loaded, job(path, {"exclude": ["note"]}))
    for quote, read in (("", 30_000), ('"', 29_950)):
        counts = loaded(job(path, {"exclude": ["note"], "csv": {"quote": quote}}))[0].counts
        assert counts.train + counts.evaluation == read


def test_a_quoted_field_may_start_and_end_with_a_line_break(tmp_path):
    path = saved(tmp_path / "data.csv", table().with_columns(colour=pl.format("\n{}, mostly\n", "colour")))
    assert loaded(job(path))[0].signature.features[2].categories == ["blue, mostly", "green, mostly", "red, mostly"]


@pytest.mark.parametrize(
    ("sampled", "odd", "read"),
    [
        ("7", ["1,234", "2,500"], None),
        ("7.5", ["1,234", "0,567", "0,891"], None),
        ("7", ["1,234", "2,500.5"], 2500.5),
        ("7.5", ["1,234", "2,500"], 2500),
        ("7.5", ["1,234", "1,5"], 1234),
    ],
)
def test_a_file_that_was_not_sampled_cannot_pass_decimal_commas_for_thousands(sampled, odd, read, tmp_path):
    for number in range(40):
        values = odd if number == 1 else [sampled] * 10
        saved(tmp_path / f"in/{number}.csv", "x;y\n" + "".join(f"{n};{value}\n" for n, value in enumerate(values)))
    if read is None:
        assert re.search("1.csv: '1,234' .* set data.csv.decimal", refusal(loaded, job(tmp_path / "in")))
    else:
        assert max(side["="].max() for side in loaded(job(tmp_path / "in"))[1:]) == read


def test_unreadable_values_do_not_count_in_rows_that_the_filter_drops_for_another_reason(tmp_path):
    path = saved(tmp_path / "data.csv", CLEAN + "void,1,test,2\n" * 100 + "oops,1,red,2\n")
    shard, *_ = loaded(job(path, {"filter": "colour <> 'test'"}))
    assert (shard.unreadable_values, shard.counts.dropped_by) == ({"x": 1}, {"filter": 100})
    assert "'void'" in refusal(loaded, job(path, {"filter": "x is not null"}))


def test_a_doubtful_comma_does_not_matter_in_a_row_that_is_not_used(tmp_path):
    for number in range(40):
        saved(tmp_path / f"in/{number}.csv", f"x;y\n{number};7\n" + "-1;1,234\n5;1,234;surplus\n" * (number == 1))
    counts = loaded(job(tmp_path / "in", {"filter": "x >= 0"}))[0].counts
    assert counts.dropped_by == {"filter": 1, "tooManyFields": 1}


def test_quotes_inside_a_field_are_not_stray_quotes(tmp_path):
    notes = ['He said "stop"\n"No", she said', '{"a":"x",\n"b":1,"c":2}']
    path = saved(tmp_path / "data.csv", table().select("y", note=pl.Series(notes * 200)))
    assert loaded(job(path))[0].signature.features[0].categories == notes
