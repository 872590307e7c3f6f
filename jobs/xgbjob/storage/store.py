"""A job's output location.

Nothing published is overwritten. Each attempt writes to a folder of its own, and the run's result.json is created
last and only if absent: that is the commit. latest.json alone is replaced, and only by compare-and-swap.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import obstore
from obstore.exceptions import AlreadyExistsError, PreconditionError
from pydantic import ValidationError

from xgbjob.storage.buckets import connect, local_path
from xgbjob.storage.errors import reaching
from xgbjob_api.base import explain
from xgbjob_api.faults import invalid_data, invalid_spec, listing
from xgbjob_api.locations import parts
from xgbjob_api.result import FORMAT_VERSION, Result
from xgbjob_api.runs import RunIdentity

if TYPE_CHECKING:
    from obstore import PutMode

LATEST = "latest.json"
RESULT = "result.json"


def encode(result: Result) -> bytes:
    return json.dumps(result.document(), indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def decode(data: bytes, where: str) -> Result:
    try:
        result = Result.model_validate_json(data)
    except ValidationError as error:
        raise invalid_data(f"{where} is not a result that this xgbjob can read: {explain(error, '')}") from None
    if result.format_version > FORMAT_VERSION:
        raise invalid_data(f"{where} was written by a newer xgbjob (format {result.format_version}); upgrade this one")
    return result


class RunStore:
    def __init__(self, uri: str) -> None:
        self._folder = local_path(uri)
        self.uri = uri.rstrip("/") if parts(uri)[0] else str(self._folder)
        with reaching(uri):
            self._store, self._prefix = connect(uri)

    def uri_of(self, path: str) -> str:
        return f"{self.uri}/{path}"

    def read(self, path: str) -> bytes | None:
        with reaching(self.uri_of(path)):
            return self._read(path)[0]

    def write(self, path: str, data: bytes) -> str:
        """Writes a file of an attempt, and gives its URI."""
        with reaching(self.uri_of(path)):
            obstore.put(self._store, self._key(path), data)
        return self.uri_of(path)

    def result_at(self, path: str) -> Result | None:
        data = self.read(path)
        return None if data is None else decode(data, self.uri_of(path))

    def committed(self, run_id: str) -> Result | None:
        return self.result_at(f"runs/{run_id}/{RESULT}")

    def model_of(self, result: Result) -> bytes:
        if model := self.read(model_path(result)):
            return model
        raise invalid_data(f"the model of the run {result.run_id} is no longer in {self.uri}")

    def pinned(self, run_id: str, by: RunIdentity) -> Result:
        """An earlier run's result, marked so that `promote` puts it before every run older than `by`."""
        if result := self.committed(run_id):
            self._check_owner(result, by)
            self.model_of(result)
            return result.model_copy(update={"pinned_by": by})
        with reaching(self.uri):
            folders = obstore.list_with_delimiter(self._store, self._key("runs"))["common_prefixes"]
        others = {folder.rpartition("/")[2] for folder in folders} - {run_id}
        # The ids of runs are all alike, so the nearest one could be any model at all.
        raise invalid_spec(
            f"output.pin: {self.uri} has no model of the run {run_id!r}; a run that ended as Unchanged, or failed,"
            f" stores none. Runs there: {listing(sorted(others)) or 'none'}"
        )

    def latest(self, run: RunIdentity) -> Result | None:
        """The newest accepted result, which must belong to the same job as `run`."""
        latest = self.result_at(LATEST)
        self._check_owner(latest, run)
        return latest

    def commit(self, result: Result) -> Result:
        """Makes `result` its run's result, unless another attempt came first, and gives the one that stands."""
        with reaching(self.uri):
            try:
                obstore.put(self._store, self._key(f"runs/{result.run_id}/{RESULT}"), encode(result), mode="create")
            except (AlreadyExistsError, PreconditionError):
                return self.committed(result.run_id) or result
        return result

    def promote(self, result: Result) -> None:
        """Copies `result` to latest.json, unless a newer run is there."""
        with reaching(self.uri), self._lock():
            while True:
                data, unchanged = self._read(LATEST)
                current = None if data is None else decode(data, self.uri_of(LATEST))
                self._check_owner(current, result.run)
                if current and not result.served_by.is_newer_than(current.served_by):
                    return
                with suppress(AlreadyExistsError, PreconditionError):
                    obstore.put(self._store, self._key(LATEST), encode(result), mode=unchanged)
                    return

    def record_failure(self, run: RunIdentity, attempt: int, text: str) -> str:
        return self.write(f"{attempt_folder(run, attempt)}/failure.log", text.encode(errors="replace"))

    def _key(self, path: str) -> str:
        return f"{self._prefix}/{path}".lstrip("/")

    def _read(self, path: str) -> tuple[bytes | None, "PutMode"]:
        """The content, and the mode of a write that succeeds only while the content stays so."""
        try:
            found = obstore.get(self._store, self._key(path))
        except FileNotFoundError:
            return None, "create"
        meta = found.meta
        version: Any = {name: value for name, value in meta.items() if name in ("e_tag", "version") and value}
        return bytes(found.bytes()), "overwrite" if self._folder else version

    @contextmanager
    def _lock(self) -> Iterator[None]:
        """A file system has no conditional write, so its writers take turns."""
        if not self._folder:
            yield
            return
        descriptor = os.open(self._folder / ".lock", os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _check_owner(self, latest: Result | None, run: RunIdentity) -> None:
        if latest and latest.run.owner != run.owner:
            raise invalid_spec(
                f"output.uri: {self.uri} holds the models of the job {latest.run.owner!r}; choose another location"
            )


def attempt_folder(run: RunIdentity, attempt: int) -> str:
    return f"runs/{run.id}/attempt-{attempt}"


def model_path(result: Result) -> str:
    """From the top of the output location, wherever that has been copied or moved to."""
    folder = f"runs/{result.run_id}/"
    return folder + result.model_uri.rpartition(folder)[2]
