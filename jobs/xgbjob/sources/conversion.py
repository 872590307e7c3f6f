"""Gives a column its kind. This is the one place where values of any format reach the text parser."""

import polars as pl

from xgbjob.sources.columns import as_text, from_native, map_distinct, native_kind
from xgbjob.sources.text.parsing import ParseOptions, category_names, parse
from xgbjob_api.data import ColumnKind


def convert(column: pl.Series, kind: ColumnKind, options: ParseOptions) -> tuple[pl.Series, pl.DataFrame | None]:
    """The column as `kind`, and its irregular values as `parse` lists them."""
    if kind == "text":
        values = as_text(column) if column.dtype.is_float() else column.cast(pl.String)
        return map_distinct(values, lambda distinct: category_names(distinct, options)), None
    if native_kind(column.dtype) == kind or (column.dtype == pl.Boolean and kind == "number"):
        return from_native(column, kind), None
    # Strings, and a column that this source has typed otherwise than most do.
    return parse(column.cast(pl.String), kind, options)
