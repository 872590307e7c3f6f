"""Runs a function on all workers at once, as one barrier stage."""

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from queue import Empty
from typing import Any, TypeVar

from xgbjob.distributed import channel, collective
from xgbjob.distributed.budget import rest_of_container, share_of_machine
from xgbjob.distributed.session import Session
from xgbjob.distributed.task import Finished, Task
from xgbjob.distributed.worker_context import WorkerContext
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.result import Progress

T = TypeVar("T")

_ROOT_CAUSE_TIMEOUT_SECONDS = 2


def run_stage(
    session: Session, function: Callable[[WorkerContext], T | None], on_progress: Callable[[Progress], None]
) -> T:
    """What `function` gives on the first worker, once all have returned. Raises a Fault if any of them fails.

    Each calls it in a fresh process, inside XGBoost's collective. The function and its value must be picklable.
    """
    session.wait_until_ready()
    cluster = session.cluster
    with ExitStack() as cleanup:
        scratch = None
        if cluster.is_embedded:  # A killed worker cannot delete its own folder. In a pod, that goes with the volume.
            folder = tempfile.TemporaryDirectory(prefix="stage-", dir=session.scratch, ignore_cleanup_errors=True)
            scratch = Path(cleanup.enter_context(folder))
        tracker = cleanup.enter_context(closing(collective.Tracker(cluster.workers, cluster.driver_host)))
        server = cleanup.enter_context(closing(channel.Server(cluster.driver_host, cluster.workers)))
        in_pod = partial(rest_of_container, cluster.cores, cluster.memory_bytes)
        budget = share_of_machine(cluster, scratch) if scratch else in_pod

        def report_failure(stage: Future[None]) -> None:
            if not stage.cancelled() and (error := stage.exception()):
                server.post(error)

        task = Task(function, tracker.address, server.address, scratch, budget)
        session.submit(task).add_done_callback(report_failure)
        value: T = _await_workers(server, cluster.workers, on_progress)
        return value


def _await_workers(server: channel.Server, workers: int, on_progress: Callable[[Progress], None]) -> Any:
    """When one worker fails, the others lose it. Its own error is the one to tell."""
    values: dict[int, object] = {}
    secondary: Fault | None = None
    while len(values) < workers:
        try:
            message = server.receive(_ROOT_CAUSE_TIMEOUT_SECONDS if secondary else None)
        except Empty:
            assert secondary
            raise secondary from None
        match message:
            case Progress():
                on_progress(message)
            case Finished():
                values[message.rank] = message.value
            case Fault(reason=Reason.EXECUTOR_LOST):
                secondary = message
            case BaseException():
                raise message
    return values[0]
