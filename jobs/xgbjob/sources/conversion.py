"""Gives a column its kind. This is the one place where values of any format reach the text parser."""

from functools import lru_cache

import polars as pl

from xgbjob.sources.columns import DTYPES, as_text, finite, from_native, map_distinct, native_kind
from xgbjob.sources.text import dates
from xgbjob.sources.text.parsing import ParseOptions, category_names, irregular_values, parse
from xgbjob_api.data import ColumnKind

_Converted = tuple[pl.Series, pl.DataFrame | None]


def convert(column: pl.Series, kind: ColumnKind, options: ParseOptions) -> _Converted:
    """The column as `kind`, and its irregular values as `parse` lists them."""
    if options.null_values and not options.first_rules and column.dtype in (pl.Float32, pl.Float16):
        # Widened, -999.9 would no longer be that number.
        column = _without(
            column, pl.Series(list(map(float, options.null_numbers)), dtype=pl.Float64).cast(column.dtype)
        )
    if DTYPES[kind] == pl.String:
        values = as_text(column) if column.dtype.is_float() else column.cast(pl.String)
        return map_distinct(values, lambda distinct: category_names(distinct, options)), None
    values, irregular = _read(column, kind, options)
    if options.null_values and not options.first_rules:
        values = _without(values, _null_values(kind, options))
    if kind == "yyyymmdd":
        irregular = _with_impossible_dates(values, irregular)
    return values, irregular


def _read(column: pl.Series, kind: ColumnKind, options: ParseOptions) -> _Converted:
    native = native_kind(column.dtype)
    if native == "datetime" and not options.first_rules:
        column = _in_utc(column, options.utc_offset)
        if kind == "yyyymmdd":
            return dates.as_yyyymmdd(column), None
    if kind == "integer" and column.dtype.is_integer():
        return column.cast(pl.Int128), None
    if native == kind or (native, kind) in (("boolean", "number"), ("number", "yyyymmdd")):
        values = from_native(column, "number" if kind == "yyyymmdd" else kind)
        if values.null_count() == column.null_count() or not column.dtype.is_float():
            return values, None
        rows = column.is_infinite().arg_true()
        text = column.gather(rows).cast(pl.String)
        rows, text = rows.filter(wanted := ~text.is_in(options.null_values)), text.filter(wanted)
        return values, irregular_values(rows, text, values.gather(rows))
    # Strings, and a column that this source has typed otherwise than most do.
    return parse(column.cast(pl.String), kind, options)


def _in_utc(column: pl.Series, utc_offset: int) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    return column.dt.offset_by(f"{-utc_offset}m") if utc_offset else column


@lru_cache
def _null_values(kind: ColumnKind, options: ParseOptions) -> pl.Series:
    """The values of this kind that `nullValues` spell."""
    numbers = pl.Series([f"{number:f}" for number in options.null_numbers], dtype=pl.String)
    spelt = pl.Series(options.null_values, dtype=pl.String)
    match kind:
        case "number" | "integer":
            return finite(numbers.cast(DTYPES[kind], strict=False))
        case "yyyymmdd" | "datetime" | "time":
            formats = ParseOptions(date_formats=options.date_formats)
            return parse(pl.concat([numbers, spelt]), kind, formats)[0]
    return pl.Series(dtype=DTYPES[kind])


def _without(column: pl.Series, values: pl.Series) -> pl.Series:
    if not values.count():
        return column
    return column.set(column.is_in(values.drop_nulls().implode()).fill_null(False), None)


def _with_impossible_dates(numbers: pl.Series, irregular: pl.DataFrame | None) -> pl.DataFrame | None:
    """Such as 20230231. They stay numbers for expressions, and have no date."""
    distinct = numbers.drop_nulls().unique()
    impossible = distinct.filter(dates.from_yyyymmdd(distinct).is_null() & ~distinct.is_in(dates.NO_DATE))
    if impossible.is_empty():
        return irregular
    rows = numbers.is_in(impossible.implode()).arg_true()
    found = irregular_values(rows, as_text(numbers.gather(rows)), pl.repeat(None, rows.len(), eager=True))
    return found if irregular is None else pl.concat([irregular, found])
