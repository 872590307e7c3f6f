"""Opens files as sources, by what they hold rather than by their names."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from xgbjob.sources import parquet
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.csv.dialect import CsvOpener
from xgbjob.sources.discovery import Input
from xgbjob.sources.source import Source
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data
from xgbjob_api.result import ColumnNaming

_REQUESTS_AT_ONCE = 32
_ARCHIVE_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"BZh9", b"\xfd7zX", b"\x28\xb5\x2f\xfd")


def open_catalog(inputs: Sequence[Input], naming: ColumnNaming, csv: Csv, expected: Iterable[str]) -> Catalog:
    """`expected` are column names that a header line would hold."""
    aliases = ColumnAliases(naming.aliases)
    opener = CsvOpener(csv, aliases, [*expected, *naming.aliases], naming.headerless)
    return Catalog(_open_sources(inputs, opener), aliases, csv)


def _open_sources(inputs: Sequence[Input], csv: CsvOpener) -> list[Source]:
    def open_source(found: Input) -> Source:
        if isinstance(found, Source):
            return found
        with found.open() as stream:
            magic = stream.read(4)
        if magic.startswith(_ARCHIVE_MAGIC):
            raise invalid_data(f"{found} is a spreadsheet or an archive; save it as CSV, gzipped CSV or Parquet")
        return parquet.ParquetSource.open(found) if magic == parquet.MAGIC else csv.open(found, magic)

    # The first file goes alone, so that the others can reuse its dialect. Threads only help with a store's latency.
    sources = [open_source(inputs[0])]
    if not any(isinstance(found, InputFile) and found.is_remote for found in inputs):
        return sources + [open_source(found) for found in inputs[1:]]
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return sources + list(pool.map(open_source, inputs[1:]))
    finally:
        pool.shutdown(cancel_futures=True)
