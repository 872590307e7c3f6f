"""Learns from samples what kind each column is, and counts votes on how its values are spelt."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from xgbjob.sources.columns import finite
from xgbjob.sources.text import dates
from xgbjob.sources.text.numbers import parse_numbers
from xgbjob.sources.text.parsing import is_present, trim
from xgbjob_api.data import ColumnKind, Csv

_MANY_AMOUNTS = 20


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


@dataclass
class ColumnSample:
    """The sampled strings of one column in one source."""

    name: str
    raw: pl.Series
    options: Csv

    @cached_property
    def _counts(self) -> pl.DataFrame:
        text = trim(self.raw, tuple(self.options.null_values)).rename("text")
        return text.filter(is_present(text)).value_counts().sort("text")

    @property
    def _text(self) -> pl.Series:
        return self._counts["text"]

    @cached_property
    def _numbers(self) -> tuple[pl.Series, pl.Series]:
        return parse_numbers(self._text, decimal_comma=False), parse_numbers(self._text, decimal_comma=True)

    def _is_mostly(self, fits: pl.Series) -> bool:
        """Most rows, or most distinct values: neither a common word for "unknown" nor many typos hide the kind."""
        counts = self._counts["count"]
        return bool(fits.sum() * 2 > fits.len() or counts.filter(fits).sum() * 2 > counts.sum())

    @cached_property
    def date_formats(self) -> list[str]:
        """The formats that fit some value, the commonest first."""
        text = self._text.gather_every(self._text.len() // 200 + 1)
        text = pl.concat([text, dates.without_zone(text)])
        known = [*given_formats(self.options), *dates.UNAMBIGUOUS, *dates.DAY_FIRST, *dates.MONTH_FIRST]
        fits = Counter({pattern: dates.in_format(text, pattern).count() for pattern in known})
        return [pattern for pattern, count in fits.most_common() if count]

    @cached_property
    def kind(self) -> ColumnKind | None:
        """None when the sample has no value to judge by."""
        if self.raw.null_count() == self.raw.len():
            return None
        given = given_formats(self.options)
        if given and self._is_mostly(dates.parse_dates(self._text, given).is_not_null()):
            return "datetime"
        if finite(self.raw.cast(pl.Float64, strict=False)).count() > 0.9 * self.raw.count():
            return "number"
        if self._text.is_empty():
            return None
        point, comma = self._numbers
        if self._is_mostly(point.is_not_null() | comma.is_not_null()):
            return "number"
        # Many amounts with one unit, such as "1.5 kg", are numbers that cannot be read, and not categories.
        units = self._text.str.extract(r"^-?[\d.,]+ ?(\D{1,8})$").drop_nulls()
        if units.len() > _MANY_AMOUNTS and units.n_unique() == 1 and units.len() * 2 > self._text.len():
            return "number"
        if self._is_mostly(self._text.str.to_lowercase().is_in(["true", "false"])):
            return "boolean"
        if not self._is_mostly(self._text.str.contains(r"\d\d")):
            return "text"
        if self._is_mostly(dates.parse_times(self._text).is_not_null()):
            return "time"
        dated = dates.parse_dates(self._text, self.date_formats).is_not_null()
        return "datetime" if self._is_mostly(dated | self._text.str.contains(dates.LOOKS_LIKE_A_DATE)) else "text"

    @cached_property
    def decimal_votes(self) -> Votes:
        """For a point, or a comma."""
        if self.raw.str.contains(",", literal=True).any():
            return Votes.of(self.name, self._text, *self._numbers)
        # With no comma, only a point that cannot separate thousands says anything.
        pointed = self.raw.filter(self.raw.str.contains(".", literal=True)).unique().sort()
        sure = int(pointed.str.contains(r"(^|\D)0?\.\d|\d{4}\.\d|\.(\d\d?|\d{4,})(\D|$)").sum())
        return Votes(sure, only_points=f"{pointed[0]!r} in column {self.name!r}" if pointed.len() and not sure else "")

    @cached_property
    def order_votes(self) -> Votes:
        """For the day first, or the month."""
        day, month = (
            dates.parse_dates(self._text, [pattern for pattern in self.date_formats if pattern in order])
            for order in (dates.DAY_FIRST, dates.MONTH_FIRST)
        )
        votes = Votes.of(self.name, self._text, day, month)
        # 01/01/2024 reads the same both ways, but the rows beyond the sample may not.
        return votes + Votes(
            example=f"{self._text[day.is_not_null().arg_max() or 0]!r} in column {self.name!r}" if day.count() else ""
        )


def given_formats(options: Csv) -> list[str]:
    return [options.date_format] if options.date_format else []
