"""Parquet files. pyarrow decodes them, since it reads single row groups through any seekable stream."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from xgbjob.reading.table import BLOCK_BYTES, Block, Table, joined
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

MAGIC = b"PAR1"
_SAMPLE_ROWS = 10_000


@contextmanager
def _opened(file: InputFile) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, buffer_size=4 * 2**20, pre_buffer=False)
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
class ParquetTable(Table):
    types: tuple[str, ...]

    @classmethod
    def open(cls, file: InputFile) -> "ParquetTable":
        with _opened(file) as parquet:
            schema = parquet.schema_arrow
        return cls(file, tuple(schema.names), tuple(map(str, schema.types)))

    @property
    def family(self) -> Hashable:
        return self.names, self.types

    def blocks(self, positions: Sequence[int], start: int, stop: int) -> Iterator[Block]:
        return self._blocks(positions, start, stop, max(1000, BLOCK_BYTES * 2 // (8 * max(1, len(positions)))))

    def sample(self, positions: Sequence[int]) -> Block:
        return joined(list(islice(self._blocks(positions, 0, self.file.size, _SAMPLE_ROWS), 1)), positions)

    def _blocks(self, positions: Sequence[int], start: int, stop: int, height: int) -> Iterator[Block]:
        names = [self.names[position] for position in positions]
        with _opened(self.file) as parquet:
            rows = parquet.metadata.num_rows
            first, last = start * rows // self.file.size, stop * rows // self.file.size
            groups, row, end = [], 0, 0
            for index in range(parquet.num_row_groups):
                begin, end = end, end + parquet.metadata.row_group(index).num_rows
                if end <= first:
                    row = end
                elif begin < last:
                    groups.append(index)
            for batch in parquet.iter_batches(height, groups, names) if groups else ():
                wanted = batch.slice(max(0, first - row), max(0, last - max(row, first)))
                row += batch.num_rows
                if wanted.num_rows:
                    columns = {at: _series(wanted.column(self.names[at])) for at in positions}
                    yield Block(columns, wanted.num_rows, wanted.num_rows * self.file.size // rows)
                if row >= last:
                    return
