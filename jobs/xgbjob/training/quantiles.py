"""Condenses a batch into evenly spaced order statistics, from which XGBoost's quantile sketch takes the bins.

Sorting a column is several times as fast as pushing it through that sketch, and every row still counts.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from xgbjob.arrays import Array, Matrix

# XGBoost's own sketch keeps eight.
_VALUES_PER_BIN = 32


def stride_for(rows: int, max_bin: int) -> int:
    """For how many values of a batch with so many rows one order statistic stands."""
    return max(1, rows // (_VALUES_PER_BIN * max_bin))


def order_statistics(features: Matrix, stride: int, max_bin: int, threads: int) -> Matrix:
    """Columns with the same quantiles and extremes as these, padded with missing values. Its rows mean nothing."""
    with ThreadPoolExecutor(threads) as pool:
        columns = list(pool.map(lambda column: _condensed(column, stride, max_bin), features.T))
    condensed = np.full((max(map(len, columns)), len(columns)), np.nan, np.float32)
    for position, column in enumerate(columns):
        condensed[: len(column), position] = column
    return condensed


def _condensed(column: Array, stride: int, max_bin: int) -> Array:
    values = np.sort(column)
    values = values[: np.searchsorted(values, np.float32(np.nan))]
    if len(values) <= stride:
        return np.unique(values)
    spaced = values[np.linspace(0, len(values) - 1, len(values) // stride + 1).round().astype(np.intp)]
    changes = values[1:] != values[:-1]
    if np.count_nonzero(changes) >= max_bin:
        return np.asarray(spaced)
    # Each of so few values gets a bin of its own, however rare it is.
    return np.concatenate([spaced, np.setdiff1d(values[1:][changes], spaced)])
