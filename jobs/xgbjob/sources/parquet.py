"""Parquet files. pyarrow decodes them, since it reads single row groups through any seekable stream."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from xgbjob.sources.table import BLOCK_BYTES, Block, Portion, Table, concatenate
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

MAGIC = b"PAR1"
_SAMPLE_ROWS = 10_000
_MIN_HEIGHT = 1000
_MAX_BLOCKS_IN_PORTION = 16


@contextmanager
def _opened(file: InputFile, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, metadata=metadata, buffer_size=4 * 2**20, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise invalid_data(f"{file} is not a whole Parquet file: {str(error).splitlines()[0]}") from None


def _series(array: pa.Array) -> pl.Series:
    """Converts the few Arrow types that Polars does not take."""
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.storage
    if pa.types.is_decimal256(array.type):
        array = array.cast(pa.float64())
    elif pa.types.is_timestamp(array.type) and (array.type.tz or "").startswith(("+", "-")):
        from pyarrow.compute import local_timestamp

        array = local_timestamp(array)
    return pl.Series(array)


@dataclass(frozen=True)
class _Footer:
    metadata: pq.FileMetaData
    bounds: list[int]
    """The first row of each row group, and then the number of rows."""

    @classmethod
    def of(cls, parquet: pq.ParquetFile) -> "_Footer":
        heights = (parquet.metadata.row_group(at).num_rows for at in range(parquet.num_row_groups))
        return cls(parquet.metadata, list(accumulate(heights, initial=0)))

    def cuts(self, first: int, last: int, apart: int) -> list[int]:
        """Rows from `first` to `last`. Those between them start a row group."""
        cuts = [first]
        for bound in self.bounds:
            if cuts[-1] + apart <= bound < last:
                cuts.append(bound)
        return [*cuts, last]


@dataclass(frozen=True)
class ParquetTable(Table):
    types: tuple[str, ...]

    @classmethod
    def open(cls, file: InputFile) -> "ParquetTable":
        with _opened(file) as parquet:
            schema = parquet.schema_arrow
        return cls(file, tuple(schema.names), tuple(map(str, schema.types)))

    @property
    def group(self) -> Hashable:
        return self.names, self.types

    def portions(self, positions: Sequence[int], start: int, stop: int) -> Iterator[Portion]:
        height = max(_MIN_HEIGHT, BLOCK_BYTES // (8 * max(1, len(positions))))
        with _opened(self.file) as parquet:
            footer = _Footer.of(parquet)
        first, last = (at * footer.bounds[-1] // self.file.size for at in (start, stop))
        # With no ranges, each portion would download all that comes before it.
        cuts = footer.cuts(first, last, height // 2) if self.file.has_ranges else [first, last]
        for rows in starmap(range, pairwise(cuts)):
            blocks = self._blocks(positions, rows, height, footer)
            # A row group can be decoded only from its start. The blocks of a huge one are shared out after that.
            yield from [blocks] if len(rows) <= _MAX_BLOCKS_IN_PORTION * height else ([block] for block in blocks)

    def sample(self, positions: Sequence[int]) -> Block:
        return concatenate(list(self._blocks(positions, range(_SAMPLE_ROWS), _SAMPLE_ROWS, None)), positions)

    def _blocks(self, positions: Sequence[int], rows: range, height: int, footer: _Footer | None) -> Iterator[Block]:
        with _opened(self.file, footer and footer.metadata) as parquet:
            bounds = (footer or _Footer.of(parquet)).bounds
            groups = range(bisect_right(bounds, rows.start) - 1, min(bisect_left(bounds, rows.stop), len(bounds) - 1))
            row, names = bounds[groups.start], [self.names[position] for position in positions]
            for batch in parquet.iter_batches(height, groups, names) if rows and groups else ():
                wanted = batch.slice(max(0, rows.start - row), max(0, rows.stop - max(row, rows.start)))
                row += batch.num_rows
                if wanted.num_rows:
                    columns = {at: _series(wanted.column(self.names[at])) for at in positions}
                    yield Block(columns, wanted.num_rows, wanted.num_rows * self.file.size // bounds[-1])
                if row >= rows.stop:
                    return
