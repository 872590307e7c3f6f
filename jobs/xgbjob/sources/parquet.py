"""Parquet files. pyarrow decodes them, since it reads single row groups through any seekable stream.

It does so on the calling thread, never on its own pool, so that the caller decides how many cores are busy.
"""

import operator
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from itertools import pairwise, starmap

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from xgbjob.sources.arrow import schema_of, to_series
from xgbjob.sources.file_source import FileSource, check_width
from xgbjob.sources.parquet_footer import Decoding, Footer
from xgbjob.sources.source import BLOCK_BYTES, INT96, Block, Schema, Split, all_of_type, concatenate
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data

MAGIC = b"PAR1"
_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2**22
_MIN_HEIGHT = 1000
_WIDE = 64
_MAX_BLOCKS_IN_SPLIT = 2
_MAX_DECODERS = 16
_MAX_STEP = 1024
_TEXT_BYTES = 16 * 2**20
_SHORT_TEXT_BYTES = 64
"""A block may hold this much for each of its cells, and `_TEXT_BYTES` more."""
_BUFFER_BYTES = 64 * 2**20
"""For all the columns that are read of a row group: pyarrow gives each a buffer of its own."""


@contextmanager
def _opened(
    file: InputFile, metadata: pq.FileMetaData | None = None, columns: int = 0, dictionaries: Sequence[int] = ()
) -> Iterator[pq.ParquetFile]:
    buffer_size = min(4 * 2**20, _BUFFER_BYTES // max(1, columns))
    try:
        with file.open() as stream:
            yield pq.ParquetFile(
                stream,
                metadata=metadata,
                buffer_size=buffer_size,
                pre_buffer=False,
                read_dictionary=dictionaries,
                coerce_int96_timestamp_unit="us",  # Nanoseconds wrap around outside the years 1677 to 2262.
            )
    except (pa.ArrowException, OSError) as error:
        raise invalid_data(f"{file} is not a whole Parquet file: {str(error).splitlines()[0]}") from None


@lru_cache
def _interned(schema: Schema) -> Schema:
    """One object for the files of one schema, which is then pickled once."""
    return schema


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


def _assemble(decoders: Sequence[_Decoder], index: int) -> Iterator[Block]:
    """One block of all the columns. Threads decode side by side, each with a decoder that no other is using."""
    left, parts = list(decoders), []
    while left:
        left.remove(decoder := min(left, key=lambda each: each.lock.locked()))
        parts.append(decoder.take(index))
    yield Block({at: column for part in parts for at, column in part.columns.items()}, parts[0].height)


@dataclass(frozen=True)
class ParquetSource(FileSource):
    @classmethod
    def open(cls, file: InputFile) -> "ParquetSource":
        with _opened(file) as parquet:
            schema, is_empty = schema_of(parquet.schema_arrow), not parquet.metadata.num_rows
            check_width(file, len(schema.names))
            int96 = (
                {leaf.path for leaf in parquet.schema if leaf.physical_type == "INT96"}
                if "datetime" in schema.types
                else ()
            )
        stored_as = (
            INT96 if name in int96 else each for name, each in zip(schema.names, schema.stored_as, strict=True)
        )
        schema = replace(schema, stored_as=tuple(stored_as))
        if is_empty:
            # A writer with no rows to go by guesses the types, so they have no say in a column's kind.
            schema = replace(schema, types=all_of_type("null", len(schema.names)), lists=())
        return cls(file, _interned(schema))

    def _footer(self) -> Footer:
        with _opened(self.file) as parquet:
            return Footer.of(parquet)

    def _names(self, positions: Sequence[int]) -> list[str]:
        return [self.stored.names[position] for position in positions]

    def _stored_splits(self, positions: Sequence[int], part: range) -> Iterator[Split]:
        footer, names = self._footer(), self._names(positions)
        total, width = footer.bounds[-1], footer.width(names)
        # Each column of each block costs some calls to Polars, so a wide table takes larger blocks.
        size = BLOCK_BYTES * min(1 + width // _WIDE, 3)
        height = max(_MIN_HEIGHT, size // (8 * max(1, width)))

        def weight(start: int, stop: int) -> int:
            return stop * self.file.size // total - start * self.file.size // total

        first, last = (at * total // self.file.size for at in (part.start, part.stop))
        # With no ranges, each stream would download all that comes before its rows.
        cuts = footer.cuts(first, last, height // 2) if self.file.has_ranges else [first, last]
        streams = max(1, min(_MAX_DECODERS, len(positions))) if self.file.has_ranges else 1
        longest = partial(self._longest, footer) if self.file.has_ranges else None
        for rows in filter(None, starmap(range, pairwise(cuts))):
            decoding = footer.decoding(names, rows, height, longest)
            blocks = partial(self._blocks, footer, rows, decoding, len(positions))
            if len(rows) <= _MAX_BLOCKS_IN_SPLIT * height or decoding.in_steps:
                yield Split(weight(rows.start, rows.stop), partial(_of_bounded_text, blocks(positions)))
                continue
            decoders = [_Decoder(blocks(positions[at::streams])) for at in range(streams)]
            for index, row in enumerate(rows[::height]):
                assembled = _assemble(decoders, index)
                yield Split(weight(row, min(row + height, rows.stop)), partial(_of_bounded_text, assembled))

    def _longest(self, footer: Footer, group: int, leaf: int) -> int:
        """The first row comes with all of the dictionary."""
        with _opened(self.file, footer.metadata, _WIDE, [leaf]) as parquet:
            first = next(parquet.reader.iter_batches(1, [group], [leaf], use_threads=False), None)
        return (
            int(pl.Series(first.column(0).dictionary).cast(pl.Binary).bin.size().to_numpy().max(initial=0))
            if first
            else 0
        )

    def _stored_sample(self, positions: Sequence[int]) -> Block:
        footer = self._footer()
        if not (rows := range(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(self.stored.names)), footer.bounds[-1]))):
            return concatenate([], positions)
        decoding = footer.decoding(self._names(positions), rows, _SAMPLE_ROWS)
        return next(_of_bounded_text(self._blocks(footer, rows, decoding, len(positions), positions)))

    def _blocks(
        self, footer: Footer, rows: range, decoding: Decoding, width: int, positions: Sequence[int]
    ) -> Iterator[Block]:
        """`width` counts the columns of all streams that are open."""
        names, groups = self._names(positions), footer.groups(rows)
        with _opened(self.file, footer.metadata, width, decoding.dictionaries) as parquet:
            batches = parquet.reader.iter_batches(
                1 if decoding.in_steps else decoding.height, groups, footer.leaves_of(names), use_threads=False
            )
            batches = _in_steps(parquet, batches) if decoding.in_steps else batches
            for pieces in _rebatched(batches, footer.bounds[groups.start], rows, decoding):
                columns = {
                    at: pl.concat([self._series(piece, at) for piece in pieces], rechunk=True) for at in positions
                }
                yield Block(columns, sum(map(len, pieces)))

    def _series(self, batch: pa.RecordBatch, at: int) -> pl.Series:
        name = self.stored.names[at]
        earlier = (
            self.stored.names[:at].count(name) if len(found := batch.schema.get_all_field_indices(name)) > 1 else 0
        )
        return to_series(batch.column(found[earlier]), is_categorical=self.stored.types[at] == "text")


def _in_steps(parquet: pq.ParquetFile, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each batch has as many rows as the one before suggests will fit."""
    for batch in batches:
        fitting = len(batch) * _TEXT_BYTES // max(1, _decoded_bytes(batch))
        parquet.reader.set_batch_size(max(1, min(fitting, 4 * len(batch), _MAX_STEP)))
        yield batch


def _decoded_bytes(batch: pa.RecordBatch) -> int:
    return sum(column.nbytes for column in batch.columns if not pa.types.is_dictionary(column.type))


def _rebatched(
    batches: Iterator[pa.RecordBatch], row: int, rows: range, decoding: Decoding
) -> Iterator[list[pa.RecordBatch]]:
    """The slices that make up each block of `rows`. The batches begin at `row`.

    Unless they are decoded in steps, all blocks but the last have the same height, whatever their columns.
    """
    start, end, pieces, size = rows.start, min(rows.start + decoding.height, rows.stop), [], 0
    for batch in batches:
        while start < row + len(batch):
            pieces.append(piece := batch.slice(start - row, end - start))
            start += len(piece)
            size += _decoded_bytes(piece) if decoding.in_steps else 0
            if start == end or size > _TEXT_BYTES + _SHORT_TEXT_BYTES * piece.num_columns * (
                decoding.height - (end - start)
            ):
                yield pieces
                end, pieces, size = min(start + decoding.height, rows.stop), [], 0
            if start == rows.stop:
                return
        row += len(batch)
    raise pa.ArrowInvalid("it has fewer rows than its footer says")


def _of_bounded_text(blocks: Iterable[Block]) -> Iterator[Block]:
    """Rows that share a long text are small until something is done to it. So each part holds few of them."""
    for block in blocks:
        texts = [column for column in block.columns.values() if column.dtype in (pl.String, pl.Binary, pl.Categorical)]
        sizes = [size for size in map(_value_bytes, texts) if size is not None]
        ends = reduce(operator.add, sizes).cum_sum().to_numpy() if sizes else None
        if ends is None or ends[-1] <= _TEXT_BYTES + _SHORT_TEXT_BYTES * block.height * len(sizes):
            yield block
            continue
        cuts = np.flatnonzero(np.diff(ends // _TEXT_BYTES)) + 1
        yield from starmap(block.slice, pairwise([0, *cuts.tolist(), block.height]))


def _value_bytes(column: pl.Series) -> pl.Series | None:
    """None if its values are short, which is quick to see."""
    if column.dtype == pl.Categorical:
        sizes = column.cat.len_bytes()
    elif column.estimated_size() <= _SHORT_TEXT_BYTES * column.len():
        return None
    else:
        sizes = column.bin.size() if column.dtype == pl.Binary else column.str.len_bytes()
    return sizes.fill_null(0).cast(pl.Int64)
