"""A source under a job's column names and kinds."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from xgbjob.sources.columns import Columns
from xgbjob.sources.conversion import convert
from xgbjob.sources.source import INT96, Block, Schema, Source
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import ColumnKind
from xgbjob_api.result import Spelling


@dataclass(frozen=True)
class TypedBlock:
    columns: Columns
    irregular: dict[str, pl.DataFrame]
    """The values that were not plainly spelt, by column, as `text.parsing.parse` lists them."""

    def ignoring(self, rows: pl.Series, except_columns: Container[str] = ()) -> "TypedBlock":
        """Without the irregular values of rows that will not be used."""
        irregular = {
            name: values if name in except_columns else values.filter(~rows.gather(values["row"]))
            for name, values in self.irregular.items()
        }
        return TypedBlock(self.columns, irregular)

    def unreadable(self) -> Counter[str]:
        return Counter({name: int(values["unreadable"].sum()) for name, values in self.irregular.items()})


@dataclass(frozen=True)
class Reader:
    source: Source
    positions: Mapping[str, int]
    """Where each column is in the source's schema."""
    parse_options: ParseOptions
    baseline: "Reader | None" = None
    """The same source as another model reads it."""
    record_id: int | None = None
    """The position of a column that tells records apart."""
    spellings: Mapping[str, Spelling] = field(default_factory=dict)

    @property
    def projection(self) -> Sequence[int]:
        """The columns to read: its own, its baseline's and the ID."""
        others = [*(self.baseline.projection if self.baseline else ()), self.record_id]
        return sorted({*self.positions.values(), *(at for at in others if at is not None)})

    def sequential(self) -> "Reader":
        return replace(self, source=self.source.sequential())

    def convert(self, block: Block, kinds: Mapping[str, ColumnKind]) -> TypedBlock:
        read = {
            name: convert(self._column(block, at), kinds[name], self._options(name, kinds[name]))
            for name, at in self.positions.items()
        }
        return TypedBlock(
            {name: values for name, (values, _) in read.items()},
            {name: irregular for name, (_, irregular) in read.items() if irregular is not None},
        )

    def is_stored_as_text(self, name: str) -> bool:
        return self._schema.is_stored_as_text(self.positions[name])

    @cached_property
    def _schema(self) -> Schema:
        return self.source.schema

    def _column(self, block: Block, at: int) -> pl.Series:
        if self.parse_options.first_rules and INT96 in self._schema.stored_as[at : at + 1]:
            # Such a model has learnt far dates as nanoseconds that wrapped around: 9999-12-31 as a day in 1816.
            return (block.columns[at].to_physical() * 1000).cast(pl.Datetime("ns"))
        return block.columns[at]

    def _options(self, name: str, kind: ColumnKind) -> ParseOptions:
        if spelling := self.spellings.get(name):
            return replace(self.parse_options, spelling=spelling, is_stored_as_text=self.is_stored_as_text(name))
        if kind in ("datetime", "yyyymmdd") and (minutes := self._schema.utc_offset(self.positions[name])):
            return replace(self.parse_options, utc_offset=minutes)
        return self.parse_options
