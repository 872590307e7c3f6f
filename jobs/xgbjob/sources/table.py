"""The seam between file formats and the rest of the job."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from xgbjob import limits
from xgbjob.arrays import Array
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

BLOCK_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a file, as the file holds them."""

    columns: dict[int, pl.Series]
    """The columns that were asked for, by position."""
    height: int
    size: int
    """About how many bytes of the file this was."""
    malformed: pl.Series | None = None
    """True for the rows whose fields do not line up with the columns."""
    totals: pl.Series | None = None
    """True for a spreadsheet's rows of totals."""

    def take(self, rows: Array) -> "Block":
        """The values of the rows at these positions."""
        return Block({at: column.gather(rows) for at, column in self.columns.items()}, len(rows), 0)

    @property
    def unusable(self) -> dict[str, pl.Series]:
        """The rows that hold no record, under the reason for dropping them."""
        marked = {"tooManyFields": self.malformed, "totalsRow": self.totals}
        return {reason: rows for reason, rows in marked.items() if rows is not None}

    @property
    def first_malformed(self) -> str | None:
        if self.malformed is None or not self.malformed.any():
            return None
        row = self.malformed.arg_true()[0]
        return " ".join(str(column[row]) for column in self.columns.values())[:100]


Portion = Iterable[Block]
"""A few blocks. As much of their reading as can be is left to the thread that iterates over them."""


@dataclass(frozen=True)
class Table(ABC):
    """A file whose format and columns are known."""

    file: InputFile
    names: tuple[str, ...]

    @property
    @abstractmethod
    def group(self) -> Hashable:
        """Files of one group are taken to spell their values alike, so a few are sampled for all."""

    @abstractmethod
    def portions(self, positions: Sequence[int], start: int, stop: int) -> Iterator[Portion]:
        """The rows that fall to the bytes from `start` to `stop`. Adjoining ranges share no row and skip none."""

    @abstractmethod
    def sample(self, positions: Sequence[int]) -> Block:
        """A bounded number of rows, the same each time."""

    def whole(self) -> Iterator[Portion]:
        return self.portions(range(len(self.names)), 0, self.file.size)

    @property
    def is_comma_separated(self) -> bool:
        return False

    def with_partition(self, block: Block) -> dict[int, pl.Series]:
        """The block's columns, and after the file's last position those of its folders."""
        values = enumerate((value for _, value in self.file.partition), start=len(self.names))
        return block.columns | {at: pl.repeat(value, block.height, dtype=pl.String, eager=True) for at, value in values}

    def uncut(self) -> "Table":
        """The same table, read so that it needs no cut at an arbitrary line break."""
        return self


def concatenate(blocks: Sequence[Block], positions: Sequence[int]) -> Block:
    """The blocks as one, less their malformed rows."""
    if not blocks:
        return Block({position: pl.Series(dtype=pl.String) for position in positions}, 0, 0)
    good = pl.concat(pl.repeat(True, b.height, eager=True) if b.malformed is None else ~b.malformed for b in blocks)
    columns = {position: pl.concat(block.columns[position] for block in blocks).filter(good) for position in positions}
    return Block(columns, int(good.sum()), 0)


def check_width(file: InputFile, columns: int) -> None:
    if columns > limits.COLUMNS:
        raise invalid_data(f"{file} has {columns:,} columns; the limit is {limits.COLUMNS:,}")
