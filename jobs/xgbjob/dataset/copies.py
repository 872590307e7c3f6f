"""Tells copies of one record from records that are equal by chance. All workers call it together.

Where chance makes rows equal, it also makes rows that differ in one column alone. So a sample of the rows has each
column in turn swapped for another row's, and the rows that this makes are looked up in the table. How many are found
says how many repeats to expect, however the columns are correlated. Repeats well beyond that are copies.

Where columns follow from each other, as a total does from its parts, no swap is found. Chance still shows there: it
repeats the rows whose values are common, and the more so the more common they are. Copying has no such preference.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from xgbjob.arrays import Array
from xgbjob.dataset.repeats import DistinctRows
from xgbjob.features.hashing import Hashes, combined

_SAMPLE_ROWS = 4096
_SWAPS = 2**15
_MAX_SWAPPED_COLUMNS = 24
# A label that the features nearly settle is seldom found swapped, though its rows repeat.
_LABEL_ALONE = 4
_MAX_USUAL_COPIES = 10
_MAX_MULTIPLE = 100
# Fewer distinct rows than this show no pattern.
_MIN_RECORDS = 5
_MIN_FOR_A_MULTIPLE = 30
# How well common values must tell repeated rows from single ones, and often repeated ones from pairs, as an AUC.
_MIN_PREFERENCE = 0.68, 0.56
_MIN_FOR_A_PREFERENCE = 10


@dataclass(frozen=True)
class RowValues:
    bits: Hashes
    """A row for each hashed column, and a column for each sampled row."""
    is_fraction: Array
    """Likewise: which values are numbers that are not whole."""


def rows_per_record(
    rows: DistinctRows, histogram: Counter[int], is_label: Sequence[bool], fetch: Callable[[Hashes], RowValues]
) -> int:
    """How many equal rows to keep together. `fetch` gives the values of the rows with some sorted hashes."""
    multiple = _common_multiple(histogram)
    rows = DistinctRows(rows.hashes, -(-rows.counts.astype(np.int64) // multiple))
    distinct, single = histogram.total(), sum(number for count, number in histogram.items() if count <= multiple)
    samples = [rows.sample(chosen, _SAMPLE_ROWS) for chosen in (rows.counts == 1, rows.counts > 1)]
    hashes = np.sort(np.concatenate(samples))
    counts = rows.counts_of(hashes)
    weights = np.where(counts > 1, (distinct - single) / max(len(samples[1]), 1), single / max(len(samples[0]), 1))
    return multiple * _Sample(rows, fetch(hashes), counts, weights, np.array(is_label)).copies()


def multiples_of(histogram: Counter[int]) -> list[int]:
    """The numbers of which nearly every row's count is a multiple, as in a table that was stacked on itself."""
    if (distinct := histogram.total()) < _MIN_FOR_A_MULTIPLE:
        return []
    return [
        multiple
        for multiple in range(2, _MAX_MULTIPLE + 1)
        if sum(number for count, number in histogram.items() if count % multiple == 0) >= 0.95 * distinct
    ]


def _common_multiple(histogram: Counter[int]) -> int:
    """Where all rows are there equally often, that may as well be the design of an experiment, and proves nothing."""

    def varies(multiple: int) -> bool:
        numbers = [number for count, number in histogram.items() if count % multiple == 0]
        return sum(numbers) - max(numbers) >= _MIN_RECORDS

    return max(filter(varies, multiples_of(histogram)), default=1)


def _chance_of_repeat(expected: Array) -> Array:
    """That a row which is there at all is there twice or more, when its count is Poisson with this mean."""
    expected = np.clip(expected, 1e-9, 50)
    return np.asarray(1 - expected / np.expm1(expected))


def _auc(lower: Array, higher: Array) -> float:
    """The chance that one of `higher` is above one of `lower`. Ties count a half."""
    if min(len(lower), len(higher)) < _MIN_FOR_A_PREFERENCE:
        return 0.5
    below = np.mean([np.searchsorted(np.sort(lower), higher, side) for side in ("left", "right")])
    return float(below / len(lower))


