"""Finds the columns of whole numbers that only name a row: running numbers and unique keys.

That its values all differ does not make a column a key: the prices in a short table do too. It takes more evidence.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from xgbjob.arrays import Array
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.column_names import KEY_NAME, MEASURE_NAME, TIME_NAME, words_of
from xgbjob.sources.columns import Columns, finite

_MIN_VALUES = 10
_MIN_VALUES_FOR_SHAPE = 50
_MIN_VALUES_FOR_LABEL = 200
_MIN_COPIED_RECORDS = 100
_MAX_COPIES = 10
_STRAY_SHARE = 0.02
"""Of a key's values, how many may be repeated or out of order."""
_SHARED_SHARE = 0.5
_GLANCE = 1000
_WITNESSES = 8
_MAX_WITNESS_BYTES = 100
_NEAR = 4
_MIN_EXPECTED_TIES = 13
"""A measurement then has no tie about once in 400,000 tables."""
_MAX_SCALE = 400
"""The longest run of consecutive numbers that may be a scale, as the days of a year are."""
_YEARS = range(1700, 2101)
_EPOCH_SECONDS = range(10**8, 22 * 10**8)
_RECENT_EPOCH_SECONDS = range(126 * 10**7, 205 * 10**7)
_LABEL_BINS = 10
_CHI_SQUARED_LIMIT = 28
"""Chance exceeds it once in 1,000 times, with `_LABEL_BINS` groups."""

_WHOLE = re.compile(r"\s*[-+]?\d+(\.0*|(\.\d+)?e\+\d+)?\s*")


def find_identifiers(catalog: Catalog, candidates: Sequence[str], label: str | None) -> dict[str, str]:
    """Those of the files' columns that are identifiers, each with what it is. `label` is a column behind the label."""
    sample = catalog.sample_of_largest(candidates)
    counts = {name: values.unique_counts() for name, values in sample.items() if _starts_whole(values)}
    # The commonest value may stand for a missing one.
    allowed = {name: each.len() * (1 + _STRAY_SHARE) + each.to_numpy().max() for name, each in counts.items()}
    varied = [name for name, each in counts.items() if each.len() * _MAX_COPIES >= sample[name].count()]
    if not varied:
        return {}
    sample = catalog.sample_of_largest([*candidates, *filter(None, [label])])
    witnesses = _witnesses(sample, label)
    # Copies cannot explain fewer values than there are different rows. This spares most columns a closer look.
    rows = _hashes(sample[name] for name in witnesses if name in sample).n_unique()
    varied = [name for name in varied if allowed[name] >= rows or _is_named_as_key(name)]
    glanced = (_Column(name, [_rows(sample, name, witnesses, label)]) for name in varied)
    suspects = [column.name for column in glanced if column.is_unique or column.is_named_counter]
    if not suspects:
        return {}
    # A short sample misses a panel's repeats, and is too sparse to show that a shuffled key fills its range.
    samples = catalog.longer_sample([*suspects, *witnesses])
    columns = (_Column(name, [_rows(s, name, witnesses, label) for s in samples if name in s]) for name in suspects)
    return {column.name: what for column in columns if (what := _identifier(column, is_alone=len(candidates) == 1))}


def _whole_numbers(values: pl.Series) -> pl.Series:
    """Null for any other value."""
    if values.dtype.is_integer():
        return values.cast(pl.Int128)
    if values.dtype.is_float():
        is_whole = (values == values.floor()) & (values.abs() <= 2.0**64)
        return values.set(~is_whole.fill_null(False), None).cast(pl.Int128)
    text = values.cast(pl.String, strict=False).str.strip_chars()
    return text.str.extract(r"^([-+]?\d{1,37})(?:\.0*)?$").cast(pl.Int128, strict=False)


def _starts_whole(values: pl.Series) -> bool:
    """A quick test, which any column of fractions or words fails."""
    if values.dtype.is_temporal():
        return False
    first = [str(value) for value in values.drop_nulls().head(20).to_list()]
    return sum(bool(_WHOLE.fullmatch(text)) for text in first) * 2 > len(first)


