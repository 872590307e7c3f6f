"""Dates at the ends of their types, which is how DuckDB, PostgreSQL and Java write infinity."""

import polars as pl
from polars._typing import PolarsDataType

from xgbjob.sources.columns import Values

_FARTHEST_DAY = 36_524_250
"""100,000 years from 1970: the time between any two such days still fits in microseconds."""
_IN_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000}


def within_calendar(column: pl.Series) -> pl.Series:
    """Dates too far off for Polars to name or convert become the farthest that it can. Other columns stay."""
    dtype = column.dtype
    if dtype.is_nested() and "Date" in str(dtype):
        return column.to_frame("v").select(_bounded(pl.col("v"), dtype)).to_series().alias(column.name)
    return _clipped(column, dtype)


def _bounded(values: pl.Expr, dtype: PolarsDataType) -> pl.Expr:
    if isinstance(dtype, pl.List | pl.Array):
        lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
        return lists.list.eval(_bounded(pl.element(), dtype.inner))
    if isinstance(dtype, pl.Struct):
        fields = (_bounded(values.struct[at], each.dtype).alias(each.name) for at, each in enumerate(dtype.fields))
        return pl.when(values.is_not_null()).then(pl.struct(*fields))
    return _clipped(values, dtype)


def _clipped(column: Values, dtype: PolarsDataType) -> Values:
    if isinstance(dtype, pl.Datetime) and dtype.time_unit in _IN_A_DAY:
        bound = _FARTHEST_DAY * _IN_A_DAY[dtype.time_unit]
    elif dtype == pl.Date:
        bound = _FARTHEST_DAY
    else:
        return column
    return column.to_physical().clip(-bound, bound).cast(dtype)
