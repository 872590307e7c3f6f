"""Tells glibc's allocator when freed memory is needed again. With another C library, these do nothing."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_USUAL = {_M_TRIM_THRESHOLD: 2**26, _M_MMAP_MAX: 2**16}
_KEEPING = {_M_TRIM_THRESHOLD: 2**31 - 1, _M_MMAP_MAX: 0}


def release_freed() -> None:
    """Hands back to the system what is kept for later: tens of megabytes for each thread that has read Parquet."""
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def reusing_freed() -> Iterator[None]:
    """XGBoost allocates buffers as long as the rows in every round, and each page of a new mapping costs a fault."""
    _set(_KEEPING)
    try:
        yield
    finally:
        _set(_USUAL)


def _set(options: dict[int, int]) -> None:
    if _GLIBC:
        for option, value in options.items():
            _GLIBC.mallopt(option, value)
