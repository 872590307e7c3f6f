"""A job's output location.

Nothing published is overwritten. Each attempt writes to a folder of its own, and the run's result.json is created
last and only if absent: that is the commit. latest.json alone is replaced, and only by compare-and-swap.
"""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import obstore
from obstore.exceptions import AlreadyExistsError, PreconditionError

from xgbjob.model.output_folder import LATEST, RESULT, OutputFolder, decode
from xgbjob.storage.errors import storage_errors
from xgbjob_api.faults import invalid_spec, listing
from xgbjob_api.result import Result
from xgbjob_api.runs import RunIdentity

if TYPE_CHECKING:
    pass


def encode(result: Result) -> bytes:
    return json.dumps(result.document(), indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


class RunStore(OutputFolder):
    def write(self, path: str, data: bytes) -> str:
        """Writes a file of an attempt, and gives its URI."""
        with storage_errors(self.uri_of(path)):
            obstore.put(self._store, self._key(path), data)
        return self.uri_of(path)

    def committed(self, run_id: str) -> Result | None:
        return self.result_at(f"runs/{run_id}/{RESULT}")

    def pinned(self, run_id: str, by: RunIdentity) -> Result:
        """An earlier run's result, marked so that `promote` puts it before every run older than `by`."""
        if result := self.committed(run_id):
            self._check_owner(result, by)
            self.model_of(result)
            return result.model_copy(update={"pinned_by": by})
        with storage_errors(self.uri):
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
        with storage_errors(self.uri):
            try:
                obstore.put(self._store, self._key(f"runs/{result.run_id}/{RESULT}"), encode(result), mode="create")
            except (AlreadyExistsError, PreconditionError):
                return self.committed(result.run_id) or result
        return result

    def promote(self, result: Result) -> None:
        """Copies `result` to latest.json, unless a newer run is there."""
        with storage_errors(self.uri), self._lock():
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
