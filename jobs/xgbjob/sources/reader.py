"""A source under a job's column names and kinds."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from xgbjob.sources.columns import Columns
from xgbjob.sources.conversion import convert
from xgbjob.sources.source import Block, Source
from xgbjob.sources.text.parsing import ParseOptions
from xgbjob_api.data import ColumnKind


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

    @property
    def projection(self) -> Sequence[int]:
        """The columns to read: its own, its baseline's and the ID."""
        others = [*(self.baseline.projection if self.baseline else ()), self.record_id]
        return sorted({*self.positions.values(), *(at for at in others if at is not None)})

    def sequential(self) -> "Reader":
        return replace(self, source=self.source.sequential())

    def convert(self, block: Block, kinds: Mapping[str, ColumnKind]) -> TypedBlock:
        read = {
            name: convert(block.columns[at], kinds[name], self.parse_options) for name, at in self.positions.items()
        }
        return TypedBlock(
            {name: values for name, (values, _) in read.items()},
            {name: irregular for name, (_, irregular) in read.items() if irregular is not None},
        )
