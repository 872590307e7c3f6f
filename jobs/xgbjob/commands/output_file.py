"""Writes a table to a local CSV or Parquet file, a frame at a time."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from xgbjob.storage.errors import storage_errors
from xgbjob_api.faults import invalid_spec


def write_frames(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """The format follows the name. The file appears whole or not at all. Gives the number of rows."""
    partial, rows = path.with_name(f".{path.name}.{os.getpid()}.partial"), 0
    remaining = iter(frames)
    first = next(remaining)
    for name, dtype in first.schema.items():
        if path.suffix != ".parquet" and (dtype.is_nested() or dtype in (pl.Binary, pl.Duration)):
            raise invalid_spec(f"column {name!r} holds {dtype}, which CSV cannot; write a .parquet file")
    try:
        with storage_errors(str(path)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                if path.suffix == ".parquet":
                    with pq.ParquetWriter(file, first.to_arrow().schema, compression="zstd") as writer:
                        for frame in chain([first], remaining):
                            writer.write_table(frame.to_arrow())
                            rows += frame.height
                else:
                    for frame in chain([first], remaining):
                        frame.write_csv(file, include_header=frame is first)
                        rows += frame.height
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return rows
