"""Compressed files, known by their first bytes and unpacked as they are read."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any, Literal

import pyarrow as pa

from xgbjob.sources.other_formats import check_name, check_zip_members
from xgbjob.storage.files import InputFile
from xgbjob.storage.side_files import Role, is_hidden, role_of
from xgbjob_api.faults import invalid_data, listing

Compression = Literal["gzip", "bzip2", "xz", "zstd", "lz4", "zip"]

_MAGIC: dict[Compression, bytes] = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a frame to be skipped.
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
_DEFLATE_RATIO = 1032
"""The most that deflate can expand."""


def compression_of(head: bytes) -> Compression | None:
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head)), None)


@contextmanager
def unpacked(file: InputFile, compression: Compression | None) -> Iterator[IO[bytes]]:
    """Streams that were joined end to end read as one."""
    with file.open() as stream:
        if not compression:
            yield stream
            return
        openers: dict[Compression, Callable[[], Any]] = {
            "gzip": lambda: gzip.open(stream),  # noqa: SIM115
            "bzip2": lambda: bz2.open(stream),  # noqa: SIM115
            "xz": lambda: lzma.open(stream),  # noqa: SIM115
            "zstd": lambda: pa.CompressedInputStream(stream, "zstd"),
            "lz4": lambda: pa.CompressedInputStream(stream, "lz4"),
            "zip": lambda: _only_table(file, zipfile.ZipFile(stream)),
        }
        try:
            with openers[compression]() as content:
                yield content
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
            raise invalid_data(f"{file} is not a whole {compression} file: {error}") from None


def _only_table(file: InputFile, archive: zipfile.ZipFile) -> IO[bytes]:
    """Several are refused, not joined: they are as often a training set and a test set as parts of one table."""
    check_zip_members(file, archive.namelist())
    roles = {member: _role(member) for member in archive.infolist()}
    data, doubtful = ([each for each in roles if roles[each] == role] for role in (Role.DATA, Role.SIDE_FILE_OR_DATA))
    members = data or doubtful
    if not members:
        raise invalid_data(f"{file} is a zip file with no table in it")
    if len(members) > 1:
        raise invalid_data(
            f"{file} is a zip file of {len(members):,} files, {listing((each.filename for each in members), 5)};"
            " unpack it, and name those to read"
        )
    (member,) = members
    check_name(file, member.filename)
    if member.flag_bits & 1:
        raise invalid_data(f"{file} is a zip file with a password; unpack it")
    # zipfile unpacks its other methods with no bound on memory.
    if member.compress_type != zipfile.ZIP_DEFLATED and member.file_size > _DEFLATE_RATIO * member.compress_size:
        raise invalid_data(f"{file} expands over {_DEFLATE_RATIO:,} times, which is the limit for zip; unpack it")
    try:
        return archive.open(member)
    except NotImplementedError:
        raise invalid_data(f"{file} is zipped by a method that is not read, such as Deflate64; unpack it") from None


def _role(member: zipfile.ZipInfo) -> Role:
    """As if it were in a folder."""
    is_litter = any(is_hidden(name) for name in PurePosixPath(member.filename).parts)
    return Role.MARKER if is_litter or not member.file_size else role_of(member.filename)