def _hashes(columns: Iterable[pl.Series]) -> pl.Series:
    frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
    return frame.hash_rows() if frame.width else pl.Series([0], dtype=pl.UInt64)


def _witnesses(sample: Columns, label: str | None) -> list[str]:
    """The columns that best tell records apart, and the label."""
    distinct = {
        name: values.head(_GLANCE).n_unique()
        for name, values in sample.items()
        if name != label and values.estimated_size() <= _MAX_WITNESS_BYTES * values.len()
    }
    best = sorted((name for name in distinct if distinct[name] > 1), key=distinct.__getitem__, reverse=True)
    return [*best[:_WITNESSES], *filter(None, [label])]


def _rows(sample: Columns, name: str, witnesses: Sequence[str], label: str | None) -> pl.DataFrame:
    """The rows that have a whole `value`, in order, with their `label` and a hash of the `rest`."""
    values = _whole_numbers(sample[name])
    rest = _hashes([values.is_null(), *(sample[n] for n in witnesses if n in sample and n not in (name, label))])
    labels = sample[label].cast(pl.String) if label in sample else pl.lit("")
    rows = pl.DataFrame({"value": values, "rest": rest}).with_columns(label=labels).drop_nulls("value")
    # The whole numbers among fractions say nothing about the column.
    numbers = finite(sample[name].cast(pl.String).cast(pl.Float64, strict=False)).count()
    return rows if numbers - rows.height <= _STRAY_SHARE * numbers else rows.clear()


def _is_named_as_key(name: str) -> bool:
    return bool(KEY_NAME.fullmatch(words_of(name)))


