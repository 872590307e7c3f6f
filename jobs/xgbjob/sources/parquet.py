"""Parquet files. pyarrow decodes them, since it reads single row groups through any seekable stream.

It does so on the calling thread, never on its own pool, so that the caller decides how many cores are busy.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, pairwise, starmap

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from xgbjob.sources.arrow import schema_of, to_series
from xgbjob.sources.file_source import FileSource, check_width
from xgbjob.sources.source import BLOCK_BYTES, Block, Schema, Split, all_of_type, concatenate
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

MAGIC = b"PAR1"
_SAMPLE_ROWS = 10_000
_MIN_HEIGHT = 1000
_WIDE = 64
_MAX_BLOCKS_IN_SPLIT = 2
_MAX_DECODERS = 16
_BUFFER_BYTES = 64 * 2**20
"""For all the columns that are read of a row group: pyarrow gives each a buffer of its own."""


@contextmanager
def _opened(file: InputFile, metadata: pq.FileMetaData | None = None, columns: int = 0) -> Iterator[pq.ParquetFile]:
    buffer_size = min(4 * 2**20, _BUFFER_BYTES // max(1, columns))
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream, metadata=metadata, buffer_size=buffer_size, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise invalid_data(f"{file} is not a whole Parquet file: {str(error).splitlines()[0]}") from None


@lru_cache
def _interned(schema: Schema) -> Schema:
    """One object for the files of one schema, which is then pickled once."""
    return schema


@dataclass(frozen=True)
class _Footer:
    metadata: pq.FileMetaData
    bounds: list[int]
    """The first row of each row group, and then the number of rows."""

    @classmethod
    def of(cls, file: InputFile) -> "_Footer":
        with _opened(file) as parquet:
            metadata = parquet.metadata
        heights = (metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
        return cls(metadata, list(accumulate(heights, initial=0)))

    def cuts(self, first: int, last: int, apart: int) -> list[int]:
        """Rows from `first` to `last`. Those between them start a row group."""
        cuts = [first]
        for bound in self.bounds:
            if cuts[-1] + apart <= bound < last:
                cuts.append(bound)
        return [*cuts, last]


class _Decoder:
    """Some columns of a row group, which can be decoded only from its start, for threads that each want one block."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self.lock = threading.Lock()
        self._blocks = enumerate(blocks)
        self._ready: dict[int, Block] = {}
        self._error: Exception | None = None

    def take(self, index: int) -> Block:
        with self.lock:
            while index not in self._ready:
                # The thread that meets an error need not be the one whose block is asked for first.
                if self._error:
                    raise self._error
                try:
                    self._ready.update([next(self._blocks)])
                except Exception as error:
                    self._error = error
                    raise
            return self._ready.pop(index)


def _assemble(decoders: Sequence[_Decoder], index: int) -> list[Block]:
    """One block of all the columns. Threads decode side by side, each with a decoder that no other is using."""
    left, parts = list(decoders), []
    while left:
        left.remove(decoder := min(left, key=lambda each: each.lock.locked()))
        parts.append(decoder.take(index))
    return [Block({at: column for part in parts for at, column in part.columns.items()}, parts[0].height)]


@dataclass(frozen=True)
class ParquetSource(FileSource):
    @classmethod
    def open(cls, file: InputFile) -> "ParquetSource":
        with _opened(file) as parquet:
            schema, is_empty = schema_of(parquet.schema_arrow), not parquet.metadata.num_rows
        check_width(file, len(schema.names))
        # A writer with no rows to go by guesses the types, so they have no say in a column's kind.
        types = all_of_type("null", len(schema.names)) if is_empty else schema.types
        return cls(file, _interned(replace(schema, types=types)))

    def _stored_splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        # Each column of each block costs some calls to Polars, so a wide table takes larger blocks.
        size = BLOCK_BYTES * min(1 + len(positions) // _WIDE, 3)
        height = max(_MIN_HEIGHT, size // (8 * max(1, len(positions))))
        footer = _Footer.of(self.file)
        total = footer.bounds[-1]

        def weight(start: int, stop: int) -> int:
            return stop * self.file.size // total - start * self.file.size // total

        first, last = (at * total // self.file.size for at in (part.start, part.stop))
        # With no ranges, each stream would download all that comes before its rows.
        cuts = footer.cuts(first, last, height // 2) if self.file.has_ranges else [first, last]
        streams = max(1, min(_MAX_DECODERS, len(positions))) if self.file.has_ranges else 1
        for rows in filter(None, starmap(range, pairwise(cuts))):
            blocks = partial(self._blocks, footer, rows, height, len(positions))
            if len(rows) <= _MAX_BLOCKS_IN_SPLIT * height:
                yield Split(weight(rows.start, rows.stop), partial(blocks, positions))
                continue
            decoders = [_Decoder(blocks(positions[at::streams])) for at in range(streams)]
            for index, row in enumerate(rows[::height]):
                yield Split(weight(row, min(row + height, rows.stop)), partial(_assemble, decoders, index))

    def _stored_sample(self, positions: Sequence[int]) -> Block:
        footer = _Footer.of(self.file)
        rows = range(min(_SAMPLE_ROWS, footer.bounds[-1]))
        blocks = self._blocks(footer, rows, _SAMPLE_ROWS, len(positions), positions) if rows else ()
        return concatenate(list(blocks), positions)

    def _blocks(
        self, footer: _Footer, rows: range, height: int, width: int, positions: Sequence[int]
    ) -> Iterator[Block]:
        """Exactly `height` rows each, but for the last. `width` counts the columns of all streams that are open."""
        bounds, names = footer.bounds, [self.stored.names[position] for position in positions]
        groups = range(bisect_right(bounds, rows.start) - 1, bisect_left(bounds, rows.stop))
        with _opened(self.file, footer.metadata, width) as parquet:
            batches = parquet.iter_batches(height, groups, names, use_threads=False)
            for pieces in _rebatched(batches, bounds[groups.start], rows, height):
                columns = {
                    at: pl.concat([to_series(piece.column(name)) for piece in pieces], rechunk=True)
                    for at, name in zip(positions, names, strict=True)
                }
                yield Block(columns, sum(map(len, pieces)))


def _rebatched(batches: Iterator[pa.RecordBatch], row: int, rows: range, height: int) -> Iterator[list[pa.RecordBatch]]:
    """The slices that make up each `height` of `rows`. The batches begin at `row`."""
    start, pieces = rows.start, []
    for batch in batches:
        while start < row + len(batch):
            end = min(start + height - (start - rows.start) % height, rows.stop)
            pieces.append(piece := batch.slice(start - row, end - start))
            start += len(piece)
            if start == end:
                yield pieces
                pieces = []
            if start == rows.stop:
                return
        row += len(batch)
    raise pa.ArrowInvalid("it has fewer rows than its footer says")
