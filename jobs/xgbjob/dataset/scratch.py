"""A worker's folder on a local disk, and how much of it is left."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from xgbjob_api.faults import Fault, Reason


@dataclass(frozen=True)
class Scratch:
    folder: Path
    capacity: int

    def new_path(self, kind: str) -> Path:
        return self.folder / f"{kind}-{uuid4().hex}"

    def used(self, kind: str = "") -> int:
        return sum(path.stat().st_size for path in self.folder.glob(f"{kind}*"))

    @property
    def free(self) -> int:
        """Other programs may have filled the disk since the capacity was measured."""
        return min(self.capacity - self.used(), shutil.disk_usage(self.folder).free)

    def require(self, size: float) -> None:
        if size > self.free:
            raise self._full()

    @contextmanager
    def writing(self, size: int) -> Iterator[None]:
        """Fails as DiskFull: at once if `size` more bytes will not fit, or when the disk fills meanwhile."""
        self.require(size)
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise self._full() from None
            raise

    def _full(self) -> Fault:
        return Fault(
            Reason.DISK_FULL,
            f"a worker's data does not fit in its memory, and its scratch disk is full after {self.used() >> 20:,} MiB"
            f" in {self.folder.parent}; raise executors.memory or executors.instances, or give it a larger disk:"
            " a volume at /scratch in executors.podTemplate, or TMPDIR for `xgbjob run`",
        )
