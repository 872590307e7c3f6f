"""Expands the files, folders and globs of a manifest into files."""

import os
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Protocol, TypeVar
from urllib.parse import unquote

import obstore
from obstore.exceptions import BaseError
from obstore.store import LocalStore, ObjectStore

from xgbjob import limits
from xgbjob.storage.buckets import connect
from xgbjob.storage.errors import redact_url, storage_errors
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import invalid_data, suggest
from xgbjob_api.locations import parts

if TYPE_CHECKING:
    from obstore import ObjectMeta

_WILDCARD = re.compile(r"[*?[]")
# In a folder, all else is taken for data: a file that is not then fails by name, and is not silently left out.
_NOT_DATA = (".md", ".pdf", ".html", ".json", ".yaml", ".yml", ".crc", ".md5", ".sha256", "_$folder$")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class _Located(Protocol):
    @property
    def location(self) -> str: ...


_T = TypeVar("_T", bound=_Located)


def list_files(location: str, field: str) -> list[InputFile]:
    """In the order of their names. It stops at one more than the limit."""
    with storage_errors(location):
        files = list(islice(_expand(location), limits.FILES + 1))
        if not files:
            raise invalid_data(f"{field}: no file found at {redact_url(location)}{_hint(location)}")
    return by_name(files)


def by_name(files: Sequence[_T]) -> list[_T]:
    """Numbers are compared as numbers, so month=9 comes before month=10."""
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.location))


def _expand(location: str) -> Iterator[InputFile]:
    scheme, host, _ = parts(location)
    store, key = connect(location)
    if scheme == "https":
        yield _web_file(location, store, key)
        return
    for meta in _matches(store, key):
        path = meta["path"]
        if scheme == "pvc":
            name = f"pvc://{host}/{PurePosixPath(path).relative_to(connect(f'pvc://{host}')[1])}"
        else:
            name = f"{scheme}://{host}/{path}" if scheme else f"/{path}"
        modified = meta["last_modified"]
        file = InputFile(name, meta["size"], modified.isoformat(), partition=_partition(path, key), modified=modified)
        if isinstance(store, LocalStore):
            # The local tag holds the inode, which tells links apart from copies but may change between mounts.
            yield replace(file, same_as=meta["e_tag"])
        else:
            yield replace(file, version=meta["e_tag"] or file.version, etag=meta["e_tag"])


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


def _matches(store: ObjectStore, key: str) -> Iterator["ObjectMeta"]:
    """The name as it stands comes first, so that a file or folder may have brackets in its name."""
    if key:
        with suppress(FileNotFoundError):
            yield obstore.head(store, key)
            return
    in_folder = _walk(store, key)
    if first := next(in_folder, None):
        yield first
        yield from in_folder
    elif _WILDCARD.search(key):
        yield from _glob(store, "", key.split("/"))


def _visible(path: str) -> bool:
    name = path.rpartition("/")[2]
    return not name.startswith((".", "_", "~$")) or "=" in name


def _walk(store: ObjectStore, folder: str) -> Iterator["ObjectMeta"]:
    def is_data(path: str) -> bool:
        below = path.removeprefix(folder).strip("/").split("/")
        is_document = below[-1].lower().endswith(_NOT_DATA) or below[-1].upper().startswith(("README", "LICENSE"))
        return all(map(_visible, below)) and not is_document

    for batch in obstore.list(store, folder, chunk_size=1000):
        yield from (meta for meta in batch if meta["size"] and is_data(meta["path"]))
    _check_links(store, folder, is_data, depth=None)


def _check_links(store: ObjectStore, folder: str, chosen: Callable[[str], bool], depth: int | None) -> None:
    """obstore passes over a link that leads nowhere, as to a volume that is not mounted, and so over its rows."""
    if not isinstance(store, LocalStore):
        return
    for parent, _, names in islice(os.walk(f"/{folder}", followlinks=True), depth):
        for path in (Path(parent, name) for name in names):
            if not path.exists() and path.is_symlink() and chosen(str(path).lstrip("/")):
                raise invalid_data(f"{path} is a link to {path.readlink()}, which does not exist")


def _glob(store: ObjectStore, folder: str, segments: list[str]) -> Iterator["ObjectMeta"]:
    """Lists one level at a time, so that `*.csv` does not walk all that lies below."""
    while len(segments) > 1 and not _WILDCARD.search(segments[0]):
        folder, segments = f"{folder}/{segments[0]}".lstrip("/"), segments[1:]
    pattern, rest = segments[0], segments[1:]
    if pattern == "**" and not rest:
        yield from _walk(store, folder)
        return
    if pattern == "**":
        yield from _glob(store, folder, rest)
        pattern, rest = "*", segments

    def chosen(path: str) -> bool:
        name = path.rpartition("/")[2]
        return name == pattern or (fnmatchcase(name, pattern) and (_visible(name) or name[0] == pattern[0]))

    level = obstore.list_with_delimiter(store, folder)
    # Where the pattern wants a folder, a link that is named like a file is taken for one.
    _check_links(store, folder, lambda path: chosen(path) and not (rest and re.search(r"\.[a-z]+$", path)), depth=1)
    if not rest:
        yield from (meta for meta in level["objects"] if meta["size"] and chosen(meta["path"]))
    for child in filter(chosen, level["common_prefixes"]):
        yield from _glob(store, child, rest) if rest else _walk(store, child)


def _partition(path: str, key: str) -> tuple[tuple[str, str | None], ...]:
    """Only from the folders below the part of the location that is fixed."""
    fixed = len(list(takewhile(lambda segment: segment and not _WILDCARD.search(segment), key.split("/"))))
    pairs = (re.fullmatch(r"([^=]+)=(.*)", folder) for folder in path.split("/")[fixed:-1])
    return tuple({unquote(p[1]): None if p[2] == _HIVE_NULL else unquote(p[2]) for p in pairs if p}.items())


def _hint(location: str) -> str:
    """The nearest name in the deepest folder that exists."""
    store, key = connect(location)
    while key:
        key, _, name = key.rpartition("/")
        level = obstore.list_with_delimiter(store, key)
        paths = [*level["common_prefixes"], *(meta["path"] for meta in level["objects"])]
        if paths:
            names = [path.rpartition("/")[2] for path in paths[:5000]]
            return "" if name in names else f"; {suggest(name, names)}"
    return ""
