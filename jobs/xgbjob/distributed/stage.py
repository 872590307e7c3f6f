"""The one barrier stage of a run, seen from the driver and from a task."""

import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty
from typing import Any

from pyspark import BarrierTaskContext

from xgbjob.distributed import collective
from xgbjob.distributed.channel import Address, Inbox
from xgbjob.distributed.session import Session
from xgbjob.plan import Plan
from xgbjob.training.devices import open_device
from xgbjob.training.errors import as_fault
from xgbjob.worker import Trained, work
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.result import Progress

_SECONDS_TO_HEAR_THE_CAUSE = 2


@dataclass(frozen=True)
class _Task:
    plan: Plan
    threads: int
    tracker: dict[str, Any]
    driver: Address

    def __call__(self, _: Iterable[int]) -> list[None]:
        context = BarrierTaskContext.get()
        rank, driver = context.partitionId(), self.driver.connect()
        # An embedded Spark assigns no GPUs, so there the workers take them in turn.
        gpus = context.resources().get("gpu")
        try:
            device = open_device(self.plan.spec.training_device, int(gpus.addresses[0]) if gpus else rank)
            leave = collective.join(self.tracker, rank)
            trained = work(self.plan, device, self.threads, driver.send if rank == 0 else lambda _: None)
            leave()  # Only on success: leaving waits for peers, and would hide an error behind theirs.
            if trained:
                driver.send(trained)
        except Exception as error:
            fault = as_fault(error)
            if not fault:
                fault = Fault(Reason.ERROR, f"worker {rank} failed: {type(error).__name__}: {str(error)[:500]}")
                fault.add_note(traceback.format_exc())
            driver.send(fault)
        return []


def train_on_spark(session: Session, plan: Plan, on_progress: Callable[[Progress], None]) -> Trained:
    platform, context = session.platform, session.context()
    inbox = Inbox(platform.driver_host, platform.workers)
    tracker = collective.Tracker(platform.workers, platform.driver_host)
    task = _Task(plan, platform.cores, tracker.address, inbox.address)

    def run_stage() -> None:
        try:
            context.parallelize(range(platform.workers), platform.workers).barrier().mapPartitions(task).collect()
        except Exception as error:
            with suppress(OSError):
                inbox.messages.put(session.failure(Reason.EXECUTOR_LOST, "a worker died", error))

    threading.Thread(target=run_stage, daemon=True).start()
    try:
        return _await_outcome(inbox, on_progress)
    except BaseException:
        inbox.dismiss_workers()
        raise
    finally:
        inbox.close()
        session.release()


def _await_outcome(inbox: Inbox, on_progress: Callable[[Progress], None]) -> Trained:
    """When one worker fails, the others lose it. Its own error is the one to tell."""
    symptom: Fault | None = None
    while True:
        try:
            message = inbox.messages.get(timeout=_SECONDS_TO_HEAR_THE_CAUSE if symptom else None)
        except Empty:
            assert symptom
            raise symptom from None
        match message:
            case Progress():
                on_progress(message)
            case Trained():
                return message
            case Fault(reason=Reason.EXECUTOR_LOST):
                symptom = message
            case Fault():
                raise message
