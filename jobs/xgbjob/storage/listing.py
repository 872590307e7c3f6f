"""Expands the files, folders and globs of a manifest into files, and says what it left out."""

import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar
from urllib.parse import unquote

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore

from xgbjob.storage.buckets import connect
from xgbjob.storage.errors import storage_errors, unless_denied
from xgbjob.storage.files import InputFile
from xgbjob.storage.local_status import LocalStatus
from xgbjob.storage.search import Search, Skipped
from xgbjob.storage.table_formats import TableGuard
from xgbjob_api.faults import invalid_data, listing, suggest
from xgbjob_api.locations import parts

if TYPE_CHECKING:
    from obstore import ObjectMeta

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_SHOWN_NAMES = 10
_SHOWN_CHARACTERS = 60


class _Located(Protocol):
    @property
    def location(self) -> str: ...


_T = TypeVar("_T", bound=_Located)


class Listing:
    """Lists all the locations of a run, since one may name what another skips, and most share their upper folders."""

    def __init__(self) -> None:
        self._tables: dict[str, TableGuard] = {}
        self._unchecked: defaultdict[str, list[str]] = defaultdict(list)
        """Like the guards, by the top of their bucket, claim or disk."""
        self._skipped: dict[str, tuple[Skipped, str]] = {}
        self._taken: set[str] = set()

    def files(self, location: str, field: str) -> list[InputFile]:
        """In the order of their names. It stops at one more than the limit. Call `refuse_tables` after the last."""
        scheme, host, _ = parts(location)
        top = f"{scheme}://{host}" if scheme else "/"
        with storage_errors(location):
            store, key = connect(location)
            if scheme == "https":
                return [_web_file(location, store, key)]
            location_of = partial(_location_of, top, connect(top)[1])
            search = Search(store, key, self._tables.setdefault(top, TableGuard(store, location_of)))
            found = search.run()
            # From the location's own folder on, which tells one location's README from another's.
            above = search.fixed.rpartition("/")[0]
            skipped = {path: (why, path.removeprefix(above).lstrip("/")) for path, why in search.skipped.items()}
            self._unchecked[top] += [meta["path"] for meta in found] or [f"{search.fixed}/"]
            if not found:
                self.refuse_tables(field)
                hint = f"; skipped: {_names([name for _, name in skipped.values()])}" if skipped else _hint(store, key)
                raise invalid_data(f"{field}: no file found at {location}{hint}")
            files = [_stored_file(location_of(meta["path"]), meta, store, search.fixed) for meta in found]
        self._skipped |= {location_of(path): entry for path, entry in skipped.items()}
        self._taken.update(file.location for file in files)
        return by_name(files)

    def refuse_tables(self, field: str) -> None:
        while self._unchecked:
            top, paths = self._unchecked.popitem()
            with storage_errors(top):
                self._tables[top].check(paths, field)

    @property
    def warnings(self) -> tuple[str, ...]:
        folders = {location.rpartition("/")[0] for location in self._taken}
        names = defaultdict(list)
        for location, (why, name) in self._skipped.items():
            is_read = location.endswith("/") and any(f"{folder}/".startswith(location) for folder in folders)
            if not is_read and location not in self._taken:
                names[why].append(name)
        return tuple(f"These were skipped, {why}: {_names(names[why])}." for why in Skipped if why in names)


def by_name(files: Sequence[_T]) -> list[_T]:
    """Numbers are compared as numbers, so month=9 comes before month=10."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.location))


def _names(names: list[str]) -> str:
    """A long path keeps its end, which says most."""
    shown = (name if len(name) <= _SHOWN_CHARACTERS else f"...{name[3 - _SHOWN_CHARACTERS :]}" for name in names)
    return listing(sorted(shown), _SHOWN_NAMES)


def _location_of(top: str, top_key: str, path: str) -> str:
    if top_key and not f"{path}/".startswith(f"{top_key}/"):
        return f"/{path}"  # A link leads out of the claim.
    return f"{top.rstrip('/')}/{path.removeprefix(top_key).lstrip('/')}"


def _stored_file(location: str, meta: "ObjectMeta", store: ObjectStore, fixed: str) -> InputFile:
    path, modified, tag = meta["path"], meta["last_modified"], meta["e_tag"]
    file = InputFile(location, meta["size"], modified.isoformat(), partition=_partition(path, fixed), modified=modified)
    if isinstance(store, LocalStore):
        # The local tag holds the inode, which tells links apart from copies but may change between mounts.
        return replace(file, same_as=tag, status=LocalStatus.of(f"/{path}")._replace(size=file.size))
    return replace(file, version=tag or file.version, etag=tag)


def _web_file(location: str, store: ObjectStore, key: str) -> InputFile:
    # GET, not HEAD: a signed URL is valid for one method.
    try:
        meta, has_ranges = obstore.get(store, key, options={"range": (0, 1)}).meta, True
    except BaseError as error:
        if "range" not in str(error).partition("\n")[0].lower():
            raise
        meta, has_ranges = obstore.get(store, key).meta, False
    stamp = meta["last_modified"].timestamp()
    # With neither a tag nor a date, the file can never be known to be unchanged.
    version = meta["e_tag"] or str(stamp or uuid.uuid4())
    modified = meta["last_modified"] if stamp else None
    return InputFile(location, meta["size"], version, has_ranges=has_ranges, modified=modified)


def _partition(path: str, fixed: str) -> tuple[tuple[str, str | None], ...]:
    """Only from the folders below the part of the location that is fixed."""
    pairs = (re.fullmatch(r"([^=]+)=(.*)", folder) for folder in path.removeprefix(fixed).split("/")[:-1])
    return tuple({unquote(p[1]): None if p[2] == _HIVE_NULL else unquote(p[2]) for p in pairs if p}.items())


def _hint(store: ObjectStore, key: str) -> str:
    """The nearest name in the deepest folder that exists."""
    with unless_denied():
        while key:
            key, _, name = key.rpartition("/")
            level = obstore.list_with_delimiter(store, key)
            paths = [*level["common_prefixes"], *(meta["path"] for meta in level["objects"])]
            if paths:
                names = [path.rpartition("/")[2] for path in paths[:5000]]
                return "" if name in names else f"; {suggest(name, names)}"
    return ""
