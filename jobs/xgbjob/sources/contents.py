"""Notices a local file that was rewritten with its size and modification time kept, as by `cp -p` or an archive.

A digest of the bytes is the test, as it outlasts a new mount, a chown and a restore from backup. It is taken while the
workers train. Files too large to be read in that time are judged by their ctimes, which err towards training again.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from xxhash import xxh3_128

from xgbjob.sources.inputs import Inputs
from xgbjob.storage.files import InputFile
from xgbjob_api.faults import Fault
from xgbjob_api.result import InputContents
from xgbjob_api.runs import digest

_ALWAYS_READ_BYTES = 2**30
_CHUNK_BYTES = 2**20


class LocalContents:
    def __init__(self, inputs: Inputs) -> None:
        files = [each for each in (*inputs.train, *inputs.evaluation) if isinstance(each, InputFile)]
        self._files = [file for file in files if file.status]
        self._ctimes = digest([file.status.ctime_ns for file in files if file.status])
        self._is_large = sum(file.size for file in self._files) > _ALWAYS_READ_BYTES
        self._stop = threading.Event()

    def are_as(self, stored: InputContents | None) -> bool:
        """For files that have the fingerprint of the result that `stored` is from."""
        if stored is None:
            return True
        # Some file systems keep no ctime of their own, so it is trusted only where reading would take long.
        if stored.ctimes == self._ctimes and (self._is_large or not stored.digest):
            return True
        return stored.digest is not None and stored.digest == self._digest()

    @contextmanager
    def recording(self) -> Iterator[Callable[[], InputContents | None]]:
        """Reads the files in the background. Gives the function that ends this, with what to store."""

        def finish() -> InputContents | None:
            if self._is_large:
                self._stop.set()
            try:
                found = reading.result()
            except Fault:
                found = None  # A file changed after the workers had read it. Its ctime tells the next run so.
            return InputContents(ctimes=self._ctimes, digest=found) if self._files else None

        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._digest)
            try:
                yield finish
            finally:
                self._stop.set()

    def _digest(self) -> str | None:
        """None if it was stopped."""
        hashed = xxh3_128()
        for file in self._files:
            with file.open() as stream:
                while chunk := stream.read(_CHUNK_BYTES):
                    if self._stop.is_set():
                        return None
                    hashed.update(chunk)
        return hashed.hexdigest()
