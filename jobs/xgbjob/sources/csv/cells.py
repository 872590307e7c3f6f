"""Typed values that Polars cannot write to CSV as they are."""

import polars as pl

from xgbjob.sources.calendar import within_calendar
from xgbjob_api.faults import invalid_spec


def as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Bytes become text, durations ISO 8601, and lists and structs JSON."""
    return pl.DataFrame({column.name: _as_cells(within_calendar(column)) for column in frame})


def _as_cells(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    try:
        if column.dtype.is_nested() and "Binary" not in str(column.dtype):
            encoded = column.to_frame("v").to_struct().struct.json_encode()
            return encoded.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None)
        if column.dtype == pl.Binary or column.dtype.is_nested():
            return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise invalid_spec(f"column {column.name!r} holds bytes, which CSV cannot; write a .parquet file") from None
    return column
