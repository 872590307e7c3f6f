"""Tells of each change in a job's standing, as a Kubernetes Event and a log line."""

import asyncio
import contextlib
import logging
from datetime import datetime

from xgbjob_api.base import Document
from xgbjob_api.spec import API_VERSION, KIND
from xgbjob_api.status import JobStatus
from xgbjob_operator.cluster import CALL_ERRORS, Cluster
from xgbjob_operator.diagnosis import Why
from xgbjob_operator.facts import Job
from xgbjob_operator.names import MANAGER, shortened

logger = logging.getLogger(__name__)

_NORMAL = (Why.STARTING, Why.TRAINING, Why.TRAINED, Why.UNCHANGED, Why.PINNED, Why.SUSPENDED, Why.YIELDED)
_MAX_WAITING = 10_000


def _standing(status: JobStatus) -> tuple[object, ...]:
    return status.phase, status.reason, status.run and (status.run.id, status.run.attempt)


class Events:
    """Events wait in line, so that they never hold up a launch. They are not retried: the status is the record."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._waiting: asyncio.Queue[Document] = asyncio.Queue(_MAX_WAITING)

    def tell(self, job: Job, status: JobStatus, now: datetime) -> None:
        if _standing(job.status) == _standing(status):
            return
        logger.info("%s/%s is %s (%s): %s", job.namespace, job.name, status.phase, status.reason, status.message)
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
            "metadata": {"namespace": job.namespace, "generateName": f"{shortened(job.name)}-"},
            "involvedObject": subject,
            "type": "Normal" if status.reason in _NORMAL else "Warning",
            "reason": status.reason,
            "message": status.message,
            "source": {"component": MANAGER},
            "firstTimestamp": now.isoformat(),
            "lastTimestamp": now.isoformat(),
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._waiting.put_nowait(event)

    async def post(self) -> None:
        while True:
            event = await self._waiting.get()
            try:
                await self._cluster.create(event)
            except CALL_ERRORS as error:
                logger.warning("An Event was not posted: %r", error)
