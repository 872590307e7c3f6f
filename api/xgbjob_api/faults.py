"""Failures that have a known cause, and the words for them."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum


class Reason(StrEnum):
    """Why a run failed, as far as the job itself can tell."""

    INVALID_SPEC = "InvalidSpec"
    INVALID_DATA = "InvalidData"
    ACCESS_DENIED = "AccessDenied"
    STORAGE_ERROR = "StorageError"
    GPU_UNAVAILABLE = "GPUUnavailable"
    GPU_OUT_OF_MEMORY = "GPUOutOfMemory"
    DISK_FULL = "DiskFull"
    EXECUTOR_LOST = "ExecutorLost"
    ERROR = "Error"


class Fault(Exception):
    """A failure that is told to the user in a line or two, with no traceback."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    @property
    def exit_status(self) -> int:
        return 2 if self.reason in (Reason.INVALID_SPEC, Reason.INVALID_DATA) else 1


def invalid_spec(message: str) -> Fault:
    return Fault(Reason.INVALID_SPEC, message)


def invalid_data(message: str) -> Fault:
    return Fault(Reason.INVALID_DATA, message)


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the first few."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"did you mean {by_folded[nearest[0]]!r}?"
    return f"choose from {listing(by_folded.values())}" if by_folded else "there is none to choose from"


def listing(names: Iterable[object], most: int = 20) -> str:
    """Names or values for a message, bounded in number and length."""
    shown = [repr(str(name)[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