@dataclass
class _Column:
    name: str
    parts: list[pl.DataFrame]
    """The rows of each sampled source."""

    @cached_property
    def records(self) -> pl.DataFrame:
        """The rows less their exact copies. Rows that have little else to differ in are equal by chance."""
        rows = pl.concat(part.with_columns(source=at) for at, part in enumerate(self.parts))
        if rows["value"].n_unique() == rows.height:
            return rows
        records = rows.unique(["value", "rest", "label"], keep="first", maintain_order=True)
        could_differ = records.height >= _MIN_COPIED_RECORDS and records["rest"].n_unique() > 1
        are_copies = (could_differ or _is_named_as_key(self.name)) and records.height * _MAX_COPIES >= rows.height
        return records if are_copies else rows

    @cached_property
    def distinct(self) -> pl.Series:
        return self.records["value"].unique().sort()

    @cached_property
    def gaps(self) -> Array:
        return self.distinct.diff().drop_nulls().cast(pl.Float64).to_numpy()

    @property
    def ties(self) -> int:
        return self.records.height - self.distinct.len()

    @property
    def is_unique(self) -> bool:
        return self.ties <= _STRAY_SHARE * self.distinct.len()

    @property
    def is_named_counter(self) -> bool:
        """A key in order says where its rows were even if some of them share a value."""
        is_nearly_unique = self.ties <= _SHARED_SHARE * self.distinct.len()
        return _is_named_as_key(self.name) and is_nearly_unique and self.is_in_order

    @cached_property
    def expected_ties(self) -> float:
        """A measurement has as many pairs of values at no distance as at 1, or at -1: the birthday problem."""
        gaps = np.minimum(self.gaps, 2**53).astype(np.int64)
        # Multiples of 100 are as near as they can be at 100.
        steps = np.minimum(gaps // max(1, np.gcd.reduce(gaps)), _NEAR + 1)
        at = np.concatenate([[0], steps.cumsum()])
        pairs = np.searchsorted(at, at + _NEAR, side="right") - np.arange(1, len(at) + 1)
        return float(pairs.sum() / (2 * _NEAR))

    @property
    def avoids_ties(self) -> bool:
        return self.is_unique and self.expected_ties >= _MIN_EXPECTED_TIES * (1 + self.ties)

    @cached_property
    def is_in_order(self) -> bool:
        """Rising or falling within each source."""
        steps = self.records.select(pl.col("value").diff().over("source")).to_series().drop_nulls()
        return min((steps > 0).sum(), (steps < 0).sum()) < _STRAY_SHARE * steps.len()

    @property
    def is_even(self) -> bool:
        """Spread over its range as a counter or a hash is, but for a few jumps. Measurements bunch."""
        at = np.minimum(self.gaps, np.quantile(self.gaps, 0.99)).cumsum()
        if len(at) < _MIN_VALUES_FOR_SHAPE:
            return False
        return bool(np.abs(at / at[-1] - np.arange(1, len(at) + 1) / len(at)).max() < 0.1)

    @property
    def bears_on_label(self) -> bool:
        """The Kruskal-Wallis test of the label's ranks, among bins of the values."""
        labels = self.records.sort("value")["label"].fill_null("")
        numbers = labels.cast(pl.Float64, strict=False)
        ranks = (numbers.fill_null(0) if numbers.count() * 2 > labels.len() else labels).rank().to_numpy()
        between = sum(len(part) * (part.mean() - ranks.mean()) ** 2 for part in np.array_split(ranks, _LABEL_BINS))
        return bool(between > _CHI_SQUARED_LIMIT * ranks.var())

    @property
    def is_calendar(self) -> bool:
        """Years, or months to seconds written as 202401 to 20240131235959."""
        low, high = str(self.distinct[0]), str(self.distinct[-1])
        if len(low) != len(high) or len(low) not in range(4, 15, 2) or not {int(low[:4]), int(high[:4])} <= {*_YEARS}:
            return False
        padded = self.distinct.head(_GLANCE).cast(pl.String) + "00000101000000"[len(low) :]
        return not padded.str.to_datetime("%Y%m%d%H%M%S", strict=False).null_count()

    @property
    def is_epoch(self) -> bool:
        """Seconds to nanoseconds since 1970. With no name to say so, they must be recent and far apart."""
        low, high = self.distinct[0], self.distinct[-1]
        is_named = TIME_NAME.search(words_of(self.name))
        seconds = _EPOCH_SECONDS if is_named else _RECENT_EPOCH_SECONDS
        return any(
            low // unit in seconds and high // unit in seconds and (is_named or np.median(self.gaps) >= 10 * unit)
            for unit in (1, 10**3, 10**6, 10**9)
        )


def _identifier(column: _Column, *, is_alone: bool) -> str | None:
    """What kind of identifier the column is, if any. The first rule that applies decides."""
    if column.distinct.len() < _MIN_VALUES:
        return None
    low, high = column.distinct[0], column.distinct[-1]
    what = "a running number" if column.is_in_order else "a unique key"
    if (column.is_unique and _is_named_as_key(column.name)) or column.is_named_counter:
        return what
    # A short table of one column and a label is a curve.
    if column.is_calendar or column.is_epoch or (is_alone and column.records.height <= _MAX_SCALE):
        return None
    if MEASURE_NAME.search(words_of(column.name)):
        counts_rows = column.records.height > _MAX_SCALE and column.is_in_order and column.avoids_ties
        return what if counts_rows and column.is_even else None
    if not column.is_unique:
        each = [_Column(column.name, [part]) for part in column.parts]
        restarts = all(part.is_unique for part in each) and max(each, key=lambda part: part.records.height).avoids_ties
        return "a number that starts again in each file" if restarts else None
    if column.avoids_ties or abs(column.distinct[column.distinct.len() // 2]) >= 10**15:
        return what
    if not column.is_even:
        return None
    # Hashes and random keys fill all the numbers of some length. The label needs rows to show that it depends on them.
    fills_digits = low >= 10**5 and high - low >= 0.85 * 10 ** len(str(low)) and len(str(low)) == len(str(high))
    looks_drawn = (high - low >= 10**8 or fills_digits) and column.records.height >= _MIN_VALUES_FOR_LABEL
    return what if column.is_in_order or (looks_drawn and not column.bears_on_label) else None
