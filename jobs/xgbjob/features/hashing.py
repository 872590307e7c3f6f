"""A fixed hash of rows. It decides their side of a split, so it must never change: Polars' own hash may."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from xgbjob.sources.columns import finite

Hashes = NDArray[np.uint64]

_MISSING = 0x6A09E667F3BCC908
SPLIT_SALT = 1
FOLD_SALT = 2


def _mix(bits: Hashes) -> Hashes:
    """The finaliser of SplitMix64, in place."""
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(31)
    return bits


def value_bits(column: pl.Series) -> Hashes:
    """Equal for 7, 7.0 and "7", so that a file's column types play no part."""
    if column.dtype.is_float():
        values = column.to_numpy()
        with np.errstate(invalid="ignore"):
            integers = values.astype(np.int64)
        numbers = np.where(integers == values, integers, values.view(np.int64))
        if column.null_count():
            numbers[np.isnan(values)] = _MISSING
        return numbers.view(np.uint64)
    if column.dtype == pl.Int128:
        narrow = column.cast(pl.Int64, strict=False)
        column = narrow if narrow.null_count() == column.null_count() else column.cast(pl.String)
    if column.dtype == pl.String:
        whole = column.cast(pl.Int64, strict=False)
        words = column.filter(whole.cast(pl.String).ne_missing(column)).unique()
        digests = np.array([xxh3_64_intdigest(word.encode()) for word in words], dtype=np.uint64)
        fractions = finite(words.cast(pl.Float64, strict=False))
        digests = np.where(fractions.cast(pl.String).eq_missing(words).to_numpy(), value_bits(fractions), digests)
        bits = column.replace_strict(words, pl.Series(digests.view(np.int64)), default=whole, return_dtype=pl.Int64)
    else:
        bits = column.to_physical().cast(pl.Int64)
    return bits.fill_null(_MISSING).to_numpy().view(np.uint64)


def combined(bits: Iterable[Hashes], height: int) -> Hashes:
    hashes = np.full(height, 0x9E3779B97F4A7C15, dtype=np.uint64)
    for column in bits:
        hashes += column
        _mix(hashes)
    return hashes


def row_hashes(columns: Iterable[pl.Series], height: int) -> Hashes:
    return combined(map(value_bits, columns), height)


def of_records(hashes: Hashes, numbers: NDArray[np.uint32] | None) -> Hashes:
    """A hash for each of the records that have equal rows, by their numbers. Record 0 keeps the row's own."""
    return hashes if numbers is None else hashes ^ _mix(numbers.astype(np.uint64))


def draws(hashes: Hashes, seed: int, salt: int) -> NDArray[np.float64]:
    """For each row, a number from 0 up to 1. Draws with different seeds or salts are independent."""
    key = _mix(np.array([seed << 8 | salt], dtype=np.uint64))
    return (_mix(hashes ^ key) >> np.uint64(11)) * 2.0**-53


def is_for_evaluation(hashes: Hashes, seed: int, fraction: float) -> NDArray[np.bool_]:
    return draws(hashes, seed, SPLIT_SALT) < fraction
