"""Opens files as tables, by what they hold rather than by their names."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from xgbjob.sources import parquet
from xgbjob.sources.aliases import ColumnAliases
from xgbjob.sources.catalog import Catalog
from xgbjob.sources.csv.dialect import CsvOpener
from xgbjob.sources.synthetic import SyntheticTable
from xgbjob.sources.table import Table, check_width
from xgbjob.storage.files import InputFile
from xgbjob_api.data import Csv
from xgbjob_api.faults import invalid_data
from xgbjob_api.locations import parts
from xgbjob_api.result import ColumnNaming

_REQUESTS_AT_ONCE = 32
_OTHER_PACKAGES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"BZh9", b"\xfd7zX", b"\x28\xb5\x2f\xfd")


def open_catalog(files: Sequence[InputFile], naming: ColumnNaming, csv: Csv, expected: Iterable[str]) -> Catalog:
    """`expected` are column names that a header line would hold."""
    aliases = ColumnAliases(naming.aliases)
    opener = CsvOpener(csv, aliases, [*expected, *naming.aliases], naming.headerless)
    return Catalog(_open_tables(files, opener), aliases, csv)


def _open_tables(files: Sequence[InputFile], csv: CsvOpener) -> list[Table]:
    def open_table(file: InputFile) -> Table:
        if parts(file.location)[0] == "sample":
            return SyntheticTable.open(file.location)
        with file.open() as stream:
            magic = stream.read(4)
        if magic.startswith(_OTHER_PACKAGES):
            raise invalid_data(f"{file} is a spreadsheet or an archive; save it as CSV, gzipped CSV or Parquet")
        table = parquet.ParquetTable.open(file) if magic == parquet.MAGIC else csv.open(file, magic)
        check_width(file, len(table.names))
        return table

    # The first file goes alone, so that the others can reuse its dialect. Threads only help with a store's latency.
    tables = [open_table(files[0])]
    if not any(file.is_remote for file in files):
        return tables + [open_table(file) for file in files[1:]]
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return tables + list(pool.map(open_table, files[1:]))
    finally:
        pool.shutdown(cancel_futures=True)
