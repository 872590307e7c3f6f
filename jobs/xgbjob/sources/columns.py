"""Typed columns, each in the one Polars type of its kind."""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import polars as pl

from xgbjob.arrays import Array
from xgbjob_api.data import ColumnKind

Columns = dict[str, pl.Series]
"""Not a DataFrame, whose column names can be patterns."""

Values = TypeVar("Values", pl.Series, pl.Expr)

FLOAT32_EXACT = 2**24
FLOAT64_EXACT = 2**53
"""Beyond these, a float does not hold every integer."""

DTYPES: dict[ColumnKind, pl.DataType] = {
    "number": pl.Float64(),
    "yyyymmdd": pl.Float64(),
    "time": pl.Float64(),
    "integer": pl.Int128(),
    "text": pl.String(),
    "code": pl.String(),
    "flag": pl.String(),
    "boolean": pl.Boolean(),
    "datetime": pl.Datetime("us"),
}

_KINDS: dict[object, ColumnKind] = {
    pl.Duration: "number",
    pl.Boolean: "boolean",
    pl.Date: "datetime",
    pl.Datetime: "datetime",
    pl.Time: "time",
    pl.Categorical: "text",
    pl.Enum: "text",
}


def native_kind(dtype: pl.DataType) -> ColumnKind | None:
    """The kind of a column that is typed already. Plain strings have none: they may hold anything."""
    return "number" if dtype.is_numeric() else _KINDS.get(dtype.base_type())


def from_native(column: pl.Series, kind: ColumnKind) -> pl.Series:
    match kind:
        case "number" if column.dtype == pl.Duration:
            return column.dt.total_seconds(fractional=True)
        case "number":
            return finite(column).cast(pl.Float64)
        case "datetime" if column.dtype == pl.Date:
            return column.cast(pl.Datetime("us"))
        case "datetime":
            # In this order, as a zone's offset can take nanoseconds past their end.
            return column.dt.cast_time_unit("us").dt.replace_time_zone(None)
        case "time":
            return hours(column)
    return column


def as_numbers(column: pl.Series) -> Array:
    """Dates or numbers, in their order."""
    return column.to_physical().cast(pl.Float64).to_numpy()


def is_from(column: pl.Series, threshold: float) -> Array:
    """Which dates or numbers are at or after one of their physical values, to the last digit."""
    return (column.to_physical() >= threshold).fill_null(False).to_numpy()


def hours(time: pl.Series) -> pl.Series:
    return time.to_physical() / 3.6e12


def finite(numbers: pl.Series) -> pl.Series:
    """NaN and infinity become null. The sum is much the quickest way to see that there are none."""
    if not numbers.dtype.is_float() or math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def magnitude(numbers: pl.Series) -> float:
    """The largest absolute value, or 0."""
    low, high = cast(tuple[float | None, float | None], (numbers.min(), numbers.max()))
    return max(-(low or 0), high or 0)


def is_whole(numbers: pl.Series) -> bool:
    return not numbers.dtype.is_float() or bool((numbers.floor() == numbers).all())


def map_distinct(column: pl.Series, function: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A row-wise function that keeps nulls, computed only once for each value. Categories have few."""
    values = column.drop_nulls().unique()
    mapped = function(values)
    if mapped.dtype == column.dtype and mapped.equals(values):
        return column
    return column.replace_strict(values, mapped, default=None, return_dtype=mapped.dtype)


def as_text(column: pl.Series) -> pl.Series:
    """Values as category names, so that 7, 7.0 and "7" are one category whatever the file's types."""
    if column.dtype.is_float():
        column = column.fill_nan(None) + 0.0  # -0.0 + 0.0 is 0.0
    return column.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "$1")
