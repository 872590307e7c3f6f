"""Columns to the float32 matrix that a model takes."""

from collections.abc import Mapping, Sequence

import polars as pl

from xgbjob.arrays import Matrix
from xgbjob.features.vocabulary import Vocabulary
from xgbjob.sources.columns import Columns, finite, map_distinct
from xgbjob.sources.text.dates import from_yyyymmdd
from xgbjob_api.result import Feature


def matrix(features: Sequence[Feature], columns: Columns, vocabularies: Mapping[str, Vocabulary]) -> Matrix:
    """NaN is a missing value."""
    values, moments = {}, {}
    for position, feature in enumerate(features):
        column = columns[feature.column]
        if feature.categories is not None:
            column = vocabularies[feature.name].codes(column)
        elif feature.part:
            if feature.column not in moments:
                moments[feature.column] = map_distinct(column, from_yyyymmdd) if column.dtype.is_float() else column
            column = getattr(moments[feature.column].dt, feature.part)()
        elif feature.origin:
            column = from_origin(column, feature.origin)
        values[str(position)] = finite(column.cast(pl.Float32))
    return pl.DataFrame(values).to_numpy(order="c", writable=True)


def from_origin(numbers: pl.Series, origin: int) -> pl.Series:
    return numbers - pl.Series([float(origin) if numbers.dtype.is_float() else origin], dtype=numbers.dtype)


def feature_types(features: Sequence[Feature]) -> list[str]:
    return ["float" if feature.categories is None else "c" for feature in features]
