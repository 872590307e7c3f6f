"""One input file, and its bytes as an ordinary seekable stream."""

import io
import os
import tempfile
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import obstore

from xgbjob.storage.buckets import connect, local_path
from xgbjob.storage.errors import changed_while_read, redact_url, storage_errors
from xgbjob.storage.local_status import LocalStatus
from xgbjob_api.locations import parts

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer
    from obstore import GetOptions, GetResult


def is_remote(location: str) -> bool:
    return parts(location)[0] not in ("", "pvc")


@dataclass(frozen=True, repr=False)
class InputFile:
    location: str
    size: int
    version: str
    """Changes when the content does, unless a local file's modification time is set back: see `LocalContents`."""
    etag: str | None = None
    """A bucket's tag. Reads ask for it, so that a file replaced in mid-run is never read as a mix of two."""
    has_ranges: bool = True
    same_as: str | None = None
    """Equal for the links to one local file."""
    partition: tuple[tuple[str, str | None], ...] = ()
    """Columns and values from the `name=value` folders above the file."""
    content: bytes | None = None
    """All of it, once it has been downloaded."""
    modified: datetime | None = None
    """When it was last written. None where a server does not say."""
    status: LocalStatus | None = None
    """For a local file, what `etag` is for an object."""

    def __repr__(self) -> str:
        return redact_url(self.location)

    @property
    def fingerprint(self) -> object:
        return redact_url(self.location), self.size, self.version

    @property
    def is_remote(self) -> bool:
        return is_remote(self.location)

    @property
    def is_shared_by_pods(self) -> bool:
        return self.location.startswith("pvc://") or "KUBERNETES_SERVICE_HOST" in os.environ

    @property
    def strict_version(self) -> str:
        """Also changes with a local file's ctime, except where any mount may move that."""
        return f"{self.version} {self.status.ctime_ns}" if self.status and not self.is_shared_by_pods else self.version

    def is_at(self, location: str) -> bool:
        """Whether `location` is this file, by any of its names."""
        own, other = local_path(self.location), local_path(location)
        if own and other:
            return other.exists() and own.samefile(other)
        return not (own or other) and connect(self.location) == connect(location)

    def downloaded(self) -> "InputFile":
        with self.open() as stream:
            return replace(self, content=stream.read(self.size))

    def open(self) -> BinaryIO:
        if self.content is not None:
            return io.BytesIO(self.content)
        return io.BufferedReader(_Ranges(self) if self.has_ranges else _Download(self), buffer_size=2**16)


class _Ranges(io.RawIOBase):
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._position = 0

    @cached_property
    def _path(self) -> str:
        return str(local_path(self._file.location))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        stop = min(self._position + len(view), self._file.size)
        if stop <= self._position:
            return 0
        wanted = view[: stop - self._position]
        with storage_errors(self._file.location):
            try:
                is_whole = self._fill(wanted, self._position)
            except FileNotFoundError:
                is_whole = False
        if not is_whole:
            raise changed_while_read(self._file.location)
        self._position = stop
        return len(wanted)

    def _fill(self, view: memoryview, start: int) -> bool:
        """False if the file is no longer the one that was listed."""
        if status := self._file.status:
            path = self._path
            with open(path, "rb") as stream:  # noqa: PTH123 (once for every read, and a Path takes longer to make)
                stream.seek(start)
                count = stream.readinto(view)
            # After the read, to cover a change during it.
            return count == len(view) and status.still_holds(path, is_shared_by_pods=self._file.is_shared_by_pods)
        if len(data := self._fetch(start, start + len(view))) != len(view):
            return False
        np.asarray(view)[:] = data  # NumPy lets other threads run while it copies.
        return True

    def _fetch(self, start: int, stop: int) -> memoryview:
        options: GetOptions = {"range": (start, stop)}
        if self._file.etag:
            options["if_match"] = self._file.etag
        return memoryview(self._get(options).bytes())

    def _get(self, options: "GetOptions") -> "GetResult":
        found = obstore.get(*connect(self._file.location), options=options)
        if found.meta["size"] != self._file.size:  # A web server's mirrors may each have a tag of their own.
            raise changed_while_read(self._file.location)
        return found


class _Download(_Ranges):
    """For a web server that ignores Range headers: downloads as far as has been asked for."""

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115 (closed with this stream)
        with storage_errors(file.location):
            self._chunks = self._get({}).stream(min_chunk_size=2**18)

    def _fetch(self, start: int, stop: int) -> memoryview:
        while self._copy.seek(0, io.SEEK_END) < stop and (chunk := next(self._chunks, None)) is not None:
            self._copy.write(chunk)
        self._copy.seek(start)
        return memoryview(self._copy.read(stop - start))

    def close(self) -> None:
        self._copy.close()
        super().close()
