"""Refuses the files of tables that have a log. Read as loose files, they would give deleted and replaced rows too."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import obstore
from obstore.store import LocalStore, ObjectStore

from xgbjob.storage.errors import unless_denied
from xgbjob_api.faults import invalid_data

_LOG_FOLDERS = ("_delta_log", ".hoodie", "_spark_metadata", "metadata")
_UUID = r"[0-9a-f]{8}-[0-9a-f-]{27}"
# What stands in a table's folder, and in no other.
_SIGNS = {
    "a Delta table": r"_delta_log",
    "a Hudi table": r"\.hoodie|\.hoodie_partition_metadata[.\w]*",
    "an Iceberg table": (
        rf"metadata/(?:(?:v\d+|\d{{5}}(?:-[^/]*)?|{_UUID})(?:\.gz)?\.metadata\.json(?:\.gz)?"
        rf"|version-hint\.text|snap-\d[^/]*\.avro|{_UUID}-m\d+\.avro)"
    ),
    "a Hive ACID table": r"(?:base|(?:delete_)?delta_0\d{6})_0\d{6}(?:_v?\d+)*(?=/)",
    "a Spark streaming sink": r"_spark_metadata",
}
_SIGN = re.compile(f"/(?:{'|'.join(f'({sign})' for sign in _SIGNS.values())})(?:/|$)")
_REQUESTS_AT_ONCE = 32
_FEW_FOLDERS = 16
_NAMES_OF_A_LOG = 1000


class TableGuard:
    """Learns what it can from one store's listings, and asks the store only about the folders that they left out."""

    def __init__(self, store: ObjectStore, location_of: Callable[[str], str]) -> None:
        self._store, self._location_of = store, location_of
        self._is_local = isinstance(store, LocalStore)
        self._tables: dict[str, str] = {}
        self._walked: set[str] = set()
        self._candidates: dict[str, Collection[str]] = {}
        """For a folder whose level was listed, those of its subfolders that may be a log."""

    def saw(self, path: str) -> None:
        if sign := _SIGN.search(f"/{path}"):
            self._tables[f"/{path}"[1 : sign.start()]] = list(_SIGNS)[(sign.lastindex or 1) - 1]

    def saw_all_below(self, folder: str) -> None:
        self._walked.add(folder)

    def saw_level(self, folder: str, subfolders: Iterable[str]) -> None:
        self._candidates[folder] = {path.rpartition("/")[2] for path in subfolders}.intersection(_LOG_FOLDERS)

    def check(self, paths: Collection[str], field: str) -> None:
        """Refuses if any of these lies in a table."""
        if self._is_local:
            paths = [*paths, *_link_targets(paths)]
        parents = {path.rpartition("/")[0] for path in paths}
        folders = sorted({folder for parent in parents for folder in _lineage(parent)})
        for path in (*(f"{parent}/" for parent in parents), *self._probe(folders)):
            self.saw(path)
        for folder in folders:
            if kind := self._tables.get(folder):
                raise invalid_data(
                    f"{field}: {self._location_of(folder)} is {kind}, which xgbjob cannot read: its files also hold"
                    " rows that were deleted, replaced or never committed. Export its rows to a folder of Parquet"
                    " files outside it"
                )

    def _probe(self, folders: list[str]) -> list[str]:
        """Paths in the logs that these folders may have."""
        if self._is_local:
            return [path for folder in folders for log in _LOG_FOLDERS for path in _on_disk(_join(folder, log))]
        unseen = [folder for folder in folders if self._walked.isdisjoint(_lineage(folder))]
        if sum(folder not in self._candidates for folder in unseen) > _FEW_FOLDERS:
            # A table is seldom named like a partition, and there may be thousands of those.
            unseen = [folder for folder in unseen if folder in self._candidates or "=" not in folder.rpartition("/")[2]]
        logs = [_join(folder, log) for folder in unseen for log in self._candidates.get(folder, _LOG_FOLDERS)]
        self._candidates |= dict.fromkeys(unseen, ())
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return [path for paths in pool.map(self._in_bucket, logs) for path in paths]

    def _in_bucket(self, log: str) -> list[str]:
        # A policy may grant no more than the location itself.
        with unless_denied():
            return [meta["path"] for meta in next(iter(obstore.list(self._store, log, chunk_size=_NAMES_OF_A_LOG)), [])]
        return []


def _on_disk(log: str) -> Iterator[str]:
    if os.path.isdir(f"/{log}"):  # noqa: PTH112 (Path's raises where it may not look)
        yield log
        with suppress(PermissionError), os.scandir(f"/{log}") as entries:
            yield from (entry.path[1:] for entry in islice(entries, _NAMES_OF_A_LOG))


def _link_targets(paths: Collection[str]) -> list[str]:
    """Where the links among these paths, or among the folders above them, lead."""
    one_per_folder = {path.rpartition("/")[0]: path for path in paths}.values()
    links = (path for path in paths if os.path.islink(f"/{path}"))  # noqa: PTH114
    return [os.path.realpath(f"/{path}")[1:] for path in (*one_per_folder, *links)]


def _lineage(folder: str) -> Iterator[str]:
    """The folder and those above it, up to the top of the store."""
    yield folder
    while folder:
        yield (folder := folder.rpartition("/")[0])


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}".lstrip("/")
