"""A job's output location.

Nothing published is overwritten. Each attempt writes to a folder of its own, and the run's result.json is created
last and only if absent: that is the commit. latest.json and the note of the newest run are replaced, and only by
compare-and-swap.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import obstore
from obstore.exceptions import AlreadyExistsError, PreconditionError
from pydantic import ValidationError

from xgbjob.model.output_folder import LATEST, RESULT, OutputFolder, decode, model_path
from xgbjob.storage.errors import storage_errors
from xgbjob_api.faults import Fault, Reason, invalid_data, invalid_spec, listing
from xgbjob_api.result import Result
from xgbjob_api.runs import RunIdentity

NEWEST_RUN = ".newest-run.json"
_LOCKS = {LATEST: ".lock", NEWEST_RUN: ".newest-run.lock"}


class Outranked(Fault):
    """A run cannot tell if it is stale, or only looks so. The operator can: it listens to no stale driver."""

    def __init__(self, by: RunIdentity) -> None:
        super().__init__(Reason.ERROR, f"output.uri: the run {by.id} is newer than this one; start another")
        self.sequence = by.order[0]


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
            latest = self.latest(by)
            over = latest and (latest.pinned_over if latest.pinned_by else latest.run_id)
            return result.model_copy(update={"pinned_by": by, "pinned_over": over})
        others = self._run_ids() - {run_id}
        # The ids of runs are all alike, so the nearest one could be any model at all.
        raise invalid_spec(
            f"output.pin: {self.uri} has no model of the run {run_id!r}; a run that ended as Unchanged, or failed,"
            f" stores none. Runs there: {listing(sorted(others)) or 'none'}"
        )

    def latest(self, run: RunIdentity) -> Result | None:
        """The newest accepted result, or the pinned one, which must belong to the same job as `run`."""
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
        run = result.served_by

        def is_outdated(data: bytes | None) -> bool:
            current = None if data is None else decode(data, self.uri_of(LATEST))
            self._check_owner(current, result.run)
            # Taking a pin off leaves no mark in latest.json, so a pin yields to any run that has begun since.
            rivals = [current.served_by if current else None, self._announced() if result.pinned_by else None]
            return all(rival is None or rival.id == run.id or run.is_newer_than(rival) for rival in rivals)

        self._replace(LATEST, encode(result), is_outdated)

    def unpin(self, pinned: Result, by: RunIdentity) -> Result | None:
        """Takes the pin off latest.json in one step, and gives the accepted result that is then there, if any is.

        An accepted model stays, since whoever rolled back to it did not want the newer one.
        """
        accepted = self.committed(pinned.run_id) if pinned.accepted else None
        accepted = accepted or self._last_accepted(pinned)

        def is_outdated(data: bytes | None) -> bool:
            pin = None if data is None else decode(data, self.uri_of(LATEST)).pinned_by
            return pin is not None and by.is_newer_than(pin)

        self.announce(by)
        self._replace(LATEST, encode(accepted) if accepted else None, is_outdated)
        return self.latest(by)

    def _last_accepted(self, pinned: Result) -> Result | None:
        """Of the runs whose models are still there. Release 3088874 did not note which one a pin replaced."""
        for run_ids in ([pinned.pinned_over] if pinned.pinned_over else [], self._run_ids()):
            results = filter(None, map(self.committed, run_ids))
            accepted = [result for result in results if result.accepted and result.run.owner == pinned.run.owner]
            for result in sorted(accepted, key=lambda result: result.run.order, reverse=True):
                if self.read(model_path(result)):
                    return result
        return None

    def newest_run(self, latest: Result | None) -> RunIdentity | None:
        """Of all that have set out to change this location, whether or not they have finished."""
        runs = filter(None, [self._announced(), latest.served_by if latest else None])
        return max(runs, key=lambda run: run.order, default=None)

    def check_is_newest(self, run: RunIdentity, latest: Result | None) -> None:
        if (newest := self.newest_run(latest)) and newest.id != run.id and not run.is_newer_than(newest):
            raise Outranked(newest)

    def announce(self, run: RunIdentity) -> None:
        """Makes every run that starts from now on rank above `run`, even if it ends later and clocks disagree."""
        self._replace(
            NEWEST_RUN,
            json.dumps(run.document()).encode(),
            lambda data: data is None or run.is_newer_than(self._decode_run(data)),
        )

    def _announced(self) -> RunIdentity | None:
        data = self.read(NEWEST_RUN)
        return None if data is None else self._decode_run(data)

    def _decode_run(self, data: bytes) -> RunIdentity:
        try:
            return RunIdentity.model_validate_json(data)
        except ValidationError:
            raise invalid_data(f"{self.uri_of(NEWEST_RUN)} does not name a run; delete it") from None

    def _run_ids(self) -> set[str]:
        with storage_errors(self.uri):
            folders = obstore.list_with_delimiter(self._store, self._key("runs"))["common_prefixes"]
        return {folder.rpartition("/")[2] for folder in folders}

    def _replace(self, path: str, data: bytes | None, is_outdated: Callable[[bytes | None], bool]) -> None:
        """Compare-and-swap. With no `data` it deletes, for which a bucket takes no condition."""
        with storage_errors(self.uri), self._lock(_LOCKS[path]):
            while True:
                current, unchanged = self._read(path)
                if not is_outdated(current):
                    return
                with suppress(AlreadyExistsError, PreconditionError):
                    if data is None:
                        obstore.delete(self._store, self._key(path))
                    else:
                        obstore.put(self._store, self._key(path), data, mode=unchanged)
                    return

    def record_failure(self, run: RunIdentity, attempt: int, text: str) -> str:
        return self.write(f"{attempt_folder(run, attempt)}/failure.log", text.encode(errors="replace"))

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        """A file system has no conditional write, so its writers take turns."""
        if not self._folder:
            yield
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self._folder / name, os.O_CREAT | os.O_RDWR, 0o666)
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
