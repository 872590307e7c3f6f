"""Learns from samples what kind each column is, and counts votes on how its values are spelt."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from xgbjob.sources.columns import FLOAT64_EXACT, as_text, finite, from_native, is_whole, magnitude, native_kind
from xgbjob.sources.text import dates
from xgbjob.sources.text.codes import MAX_CODES
from xgbjob.sources.text.numbers import are_long_integers, is_infinite, parse_numbers
from xgbjob.sources.text.parsing import ParseOptions, is_present, trim
from xgbjob_api.data import ColumnKind, Csv

_MANY_AMOUNTS = 20
_YYYYMMDD = 1753_01_01, 2200_01_01
_OPEN_END = 2999_01_01
_STRAY_SHARE = 0.02
_HEAD = 500
_TOO_LONG_FOR_AN_INTEGER = r"^[0-9]{39,}$"


@dataclass
class Votes:
    """Counts of sampled values that can be read in only the first of two ways, only the second, or in both."""

    first: int = 0
    second: int = 0
    both: int = 0
    example: str = ""
    """Names a value that reads differently in the two ways."""
    only_points: str = ""
    """Names a value like 1.234 in a column that has no other evidence."""

    def __add__(self, other: "Votes") -> "Votes":
        counts = self.first + other.first, self.second + other.second, self.both + other.both
        return Votes(*counts, self.example or other.example, self.only_points or other.only_points)

    @classmethod
    def of(cls, name: str, text: pl.Series, first: pl.Series, second: pl.Series) -> "Votes":
        differing = text.filter(first != second)
        return cls(
            int((first.is_not_null() & second.is_null()).sum()),
            int((first.is_null() & second.is_not_null()).sum()),
            differing.len(),
            f"{differing[0]!r} in column {name!r}" if differing.len() else "",
        )

    @property
    def majority(self) -> bool | None:
        """Whether it is the second way. One stray value among many that read both ways settles nothing."""
        if self.first == self.second or (max(self.first, self.second) == 1 and self.both > 20):
            return None
        return self.second > self.first


@dataclass(eq=False)
class ColumnSample:
    """The sampled strings of one column in one source."""

    name: str
    raw: pl.Series
    options: Csv
    is_stored_as_text: bool = False
    """Whether a typed format says that the column is text."""
    stored_kind: ColumnKind | None = None
    """That of a type which leaves no doubt."""

    @classmethod
    def of_typed(cls, name: str, stored: pl.Series, options: Csv, is_text: bool) -> "ColumnSample":
        kind = native_kind(stored.dtype)
        values = from_native(stored, "number") if stored.dtype == pl.Duration else stored
        return cls(
            name,
            as_text(values) if kind == "number" else values.cast(pl.String),
            options,
            is_text,
            None if kind == "number" else kind,
        )

    @cached_property
    def _counts(self) -> pl.DataFrame:
        text = trim(self.raw, ParseOptions(tuple(self.options.null_values))).rename("text")
        return text.filter(is_present(text) & ~is_infinite(text)).value_counts().sort("text")

    @property
    def text(self) -> pl.Series:
        """The distinct values that are not missing."""
        return self._counts["text"]

    @cached_property
    def _numbers(self) -> tuple[pl.Series, pl.Series]:
        return parse_numbers(self.text, decimal_comma=False), parse_numbers(self.text, decimal_comma=True)

    @cached_property
    def _as_numbers(self) -> pl.Series:
        point, comma = self._numbers
        return point.fill_null(comma)

    @property
    def numbers(self) -> pl.Series:
        return self._as_numbers.drop_nulls()

    @property
    def words(self) -> pl.Series:
        """The distinct values that are no numbers."""
        return self.text.filter(self._as_numbers.is_null())

    @property
    def is_whole(self) -> bool:
        return is_whole(self.numbers)

    @cached_property
    def few_names(self) -> Counter[str] | None:
        """The values as category names, with their counts, unless they are many."""
        if is_many_valued(self.raw) or self.text.len() > 2 * MAX_CODES:
            return None
        counts: Counter[str] = Counter()
        for name, count in zip(as_text(self.text), self._counts["count"], strict=True):
            counts[name] += count
        return counts

    @cached_property
    def _plain_numbers(self) -> pl.Series:
        return finite(self.raw.cast(pl.Float64, strict=False))

    @property
    def is_plain(self) -> bool:
        """Whether it holds ordinary numbers or nothing, so that no closer look could change its kind."""
        if self.kind != "number":
            return self.kind is None
        return self._plain_numbers.count() == self.raw.count() or is_many_valued(self.raw)

    def _is_mostly(self, fits: pl.Series) -> bool:
        """Most rows, or most distinct values: neither a common word for "unknown" nor many typos hide the kind."""
        counts = self._counts["count"]
        return bool(fits.sum() * 2 > fits.len() or counts.filter(fits).sum() * 2 > counts.sum())

    @cached_property
    def date_formats(self) -> list[str]:
        """The formats that fit some value, the commonest first."""
        text = self.text.gather_every(self.text.len() // 200 + 1)
        text = pl.concat([text, dates.without_zone(text)])
        known = [*given_formats(self.options), *dates.UNAMBIGUOUS, *dates.DAY_FIRST, *dates.MONTH_FIRST]
        fits = Counter({pattern: dates.in_format(text, pattern).count() for pattern in known})
        return [pattern for pattern, count in fits.most_common() if count]

    @cached_property
    def kind(self) -> ColumnKind | None:
        """None when the sample has no value to judge by."""
        if self.raw.null_count() == self.raw.len():
            return None
        if self.stored_kind:
            return self.stored_kind
        given = given_formats(self.options)
        if given and self._is_mostly(dates.parse_dates(self.text, given).is_not_null()):
            return "datetime"
        if self._plain_numbers.count() > 0.9 * self.raw.count():
            return self._kind_of_numbers if may_be_more_than_numbers(self._plain_numbers) else "number"
        if self.text.is_empty():
            return None
        if self._is_mostly(self._as_numbers.is_not_null()):
            return self._kind_of_numbers
        # Many amounts with one unit, such as "1.5 kg", are numbers that cannot be read, and not categories.
        units = self.text.str.extract(r"^-?[\d.,]+ ?(\D{1,8})$").drop_nulls()
        if units.len() > _MANY_AMOUNTS and units.n_unique() == 1 and units.len() * 2 > self.text.len():
            return "number"
        if self._is_mostly(self.text.str.to_lowercase().is_in(["true", "false"])):
            return "boolean"
        if not self._is_mostly(self.text.str.contains(r"\d\d")):
            return "text"
        if self._is_mostly(dates.parse_times(self.text).is_not_null()):
            return "time"
        dated = dates.parse_dates(self.text, self.date_formats).is_not_null()
        return "datetime" if self._is_mostly(dated | self.text.str.contains(dates.LOOKS_LIKE_A_DATE)) else "text"

    @property
    def _kind_of_numbers(self) -> ColumnKind:
        if self._is_mostly(self.text.str.contains(_TOO_LONG_FOR_AN_INTEGER)) and self.text.len() > 1:
            return "text"
        if are_long_integers(self.text):
            return "integer"
        numbers, counts = self.text.cast(pl.Float64, strict=False), self._counts["count"]
        is_date = dates.from_yyyymmdd(numbers).is_not_null()
        is_near = is_date & numbers.is_between(*_YYYYMMDD)
        is_stray = self._as_numbers.is_not_null() & ~(is_near | numbers.is_in(dates.NO_DATE)).fill_null(False)
        # Such as 99991231, for "no end yet".
        is_stray &= ~(is_date & (numbers >= _OPEN_END) & (numbers % 10_000).is_in([101.0, 1231.0]))
        dated, stray = counts.filter(is_near).sum(), counts.filter(is_stray).sum()
        return "yyyymmdd" if dated and int(stray) <= _STRAY_SHARE * int(dated) else "number"

    @cached_property
    def decimal_votes(self) -> Votes:
        """For a point, or a comma."""
        if self.raw.str.contains(",", literal=True).any():
            return Votes.of(self.name, self.text, *self._numbers)
        # With no comma, only a point that cannot separate thousands says anything.
        pointed = self.raw.filter(self.raw.str.contains(".", literal=True)).unique().sort()
        sure = int(pointed.str.contains(r"(^|\D)0?\.\d|\d{4}\.\d|\.(\d\d?|\d{4,})(\D|$)").sum())
        return Votes(sure, only_points=f"{pointed[0]!r} in column {self.name!r}" if pointed.len() and not sure else "")

    @cached_property
    def order_votes(self) -> Votes:
        """For the day first, or the month."""
        day, month = (
            dates.parse_dates(self.text, [pattern for pattern in self.date_formats if pattern in order])
            for order in (dates.DAY_FIRST, dates.MONTH_FIRST)
        )
        votes = Votes.of(self.name, self.text, day, month)
        # 01/01/2024 reads the same both ways, but the rows beyond the sample may not.
        return votes + Votes(
            example=f"{self.text[day.is_not_null().arg_max() or 0]!r} in column {self.name!r}" if day.count() else ""
        )


def may_be_more_than_numbers(numbers: pl.Series) -> bool:
    """A quick test, which is true for dates as YYYYMMDD and for integers beyond float64."""
    largest = magnitude(numbers)
    return largest >= FLOAT64_EXACT or (largest >= _YYYYMMDD[0] and numbers.is_between(*_YYYYMMDD).any())


def is_many_valued(column: pl.Series) -> bool:
    """A quick test that it has more values than a column of codes."""
    return column.drop_nulls().head(_HEAD).n_unique() > 2 * MAX_CODES


def given_formats(options: Csv) -> list[str]:
    return [options.date_format] if options.date_format else []
