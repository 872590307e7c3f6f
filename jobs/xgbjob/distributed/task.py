"""A barrier stage, seen from one worker."""

import errno
import os
import shutil
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from xgbjob.distributed import channel, collective, resources
from xgbjob.distributed.budget import Budget
from xgbjob.distributed.worker_context import WorkerContext
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.protocol import SCRATCH_DIR_VARIABLE


@dataclass(frozen=True)
class Finished:
    """A worker's last message, unless that is a Fault."""

    rank: int
    value: Any


def _make_scratch(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700)
    except OSError as error:
        reason = Reason.DISK_FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else Reason.ERROR
        advice = f"set {SCRATCH_DIR_VARIABLE} to a writable folder with room"
        raise Fault(reason, f"a worker cannot write in {folder.parent} ({error.strerror}); {advice}") from None


@dataclass(frozen=True)
class Task:
    function: Callable[[WorkerContext], object]
    tracker: dict[str, Any]
    driver: channel.Address
    scratch_parent: Path | None
    """None in a pod, whose environment names it."""
    budget: Budget | Callable[[Path], Budget]
    """Or the way to measure it, given the scratch folder."""

    def __call__(self, rank: int, gpu: int) -> None:
        parent = self.scratch_parent or os.environ.get(SCRATCH_DIR_VARIABLE) or tempfile.gettempdir()
        scratch = Path(parent, f"xgbjob-worker-{rank}-{self.driver.port}-{os.getpid()}")

        def abort() -> NoReturn:
            """So that no worker is ever left waiting for its peers."""
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(1)

        driver = channel.Client(self.driver, on_disconnect=abort)
        try:
            try:
                _make_scratch(scratch)
                value = self._run(rank, gpu, scratch, driver)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
            driver.send(Finished(rank, value if rank == 0 else None), last=True)
        except Fault as fault:
            driver.send(fault, last=True)
        except Exception as error:
            unexpected = Fault(Reason.ERROR, f"worker {rank} failed: {type(error).__name__}: {str(error)[:500]}")
            unexpected.add_note(traceback.format_exc())
            driver.send(unexpected, last=True)

    def _run(self, rank: int, gpu: int, scratch: Path, driver: channel.Client) -> object:
        budget = self.budget if isinstance(self.budget, Budget) else self.budget(scratch)
        context = WorkerContext(
            threads=budget.threads,
            gpu=gpu,
            memory_bytes=budget.memory_bytes,
            scratch=scratch,
            scratch_bytes=budget.scratch_bytes,
            scratch_is_memory=resources.is_in_memory(scratch),
            on_progress=driver.send if rank == 0 else lambda _: None,
        )
        leave = collective.join(self.tracker, rank)
        value = self.function(context)
        leave()  # Only on success: leaving waits for peers, and would hide an error behind theirs.
        return value
