"""Records each change of a job's phase, reason or attempt, and a run's warnings, as an Event and a log line."""

import asyncio
import contextlib
import logging
from datetime import datetime

from xgbjob_api.base import Document
from xgbjob_api.result import Summary
from xgbjob_api.spec import API_VERSION, KIND
from xgbjob_api.status import JobStatus
from xgbjob_operator.kube.client import REQUEST_ERRORS, KubeClient
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.lifecycle.reasons import OperatorReason
from xgbjob_operator.resources.names import MANAGER, truncated

logger = logging.getLogger(__name__)

_NORMAL = (
    OperatorReason.STARTING,
    OperatorReason.TRAINING,
    OperatorReason.TRAINED,
    OperatorReason.UNCHANGED,
    OperatorReason.PINNED,
    OperatorReason.SUSPENDED,
    OperatorReason.YIELDED,
)
_MAX_QUEUED = 10_000


def _event_key(status: JobStatus) -> tuple[object, ...]:
    return status.phase, status.reason, status.run and (status.run.id, status.run.attempt)


class EventRecorder:
    """Events are queued, so that they never hold up a launch. They are not retried: the status is the record."""

    def __init__(self, kube: KubeClient) -> None:
        self._kube = kube
        self._queue: asyncio.Queue[Document] = asyncio.Queue(_MAX_QUEUED)

    def record(self, job: Job, status: JobStatus, now: datetime) -> None:
        if _event_key(job.status) == _event_key(status):
            return
        logger.info("%s/%s is %s (%s): %s", job.namespace, job.name, status.phase, status.reason, status.message)
        self._enqueue(job, status.reason, status.message, now)

    def record_warnings(self, job: Job, trained: Summary, now: datetime) -> None:
        if trained.warnings:
            logger.info("%s/%s has warnings: %r", job.namespace, job.name, trained.warnings)
            message = "\n".join([f"Run {trained.run_id}:", *trained.warnings])
            self._enqueue(job, OperatorReason.TRAINING_WARNINGS.value, message, now)

    def _enqueue(self, job: Job, reason: str | None, message: str | None, now: datetime) -> None:
        subject = {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "namespace": job.namespace,
            "name": job.name,
            "uid": job.uid,
        }
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": job.namespace, "generateName": f"{truncated(job.name)}-"},
            "involvedObject": subject,
            "type": "Normal" if reason in _NORMAL else "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": MANAGER},
            "firstTimestamp": now.isoformat(),
            "lastTimestamp": now.isoformat(),
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._queue.put_nowait(event)

    async def post(self) -> None:
        while True:
            event = await self._queue.get()
            try:
                await self._kube.create(event)
            except REQUEST_ERRORS as error:
                logger.warning("An Event was not posted: %r", error)
