"""Matches one file, folder or glob against a store's objects."""

import os
import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import PermissionDeniedError
from obstore.store import LocalStore, ObjectStore

from xgbjob import limits
from xgbjob.storage.side_files import Role, is_hidden, is_marker_folder, is_named_as_table, publisher_of, role_of
from xgbjob.storage.table_formats import TableGuard
from xgbjob_api.faults import invalid_data

if TYPE_CHECKING:
    from obstore import ObjectMeta

_WILDCARD = re.compile(r"[*?[]")
_STAGED = re.compile(r"[^#]*#\d+")


class Skipped(StrEnum):
    SIDE_FILE = "as side files, not data"
    HIDDEN = "as their names start with '.' or '_'"
    EMPTY = "as they are empty"
    STAGED = "as a name that ends in '#' and a number marks an unfinished write"


class Search:
    def __init__(self, store: ObjectStore, key: str, tables: TableGuard) -> None:
        self._store, self._key, self._tables = store, key, tables
        self.fixed = "/".join(takewhile(lambda segment: not _WILDCARD.search(segment), key.split("/")))
        """The part of the key before any wildcard."""
        self.skipped: dict[str, Skipped] = {}
        """What deserves a word, by its path. A folder's ends in a slash."""
        self._doubtful: list[ObjectMeta] = []
        self._outputs: set[str] = set()
        self._folder_exists = False

    def run(self) -> list["ObjectMeta"]:
        """It stops at one more than the limit."""
        found = list(islice(self._matches(), limits.FILES + 1))
        published = {f"{output}/latest.json".lstrip("/") for output in self._outputs}
        doubtful = [meta for meta in self._doubtful if meta["path"] not in published]
        if not found:
            return doubtful
        self.skipped |= {meta["path"]: Skipped.SIDE_FILE for meta in doubtful}
        # Some tools mark a folder in a bucket with an empty object of its name.
        for folder in {meta["path"].rpartition("/")[0] for meta in found}:
            self.skipped.pop(folder, None)
        return found

    def _matches(self) -> Iterator["ObjectMeta"]:
        """The name as it stands comes first, so that a file or folder may have brackets in its name."""
        denial = None
        try:
            if self._key:
                yield obstore.head(self._store, self._key)
                return
        except FileNotFoundError:
            pass
        except PermissionDeniedError as error:
            denial = error  # A policy that grants `folder/*` does not cover the key `folder`.
        yield from self._walk(self._key)
        if self._folder_exists:
            return
        if self.fixed != self._key:
            yield from self._glob("", self._key.split("/"))
        elif denial:
            raise denial

    def _walk(self, folder: str) -> Iterator["ObjectMeta"]:
        for batch in obstore.list(self._store, folder, chunk_size=1000):
            self._folder_exists = True
            for meta in batch:
                self._tables.saw(meta["path"])
                if self._takes(meta, folder):
                    yield meta
        self._tables.saw_all_below(folder)
        self._check_unlisted(folder, lambda path: not _hidden_part(path, folder) and role_of(path) is Role.DATA, None)

    def _glob(self, folder: str, segments: list[str]) -> Iterator["ObjectMeta"]:
        """Lists one level at a time, so that `*.csv` does not walk all that lies below."""
        while len(segments) > 1 and not _WILDCARD.search(segments[0]):
            folder, segments = f"{folder}/{segments[0]}".lstrip("/"), segments[1:]
        pattern, rest = segments[0], segments[1:]
        if pattern == "**" and not rest:
            yield from self._walk(folder)
            return
        if pattern == "**":
            yield from self._glob(folder, rest)
            pattern, rest = "*", segments

        def matches(path: str) -> bool:
            name = path.rpartition("/")[2]
            return name == pattern or fnmatchcase(name, pattern)

        def chosen(path: str) -> bool:
            return matches(path) and not _hidden_part(path, folder, pattern)

        level = obstore.list_with_delimiter(self._store, folder)
        self._tables.saw_level(folder, level["common_prefixes"])
        # Where the pattern wants a folder, a link that is named like a file is taken for one.
        self._check_unlisted(folder, lambda path: chosen(path) and not (rest and re.search(r"\.[a-z]+$", path)), 1)
        for meta in level["objects"]:
            self._tables.saw(meta["path"])
            if not rest and matches(meta["path"]) and self._takes(meta, folder, pattern):
                yield meta
        for child in filter(matches, level["common_prefixes"]):
            if chosen(child):
                yield from self._glob(child, rest) if rest else self._walk(child)
            else:
                self._skip_hidden(f"{child}/")

    def _takes(self, meta: "ObjectMeta", folder: str, pattern: str = "*") -> bool:
        path = meta["path"]
        if (output := publisher_of(path)) is not None:
            self._outputs.add(output)
            return False
        role = role_of(path)
        if role is not Role.DATA and role is role_of(pattern):  # As `*.json` does, the pattern asks for these.
            role = Role.DATA
        if role is Role.MARKER or not (meta["size"] or is_named_as_table(path)):
            return False
        if hidden := _hidden_part(path, folder, pattern):
            self._skip_hidden(hidden)
        elif not meta["size"]:
            self.skipped[path] = Skipped.EMPTY
        elif role is Role.SIDE_FILE:
            self.skipped[path] = Skipped.SIDE_FILE
        elif role is Role.SIDE_FILE_OR_DATA:
            self._doubtful.append(meta)
        else:
            return True
        return False

    def _skip_hidden(self, path: str) -> None:
        if not is_marker_folder(path.rstrip("/").rpartition("/")[2]):
            self.skipped[path] = Skipped.HIDDEN

    def _check_unlisted(self, folder: str, chosen: Callable[[str], bool], depth: int | None) -> None:
        """obstore passes over a link that leads nowhere, as to a volume that is not mounted, and over `name#1`."""
        if not isinstance(self._store, LocalStore):
            return
        for parent, _, names in islice(os.walk(f"/{folder}", followlinks=True), depth):
            for name in names:
                path = f"{parent}/{name}".lstrip("/")
                if _STAGED.fullmatch(name) and chosen(path) and publisher_of(path) is None:
                    self.skipped[path] = Skipped.STAGED
                elif not os.access(f"/{path}", os.F_OK) and (link := Path("/", path)).is_symlink() and chosen(path):
                    raise invalid_data(f"{link} is a link to {link.readlink()}, which does not exist")


def _hidden_part(path: str, folder: str, pattern: str = "*") -> str | None:
    """The path as far as its first hidden name below `folder`. A pattern that starts as the name does asks for it."""
    *parents, name = path.removeprefix(folder).strip("/").split("/")
    for depth, parent in enumerate(parents, start=1):
        if is_hidden(parent):
            return "/".join([folder, *parents[:depth], ""]).lstrip("/")
    return path if is_hidden(name) and name[0] != pattern[0] else None
