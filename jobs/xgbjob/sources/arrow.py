"""Arrow's types and arrays, as any typed format gives them."""

from collections.abc import Callable

import polars as pl
import pyarrow as pa

from xgbjob.sources.source import ColumnType, Schema

_TYPES: dict[ColumnType, list[Callable[[pa.DataType], bool]]] = {
    "number": [pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration],
    "string": [pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view],
    "datetime": [pa.types.is_timestamp, pa.types.is_date],
    "boolean": [pa.types.is_boolean],
    "time": [pa.types.is_time],
    "null": [pa.types.is_null],
}


def schema_of(schema: pa.Schema) -> Schema:
    types = schema.types
    return Schema(tuple(schema.names), tuple(map(_column_type, types)), tuple(map(str, types)))


def _column_type(stored: pa.DataType) -> ColumnType:
    if isinstance(stored, pa.BaseExtensionType):
        return _column_type(stored.storage_type)
    if pa.types.is_dictionary(stored):
        values = _column_type(stored.value_type)
        return "text" if values == "string" else values
    for column_type, tests in _TYPES.items():
        if any(test(stored) for test in tests):
            return column_type
    return "unsupported"


def to_series(array: pa.Array) -> pl.Series:
    """Converts the few Arrow types that Polars does not take."""
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.storage
    if pa.types.is_decimal256(array.type):
        array = array.cast(pa.float64())
    elif pa.types.is_timestamp(array.type) and (array.type.tz or "").startswith(("+", "-")):
        from pyarrow.compute import local_timestamp

        array = local_timestamp(array)
    return pl.Series(array)
