"""Opens files as sources, by what they hold rather than by their names."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

from xgbjob.sources import parquet
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.compression import compression_of, unpacked
from xgbjob.sources.csv.opener import CsvOpener
from xgbjob.sources.discovery import Input
from xgbjob.sources.flat import flattened
from xgbjob.sources.other_formats import MAGIC_BYTES, check_magic, check_name, is_binary
from xgbjob.sources.source import Source
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data
from xgbjob_api.result import ColumnNaming

_REQUESTS_AT_ONCE = 32


def open_catalog(
    inputs: Sequence[Input],
    naming: ColumnNaming,
    csv: Csv,
    expected: Iterable[str],
    list_lengths: Mapping[str, int] = MappingProxyType({}),
    *,
    keeps_empty_rows: bool = False,
) -> Catalog:
    """`expected` are column names that a header line would hold. `list_lengths` are those that a model knows."""
    aliases = ColumnAliases(naming.aliases)
    opener = CsvOpener(csv, aliases, [*expected, *naming.aliases], naming.headerless, keeps_empty_rows)
    return Catalog(flattened(_open_sources(inputs, opener), aliases, list_lengths), aliases, csv)


def _open_file(file: InputFile, csv: CsvOpener) -> Source:
    with file.open() as stream:
        head = stream.read(MAGIC_BYTES)
    if compression := compression_of(head):
        with unpacked(file, compression) as content:
            head = content.read(MAGIC_BYTES)
    is_parquet = head.startswith(parquet.MAGIC) and is_binary(head)
    if compression and (is_parquet or compression_of(head)):
        inner = "a Parquet file" if is_parquet else f"a {compression_of(head)} file"
        raise invalid_data(f"{file} is {inner} inside a {compression} file; unpack it")
    if is_parquet:
        return parquet.ParquetSource.open(file)
    check_magic(file, head)
    check_name(file, str(file), head)
    return csv.open(file, compression)


def _open_sources(inputs: Sequence[Input], csv: CsvOpener) -> list[Source]:
    def open_source(found: Input) -> Source:
        return found if isinstance(found, Source) else _open_file(found, csv)

    # The first file goes alone, so that the others can reuse its dialect. Threads only help with a store's latency.
    sources = [open_source(inputs[0])]
    if not any(isinstance(found, InputFile) and found.is_remote for found in inputs):
        return sources + [open_source(found) for found in inputs[1:]]
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return sources + list(pool.map(open_source, inputs[1:]))
    finally:
        pool.shutdown(cancel_futures=True)
