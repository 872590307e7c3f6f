"""What the rows show of a column of numbers, and a sample may not: that it would lose something as one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from xgbjob.sources.columns import FLOAT32_EXACT, FLOAT64_EXACT, Columns, is_whole, magnitude
from xgbjob.sources.reader import Reader, TypedBlock
from xgbjob.sources.source import Block
from xgbjob.sources.text.codes import MAX_CODES
from xgbjob.sources.text.numbers import are_long_integers
from xgbjob_api.result import Feature

MAX_KEPT = 8192
_HEAD = 4096


@dataclass
class Evidence:
    """By column. Each part is bounded, and the same in whatever order blocks are added."""

    long: set[str] = field(default_factory=set)
    """The columns with integers that float64 would merge."""
    large: Columns = field(default_factory=dict)
    """Distinct values of the features that reach beyond float32's integers."""
    rows: int = 0
    texts: Columns = field(default_factory=dict)
    """Distinct values of the columns that a typed format holds as text."""
    words: dict[str, Counter[str]] = field(default_factory=dict)
    """The unreadable values, with their counts."""
    numbers: Columns = field(default_factory=dict)
    """Distinct numbers from the blocks that have those words."""

    @classmethod
    def of(cls, reader: Reader, block: Block, typed: TypedBlock, features: Sequence[Feature], columns: Columns) -> Self:
        """`columns` have the derived ones too."""
        found = cls(rows=block.height)
        largest = {name: magnitude(column) for name, column in typed.columns.items() if column.dtype == pl.Float64}
        for name in largest:
            stored = block.columns[reader.positions[name]]
            if largest[name] >= FLOAT64_EXACT and is_whole(typed.columns[name]) and are_long_integers(stored):
                found.long.add(name)
            if stored.dtype == pl.String and reader.is_stored_as_text(name):
                found.texts[name] = _distinct(stored, pl.String)
            if (irregular := typed.irregular.get(name)) is not None and irregular["unreadable"].any():
                words = irregular["text"].filter(irregular["unreadable"]).value_counts()
                found.words[name] = _first(words.sort("text").head(MAX_CODES + 1).iter_rows())
                found.numbers[name] = _kept(typed.columns[name].drop_nulls().unique())
        for feature in (feature for feature in features if feature.is_number):
            name, column = feature.column, columns[feature.column]
            is_measured = name in largest and column is typed.columns[name]
            if feature.origin or (largest[name] if is_measured else magnitude(column)) > FLOAT32_EXACT:
                found.large[name] = _distinct(column, pl.Float32)
        return found

    def add(self, other: "Evidence") -> None:
        self.long |= other.long
        self.rows += other.rows
        for own, theirs in ((self.large, other.large), (self.texts, other.texts), (self.numbers, other.numbers)):
            for name, values in theirs.items():
                own[name] = _kept(pl.concat([own[name], values]).unique()) if name in own else values
        for name, words in other.words.items():
            self.words[name] = _first((self.words.get(name, Counter()) + words).items())

    def large_integers(self, name: str) -> pl.Series | None:
        values = self.large.get(name)
        return values if values is not None and is_whole(values) else None


def _distinct(column: pl.Series, told_apart_as: type[pl.DataType]) -> pl.Series:
    """Where the first rows show that the values are many, they stand for the rest."""
    head = column.head(_HEAD).drop_nulls().unique()
    return head if head.cast(told_apart_as).n_unique() > _HEAD // 2 else _kept(column.drop_nulls().unique())


def _kept(distinct: pl.Series) -> pl.Series:
    if distinct.len() <= MAX_KEPT:
        return distinct
    return distinct.to_frame("value").bottom_k(MAX_KEPT, by=pl.col("value").hash()).to_series()


def _first(counts: Iterable[tuple[str, int]]) -> Counter[str]:
    """One more than codes can be, which shows that there are too many."""
    return Counter(dict(sorted(counts)[: MAX_CODES + 1]))
