"""Dates at the ends of their types, which is how DuckDB, PostgreSQL and Java write infinity."""

import polars as pl

_FARTHEST_DAY = 36_524_250
"""100,000 years from 1970: the time between any two such days still fits in microseconds."""
_IN_A_DAY = {"ms": 86_400_000, "us": 86_400_000_000}


def within_calendar(column: pl.Series) -> pl.Series:
    """Dates too far off for Polars to name or convert become the farthest that it can. Other columns stay."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_unit in _IN_A_DAY:
        bound = _FARTHEST_DAY * _IN_A_DAY[dtype.time_unit]
    elif dtype == pl.Date:
        bound = _FARTHEST_DAY
    else:
        return column
    return column.to_physical().clip(-bound, bound).cast(dtype)
