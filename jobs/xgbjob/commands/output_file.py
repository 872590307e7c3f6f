"""Writes a table to a CSV or Parquet file on a disk or in a bucket, a frame at a time."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import obstore
import polars as pl
import pyarrow.parquet as pq

from xgbjob.sources.csv.cells import as_cells
from xgbjob.storage.buckets import connect
from xgbjob.storage.errors import storage_errors

_PART_BYTES = 16 * 2**20
"""S3 takes 10,000 parts."""
_PARTS_AT_ONCE = 4


def write_frames(frames: Iterable[pl.DataFrame], location: str) -> int:
    """The format follows the name. The file appears whole or not at all. Gives the number of rows."""
    is_parquet, rows = location.endswith(".parquet"), 0
    remaining = iter(frames)
    first = next(remaining)

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in chain([first], remaining):
            rows += frame.height
            yield frame

    chunks = _as_parquet(counted(), first) if is_parquet else _as_csv(counted())
    with storage_errors(location), ThreadPoolExecutor(1) as pool:
        # Making a chunk reads through obstore too, which cannot be entered twice on one thread.
        made = iter(lambda: pool.submit(next, chunks, None).result(), None)
        # If the iterator raises, this aborts the upload. obstore's file-like writer would complete it.
        obstore.put(*connect(location), made, chunk_size=_PART_BYTES, max_concurrency=_PARTS_AT_ONCE)
    return rows


def _as_csv(frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
    for index, frame in enumerate(frames):
        as_cells(frame).write_csv(buffer := io.BytesIO(), include_header=not index)
        yield buffer.getvalue()


def _as_parquet(frames: Iterator[pl.DataFrame], template: pl.DataFrame) -> Iterator[bytes]:
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, template.to_arrow().schema, compression="zstd") as writer:
        for frame in frames:
            writer.write_table(frame.to_arrow())
            yield buffer.getvalue()
            buffer.truncate(buffer.seek(0))  # pyarrow keeps count of the offset itself.
    yield buffer.getvalue()
