"""`xgbjob predict`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from xgbjob.commands.manifest import absolute
from xgbjob.commands.output_file import write_frames
from xgbjob.commands.output_option import output_location
from xgbjob.features.expressions import empty_columns
from xgbjob.model.scorer import Scorer
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.counts import ReadCounts
from xgbjob.sources.discovery import Input, discover
from xgbjob.sources.formats import open_catalog
from xgbjob.sources.parallel import Scan, run_scans
from xgbjob.sources.reader import Reader
from xgbjob.sources.source import Block, Source
from xgbjob.storage.buckets import local_path
from xgbjob.storage.errors import storage_errors
from xgbjob.storage.files import InputFile
from xgbjob.storage.listing import Listing
from xgbjob_api.data import Csv, Data
from xgbjob_api.faults import invalid_data, invalid_spec


def main(arguments: Namespace) -> int:
    output = output_location(arguments.output)
    if not output.endswith((".csv", ".parquet")):
        raise invalid_spec(f"--output: {arguments.output} should end in .csv or .parquet")
    scorer = Scorer.load(absolute(arguments.location, Path.cwd()))

    locations = Data.parse({"train": [absolute(name, Path.cwd()) for name in arguments.inputs]}, "INPUT").train
    files = discover(locations, "INPUT", listing := Listing())
    _check_output(output, files)
    for warning in listing.warnings:
        print(warning, file=sys.stderr)
    options = _csv_options(scorer.signature.csv, arguments.csv)
    columns, list_lengths = scorer.signature.columns, scorer.signature.list_lengths
    catalog = open_catalog(files, scorer.naming, options, columns, list_lengths, keeps_empty_rows=True)

    counts = ReadCounts()
    rows = write_frames(_scored(catalog, scorer, counts), output)
    for column, count in counts.unreadable_values.items():
        print(f"{count:,} values of {column!r} could not be read, and were taken as missing", file=sys.stderr)
    for column, count in scorer.unseen.items():
        print(f"{count:,} values of {column!r} are new to the model, and were taken as missing", file=sys.stderr)
    print(f"{arguments.output}: {rows:,} rows scored by {scorer.run_id}")
    return 0


def _check_output(output: str, inputs: Sequence[Input]) -> None:
    path = local_path(output)
    with storage_errors(output):
        if path and path.is_dir():
            raise invalid_spec(f"--output: {output} is a folder; choose another name")
        if any(isinstance(file, InputFile) and file.is_at(output) for file in inputs):
            raise invalid_spec(f"--output: {output} is an input; choose another name, outside the inputs' folders")


def _csv_options(trained: Csv, settings: Sequence[str]) -> Csv:
    """The training files' options, but for what is sniffed anyway, under those of the command line."""
    options = trained.model_dump(exclude={"delimiter", "quote", "header"})
    for setting in settings:
        name, _, value = setting.partition("=")
        options[name] = value
        if name in ("header", "columns", "nullValues"):
            with suppress(ValueError):
                options[name] = json.loads(value)
    return Csv.parse(options, "--csv")


def _scored(catalog: Catalog, scorer: Scorer, counts: ReadCounts) -> Iterator[pl.DataFrame]:
    """Every row of every file, in order. Neither a filter nor a recipe's cleaning drops any."""
    readers, added = scorer.readers(catalog), scorer.score(empty_columns(scorer.kinds), 0)
    template = pl.concat(
        (_as_read(catalog, source, source.sample(list(source.originals))).clear() for source in catalog.one_per_schema),
        how="diagonal_relaxed",
    )
    if taken := [column.name for column in added if column.name in template.columns]:
        raise invalid_data(f"the input has a column {taken[0]!r} already; rename it")
    yield template.hstack(added)

    def score(reader: Reader, block: Block) -> tuple[pl.DataFrame, ReadCounts]:
        if row := block.first_malformed:
            raise invalid_data(f"{reader.source} has a row with more fields than there are columns: {row}")
        typed = reader.convert(block, scorer.kinds)
        rows = _widened(_as_read(catalog, reader.source, block), template, reader.source)
        return rows.hstack(scorer.score(typed.columns, block.height)), ReadCounts.of(reader, block, typed)

    # Sequential, since rows that have been written cannot be taken back if a split turns out to be misaligned.
    scans = (
        Scan(reader.source.sequential(), _all_columns(reader), range(reader.source.weight), partial(score, reader))
        for reader in readers
    )
    for blocks, _ in run_scans(scans, pl.thread_pool_size()):
        for rows, counted in blocks:
            counts.add(counted)
            yield rows
    counts.check()


def _widened(rows: pl.DataFrame, template: pl.DataFrame, source: Source) -> pl.DataFrame:
    """With the columns and types that fit all the files. A key must not be rounded on the way."""
    widened = pl.concat([template, rows], how="diagonal_relaxed")
    for column in rows:
        as_written = widened[column.name]
        became_float = as_written.dtype.is_float() and column.dtype.is_integer()
        if became_float and column.ne_missing(as_written.cast(column.dtype, strict=False)).any():
            raise invalid_data(
                f"{source} has values of {column.name!r} that would be rounded, as another input holds that column as"
                " floats; score the files separately"
            )
    return widened


def _all_columns(reader: Reader) -> list[int]:
    return sorted({*reader.source.originals, *reader.projection})


def _as_read(catalog: Catalog, source: Source, block: Block) -> pl.DataFrame:
    """All the columns, untouched, under the first source's names."""
    first = catalog.sources[0].originals.values()
    own, by_key = set(first), {catalog.aliases.key(name): name for name in first}
    columns: dict[str, pl.Series] = {}
    for position, name in source.originals.items():
        name = name if name in own else by_key.get(catalog.aliases.key(name), name)
        while name in columns:
            name += "_"
        columns[name] = block.columns[position]
    return pl.DataFrame(columns)
