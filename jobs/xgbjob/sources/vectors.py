"""The values at each position of a column of lists, or of Spark ML's vectors."""

from collections.abc import Sequence

import numpy as np
import polars as pl

_SPARSE = 0
"""A Spark vector's `type`."""


def lengths(column: pl.Series) -> pl.Series:
    """Null for a missing or an empty list: some writers have no other way to leave one out."""
    if column.dtype == pl.Struct:
        kind, size, _, values = column.struct.unnest()
        found = size.cast(pl.Int64).zip_with((kind == _SPARSE).fill_null(False), values.list.len().cast(pl.Int64))
    elif column.dtype.is_nested():
        found = _as_lists(column).list.len()
    else:
        return pl.repeat(None, column.len(), dtype=pl.Int64, eager=True)
    return found.replace(0, None)


def elements(column: pl.Series, length: int, indices: Sequence[int]) -> list[pl.Series]:
    """Each of the lists has this length, or is missing."""
    if column.dtype == pl.Struct:
        matrix = _dense(column, length)
        return [pl.Series(matrix[:, index], nan_to_null=True) for index in indices]
    if not column.dtype.is_nested():
        return [pl.repeat(None, column.len(), eager=True)] * len(indices)
    each = (pl.first().list.get(index, null_on_oob=True).alias(str(index)) for index in indices)
    return _as_lists(column).to_frame("lists").select(each).get_columns()


def _as_lists(column: pl.Series) -> pl.Series:
    return column.arr.to_list() if column.dtype == pl.Array else column


def _dense(vectors: pl.Series, length: int) -> np.ndarray:
    """What a sparse vector leaves out is zero. Raises ValueError if its indices do not fit it."""
    kind, _, indices, values = vectors.struct.unnest()
    is_present, is_sparse = lengths(vectors).is_not_null(), (kind == _SPARSE).fill_null(False)
    matrix = np.zeros((vectors.len(), length), order="F")
    matrix[~is_present.to_numpy()] = np.nan
    dense, sparse = is_present & ~is_sparse, is_present & is_sparse
    matrix[dense.to_numpy()] = _flat(values.filter(dense)).reshape(-1, length)
    indices, values = indices.filter(sparse), values.filter(sparse)
    counts, at = indices.list.len().fill_null(0), _flat(indices)
    if (counts != values.list.len().fill_null(0)).any() or not ((at >= 0) & (at < length)).all():
        raise ValueError("a sparse vector whose indices do not fit its size and values")
    matrix[np.repeat(sparse.arg_true().to_numpy(), counts.to_numpy()), at] = _flat(values)
    return matrix


def _flat(lists: pl.Series) -> np.ndarray:
    return lists.explode(empty_as_null=False, keep_nulls=False).to_numpy()
