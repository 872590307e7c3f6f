"""What the operator and a driver pod tell each other.

The operator hands over an Assignment in a file. The driver answers with its Progress in an annotation on its own pod,
and with a TerminationMessage when it ends. The operator trusts neither answer.
"""

import base64
import json
import zlib
from collections.abc import Iterator
from typing import Any, Self

from pydantic import model_validator

from xgbjob_api.base import Record
from xgbjob_api.faults import Reason
from xgbjob_api.result import Progress, Result, Summary
from xgbjob_api.runs import RunIdentity
from xgbjob_api.spec import GROUP

ASSIGNMENT_FILE = "/etc/xgbjob/assignment.json"
TERMINATION_MESSAGE_FILE = "/dev/termination-log"
PROGRESS_ANNOTATION = f"{GROUP}/progress"
POD_NAME_VARIABLE = "XGBJOB_POD_NAME"
POD_IP_VARIABLE = "XGBJOB_POD_IP"
SCRATCH_DIR_VARIABLE = "XGBJOB_SCRATCH_DIR"
"""The folder in which a worker may spill."""
SCRATCH_LIMIT_VARIABLE = "XGBJOB_SCRATCH_LIMIT"
"""How many bytes it may write there before its pod is evicted, as a whole number. Unset or 0: no limit is known."""
GPU_VENDOR = "nvidia.com"

# The kubelet keeps 4 KiB of a message, but 12 KiB of a whole pod's in equal shares. This leaves room for five sidecars.
TERMINATION_MESSAGE_BYTES = 2048
MESSAGE_CHARACTERS = 1000
_UNPACKED_BYTES = 32 * 1024
_LONG_PARAMETER = 40
_PACKED = "zlib:"
# How many warnings are told, and how many characters of each. The first that fits is taken.
_WARNING_LIMITS = ((8, 300), (4, 200), (2, 120), (0, 0))


class Assignment(Record):
    identity: RunIdentity
    attempt: int
    spec: dict[str, Any]
    """As the user wrote it."""
    executor_pod: dict[str, Any]
    """A whole pod, with the executor's container first. Spark takes it as its template."""


class Latest(Record):
    """The accepted model in latest.json."""

    result: Summary
    training_hash: str

    @classmethod
    def of(cls, result: Result | None) -> Self | None:
        if result is None or not result.accepted:
            return None
        return cls(result=result.summary(), training_hash=result.run.training_hash)


class TerminationMessage(Record):
    """How an attempt ended: with a result, or with a reason and a message."""

    result: Summary | None = None
    unchanged: bool = False
    refused: bool = False
    reason: Reason | None = None
    message: str = ""
    latest: Latest | None = None
    """What is served instead, if the attempt failed or its model was refused."""
    newer_sequence: int | None = None
    """That of a run which the output location ranks above this one, so that this one did nothing."""

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.result is None) == (self.reason is None):
            raise ValueError("a termination message holds either a result or a reason")
        return self

    def encode(self) -> str:
        """Plain JSON where that fits; else compressed, and with less of what result.json holds too if it must be."""
        for document in self._ever_shorter():
            data = json.dumps(document, separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode()
            if TERMINATION_MESSAGE_BYTES < len(data) <= _UNPACKED_BYTES:
                data = _PACKED.encode() + base64.b85encode(zlib.compress(data, 9))
            if len(data) <= TERMINATION_MESSAGE_BYTES:
                break
        return data.decode()

    def _ever_shorter(self) -> Iterator[dict[str, Any]]:
        document: dict[str, Any] = self.document() | {"message": self.message[:MESSAGE_CHARACTERS]}
        summaries = [holder["result"] for holder in (document, document.get("latest", {})) if "result" in holder]
        whole = [summary["warnings"] for summary in summaries]
        for limits in _WARNING_LIMITS:
            for summary, warnings in zip(summaries, whole, strict=True):
                summary["warnings"] = _shortened(warnings, *limits)
            yield document
        params = [(summary["params"], name) for summary in summaries for name in summary["params"]]
        for holder, name in sorted(params, key=lambda param: -len(str(param[0][param[1]]))):
            if len(str(holder[name])) > _LONG_PARAMETER:
                del holder[name]
                yield document
        document.pop("latest", None)
        for summary in summaries:
            del summary["warnings"]
        yield document
        while document["message"]:
            document["message"] = document["message"][: len(document["message"]) // 2]
            yield document

    @classmethod
    def decode(cls, text: str) -> Self | None:
        """None for anything that is not a termination message."""
        try:
            if text.startswith(_PACKED):
                packed = base64.b85decode(text.removeprefix(_PACKED))
                text = zlib.decompressobj().decompress(packed, _UNPACKED_BYTES).decode()
            document = json.loads(text, parse_int=_storable)
            # What the API server could not store must not get as far as the status.
            json.dumps(document, allow_nan=False, ensure_ascii=False).encode()
            decoded = cls.model_validate(document)
            decoded.document()
        except (ValueError, RecursionError, zlib.error):
            return None
        return decoded


def _shortened(warnings: list[str], most: int, characters: int) -> list[str]:
    told = [text if len(text) <= characters else f"{text[: characters - 1]}…" for text in warnings[:most]]
    untold = len(warnings) - len(told)
    return [*told, f"See result.json for {untold:,} more."] if untold else told


def _storable(digits: str) -> int:
    if abs(number := int(digits)) >= 2**53:
        raise ValueError("too large for the API server")
    return number


def decode_progress(text: str) -> Progress | None:
    try:
        progress = Progress.model_validate_json(text)
    except ValueError:
        return None
    return (
        progress
        if all(0 <= amount < 2**53 for amount in (progress.done, progress.total, progress.heartbeats or 0))
        else None
    )
