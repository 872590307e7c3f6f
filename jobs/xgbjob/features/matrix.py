"""Columns to the float32 matrix that a model takes."""

from collections.abc import Mapping, Sequence

import polars as pl

from xgbjob.arrays import Matrix
from xgbjob.features.vocabulary import Vocabulary
from xgbjob.sources.columns import Columns, finite
from xgbjob_api.result import Feature


def matrix(features: Sequence[Feature], columns: Columns, vocabularies: Mapping[str, Vocabulary]) -> Matrix:
    """NaN is a missing value."""
    values = {}
    for position, feature in enumerate(features):
        column = columns[feature.column]
        if feature.categories is not None:
            column = vocabularies[feature.name].codes(column)
        elif feature.part:
            column = getattr(column.dt, feature.part)()
        values[str(position)] = finite(column.cast(pl.Float32))
    return pl.DataFrame(values).to_numpy(order="c", writable=True)


def feature_types(features: Sequence[Feature]) -> list[str]:
    return ["float" if feature.categories is None else "c" for feature in features]
