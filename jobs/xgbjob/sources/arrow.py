"""Arrow's types and arrays, as any typed format gives them."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
import polars as pl
import pyarrow as pa

from xgbjob.sources.source import ColumnType, Schema

_BINARY = [pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view, pa.types.is_fixed_size_binary]
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_TYPES: dict[ColumnType, list[Callable[[pa.DataType], bool]]] = {
    "number": [pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_duration],
    "string": [pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, *_BINARY],
    "datetime": [pa.types.is_timestamp, pa.types.is_date],
    "boolean": [pa.types.is_boolean],
    "time": [pa.types.is_time],
    "null": [pa.types.is_null],
}


def schema_of(schema: pa.Schema) -> Schema:
    types = schema.types
    lists = tuple((at, found) for at, found in enumerate(map(_element_type, types)) if found != "unsupported")
    return Schema(tuple(schema.names), tuple(map(_column_type, types)), tuple(map(str, types)), lists=lists)


def _element_type(stored: pa.DataType) -> ColumnType:
    if isinstance(stored, pa.BaseExtensionType):
        return _element_type(stored.storage_type)
    if pa.types.is_struct(stored) and stored.names == _SPARK_VECTOR:
        is_vector = all(_element_type(stored.field(name).type) == "number" for name in ("indices", "values"))
        return "number" if is_vector else "unsupported"
    return _column_type(stored.value_type) if isinstance(stored, _LISTS) else "unsupported"


def _column_type(stored: pa.DataType) -> ColumnType:
    if isinstance(stored, pa.BaseExtensionType):
        # Its bytes are known to be something other than text, such as a UUID.
        is_binary = any(test(stored.storage_type) for test in _BINARY)
        return "unsupported" if is_binary else _column_type(stored.storage_type)
    if pa.types.is_dictionary(stored):
        values = _column_type(stored.value_type)
        return "text" if values == "string" else values
    for column_type, tests in _TYPES.items():
        if any(test(stored) for test in tests):
            return column_type
    return "unsupported"


def to_series(array: pa.Array, *, is_categorical: bool = True) -> pl.Series:
    """Converts the few Arrow types that Polars does not take."""
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.storage
    if pa.types.is_dictionary(array.type) and not (is_categorical and array.type.value_type != pa.binary()):
        # The rows then point into the dictionary's own bytes.
        return to_series(array.dictionary).gather(pl.Series(array.indices))
    if pa.types.is_decimal256(array.type):
        array = array.cast(_for_polars(array.type))
    elif isinstance(array.type, pa.ListViewType | pa.LargeListViewType):
        offsets = np.append(0, array.value_lengths().fill_null(0).to_numpy().cumsum())
        array = pa.LargeListArray.from_arrays(offsets, array.flatten(), mask=array.is_null())
    elif array.type == pa.duration("s"):
        # Polars takes it as milliseconds, which must not wrap around.
        return (pl.Series(array.cast(pa.int64())).clip(-(2**53), 2**53) * 1000).cast(pl.Duration("ms"))
    elif pa.types.is_timestamp(array.type) and (array.type.tz or "").startswith(("+", "-")):
        return _local_clock(array)
    if pa.types.is_nested(array.type) and (wanted := _for_polars(array.type)) != array.type:
        array = array.cast(wanted)
    return pl.Series(array)


def _for_polars(stored: pa.DataType) -> pa.DataType:
    """With no 256-bit decimal and no zone that is an offset, at any depth. As text, integers keep every digit."""

    def field(each: pa.Field) -> pa.Field:
        return each.with_type(_for_polars(each.type))

    if pa.types.is_decimal256(stored):
        return pa.float64() if stored.scale else pa.string()
    if pa.types.is_timestamp(stored) and (stored.tz or "").startswith(("+", "-")):
        return pa.timestamp(stored.unit, "UTC")
    if pa.types.is_struct(stored):
        return pa.struct(map(field, stored))
    if pa.types.is_map(stored):
        return pa.map_(field(stored.key_field), field(stored.item_field), stored.keys_sorted)
    if isinstance(stored, _LISTS) and (values := field(stored.value_field)) != stored.value_field:
        return pa.large_list(values)
    return stored


def _local_clock(moments: pa.Array) -> pl.Series:
    """For a zone that is an offset, such as +05:30. The ends of the type stay there, where pyarrow's would wrap."""
    unit = moments.type.unit
    shift: int = pa.scalar(datetime.strptime(moments.type.tz.ljust(5, "0"), "%z").utcoffset(), pa.duration(unit)).value
    most = 2**63 - 1 - abs(shift)
    return (pl.Series(moments.cast(pa.int64())).clip(-most, most) + shift).cast(pl.Datetime(unit))