class _Sample:
    """Distinct rows, each of which stands for `weights` of them."""

    def __init__(self, rows: DistinctRows, values: RowValues, counts: Array, weights: Array, is_label: Array) -> None:
        self._rows, self._values, self._is_label = rows, values, is_label
        self._counts, self._weights = counts, weights
        self._own = counts * weights
        self._total = self._own.sum()
        codes = [np.unique(column, return_inverse=True)[1] for column in values.bits]
        self._cardinality = np.array([column.max() + 1 for column in codes])
        self._sharing = np.array([np.bincount(column, self._own)[column] for column in codes])
        """For each value, how many rows of the table have it."""
        others = (np.bincount(column, weights)[column] - weights for column in codes)
        self._commonness = np.sum([np.log1p(each.round(6)) for each in others], axis=0)
        """For each row, how many other distinct rows have its values, as a sum of logarithms."""
        self._random = np.random.default_rng(0)

    def copies(self) -> int:
        repeated = self._counts > 1
        if not repeated.any() or self._is_lookup_table() or self._repeats_common_values():
            return 1
        independent = self._expected_if_independent()
        swapped = {int(at): self._expected_by_swapping(at) for at in self._swapped_columns()}
        explained = max(self._explained(independent), self._explained_by_swaps(swapped))
        if explained > self._weights[repeated].sum() / 2:
            return 1
        expected = np.max([independent, *(each.mean(axis=0) for each in swapped.values())], axis=0)
        unexpected = repeated & (expected < self._counts / 10)
        # Chance made some of these too, and those with the highest counts would join the most records.
        by_chance = (explained - self._weights[repeated & ~unexpected].sum()) / self._weights[repeated][0]
        counts = np.sort(self._counts[unexpected])[: int(unexpected.sum() - max(0, round(by_chance)))]
        # A few rows that are there very often are defaults, such as all zeros. Oversampling makes many such rows.
        limit = max(_MAX_USUAL_COPIES, 2 * counts[-_MIN_RECORDS] if len(counts) >= _MIN_RECORDS else 0)
        return int(counts[counts <= limit].max(initial=1))

    def _explained(self, expected: Array) -> float:
        """How many distinct rows chance would repeat."""
        return float(np.atleast_2d(_chance_of_repeat(expected)).mean(axis=0) @ self._weights)

    def _explained_by_swaps(self, swapped: dict[int, Array]) -> float:
        by_feature, by_label = (
            max((self._explained(each) for at, each in swapped.items() if self._is_label[at] == wanted), default=0)
            for wanted in (False, True)
        )
        # No swap of a feature is found where features follow from each other, as one-hot columns do.
        return max(by_feature, by_label * (_LABEL_ALONE if by_feature < by_label / 4 else 1))

    def _repeats_common_values(self) -> bool:
        single, pairs, more = (self._commonness[self._counts.clip(max=3) == count] for count in (1, 2, 3))
        if len(pairs) <= (self._counts == 3).sum():  # A class of common values that was oversampled has few pairs.
            return False
        return _auc(single, np.append(pairs, more)) > _MIN_PREFERENCE[0] and _auc(pairs, more) > _MIN_PREFERENCE[1]

    def _is_lookup_table(self) -> bool:
        """A list of cases, such as a price for each product, that are each met often and unequally often."""
        features = ~self._is_label
        measured = (self._values.is_fraction.any(axis=1) & (2 * self._cardinality > len(self._counts)))[features]
        is_typical = np.average(self._counts > _MAX_USUAL_COPIES, weights=self._weights) > 0.5
        is_stacked = np.ptp(self._counts) == 0 and features.sum() > _MAX_USUAL_COPIES
        return bool(len(self._counts) < _MIN_RECORDS or (is_typical and not measured.any() and not is_stacked))

    def _expected_if_independent(self) -> Array:
        """Each row's count, were its columns independent. A label that follows from the features adds nothing."""
        bits, features = self._values.bits, ~self._is_label
        label_follows = len(np.unique(combined(bits[features], bits.shape[1]))) == bits.shape[1]
        # A measurement that only this row has is no reason to expect it again. A code may be.
        shares = (self._sharing - self._own * (self._values.is_fraction | self._is_label[:, None])) / self._total
        return np.asarray(self._total * np.prod(shares[features | (not label_follows)].clip(0), axis=0))

    def _swapped_columns(self) -> Array:
        """The label's, then those with the fewest values, where a swap is the most likely to be found."""
        order = np.lexsort((self._cardinality, ~self._is_label))
        return order[self._cardinality[order] > 1][:_MAX_SWAPPED_COLUMNS]

    def _expected_by_swapping(self, at: int) -> Array:
        """Each row's count as the rows that differ from it in this column suggest. A row for each of some tries."""
        bits, size = self._values.bits, len(self._counts)
        own = np.tile(np.arange(size), min(64, max(1, _SWAPS // size // max(1, len(bits) // 32))))
        others = self._others(at, own)
        swapped = combined((column[others if each == at else own] for each, column in enumerate(bits)), len(own))
        found = self._rows.counts_of(swapped)
        # A swap that only turns a row into the other one is always found.
        rest = combined(np.delete(bits, at, axis=0), size)
        is_void = (rest[own] == rest[others]) & (self._sharing[at, others] <= self._own[others])
        odds = (self._sharing[at, own] - self._own[own]).clip(0) / self._sharing[at, others]
        return np.where(is_void, 0, found * odds).reshape(-1, size)

    def _others(self, at: int, own: Array) -> Array:
        """For each of these rows, a random one with another value in this column."""
        order = np.argsort(self._values.bits[at], kind="stable")
        values, ends = self._values.bits[at, order], np.cumsum(self._own[order])
        before = np.append(0, ends)[np.searchsorted(values, self._values.bits[at, own])]
        draws = self._random.random(len(own)) * (self._total - self._sharing[at, own])
        draws += np.where(draws >= before, self._sharing[at, own], 0)
        return np.asarray(order.take(np.searchsorted(ends, draws, side="right"), mode="clip"))
