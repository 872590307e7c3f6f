"""The seam between where rows are kept and the rest of the job."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Literal, Self

import polars as pl

from xgbjob.arrays import Array
from xgbjob_api.data import ColumnKind

BLOCK_BYTES = 8 * 2**20
INT96 = "timestamp[int96]"

ColumnType = ColumnKind | Literal["string", "null", "unsupported"]
"""A kind, where the source has typed the column. A "string" may hold anything, and a "null" holds nothing."""


def all_of_type(column_type: ColumnType, columns: int) -> tuple[ColumnType, ...]:
    return (column_type,) * columns


@dataclass(frozen=True)
class Schema:
    """Sources with equal schemas are taken to spell their values alike, so a few are sampled for all."""

    names: tuple[str, ...]
    types: tuple[ColumnType, ...]
    stored_as: tuple[str, ...] = ()
    """The types in the words of a typed format."""
    delimiter: str | None = None
    """Of delimited text. It bears on what a comma in a number can mean."""
    partitions: int = 0
    """How many of the last columns come from folders' names. They give way to a stored column of the same name."""
    lists: tuple[tuple[int, ColumnType], ...] = ()
    """The positions of the columns of lists, each with the type of its values."""

    def is_stored_as_text(self, position: int) -> bool:
        """Whether a typed format says that the column is text."""
        return position < len(self.stored_as) and self.types[position] in ("string", "text")

    def utc_offset(self, position: int) -> int:
        """In minutes. Polars has no zone that is a fixed offset, so such a column is read as clock times."""
        zone = re.search(r"tz=([+-])(\d\d):?(\d\d)", "".join(self.stored_as[position : position + 1]))
        return int(f"{zone[1]}{int(zone[2]) * 60 + int(zone[3])}") if zone else 0


@dataclass(frozen=True)
class Block:
    """Consecutive rows, as the source holds them."""

    columns: dict[int, pl.Series]
    """The columns that were asked for, by position in the schema."""
    height: int
    malformed: pl.Series | None = None
    """True for the rows whose fields do not line up with the columns."""
    first_malformed: str | None = None
    totals: pl.Series | None = None
    """True for a spreadsheet's rows of totals."""
    index: tuple[int, int] = (0, 0)
    """Its split's number among those that are read together, and its own in that split. The same at each reading."""

    def take(self, rows: Array) -> "Block":
        """The values of the rows at these positions."""
        return Block({at: column.gather(rows) for at, column in self.columns.items()}, len(rows))

    def slice(self, start: int, stop: int) -> "Block":
        """The values of these rows."""
        return Block({at: column[start:stop] for at, column in self.columns.items()}, min(stop, self.height) - start)

    @property
    def size(self) -> int:
        """About the bytes that it takes, with a null counted as a number, which is what it becomes."""
        return sum(max(int(column.estimated_size()), 8 * self.height) for column in self.columns.values())

    @property
    def unusable(self) -> dict[str, pl.Series]:
        """The rows that hold no record, under the reason for dropping them."""
        marked = {"tooManyFields": self.malformed, "totalsRow": self.totals}
        return {reason: rows for reason, rows in marked.items() if rows is not None}


@dataclass(frozen=True)
class Split:
    """What one thread reads in one go: a few blocks at most. Only its source knows which rows they are."""

    weight: int
    """About how much of its source's weight it stands for."""
    read: Callable[[], Iterable[Block]]
    """Called once, on any thread. As much of the work as can be is left to it."""


class MisalignedSplit(Exception):
    """A split began or ended inside a row, so nothing read from its source can be trusted. See `Source.sequential`."""


class Source(ABC):
    """Rows with a schema. The driver opens a source and pickles it for the workers, so it holds no connection."""

    @property
    @abstractmethod
    def location(self) -> str:
        """Names it in messages, so it holds no credentials."""

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @property
    @abstractmethod
    def fingerprint(self) -> object:
        """JSON data that changes when the rows do. Changing its form retrains every job on upgrade."""

    @property
    @abstractmethod
    def weight(self) -> int:
        """The work of reading it all, by which workers share it: stored bytes, where it has any."""

    @abstractmethod
    def splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        """These columns of the rows that fall to a part of `range(weight)`. Adjoining parts share and skip no row."""

    @property
    def originals(self) -> dict[int, str]:
        """The positions that give the columns just as they are stored, each with its name."""
        return dict(enumerate(self.schema.names))

    def sample(self, positions: Sequence[int]) -> Block:
        """A bounded number of rows, the same each time."""
        blocks = chain.from_iterable(split.read() for split in self.splits(positions, range(self.weight)))
        return concatenate(list(islice(blocks, 1)), positions)

    def sequential(self) -> Self:
        """The same rows, read in a slower way that cannot raise `MisalignedSplit`."""
        return self

    def prefetched(self) -> Self:
        """The same rows, fetched now if they are few and far away. It may wait, but must not compute."""
        return self

    def __str__(self) -> str:
        return self.location


def concatenate(blocks: Sequence[Block], positions: Sequence[int]) -> Block:
    """The blocks as one, less their malformed rows."""
    if not blocks:
        return Block({position: pl.Series(dtype=pl.String) for position in positions}, 0)
    good = pl.concat(pl.repeat(True, b.height, eager=True) if b.malformed is None else ~b.malformed for b in blocks)
    columns = {position: pl.concat(block.columns[position] for block in blocks).filter(good) for position in positions}
    return Block(columns, int(good.sum()))
