"""Leader election on a Lease, so that one replica reconciles at a time.

The client library's election ends for good at the first connection error, and never hands a Lease back. Here a
leader that cannot renew merely pauses, so an API server outage costs no restart.
"""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from xgbjob_api.base import Document
from xgbjob_operator.kube.client import REQUEST_ERRORS, ApiError, KubeClient, path, path_of
from xgbjob_operator.resources.names import MANAGER

logger = logging.getLogger(__name__)

_RETRY_PERIOD_SECONDS = 2
# A leader stops well before a standby may start. Each times this on its own clock, so their clocks need not agree.
_RENEW_DEADLINE_SECONDS = 10
_LEASE_DURATION_SECONDS = 15
_API = "coordination.k8s.io/v1"


class LeaderElection:
    def __init__(self, kube: KubeClient, namespace: str, identity: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._identity = identity
        self._lease: Document | None = None
        self._unchanged_since = 0.0
        self._renew_deadline = 0.0
        self._renewed = asyncio.Event()

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._renew_deadline

    async def wait(self) -> None:
        while not self.is_leader:
            self._renewed.clear()
            await self._renewed.wait()

    async def campaign(self) -> None:
        while True:
            try:
                async with asyncio.timeout(_RENEW_DEADLINE_SECONDS / 2):
                    await self._acquire_or_renew()
            except REQUEST_ERRORS as error:
                logger.warning("The Lease could not be read or renewed: %r", error)
            await asyncio.sleep(_RETRY_PERIOD_SECONDS)

    async def resign(self) -> None:
        """Releases the Lease, so that a standby need not wait for it to expire."""
        if self.is_leader and self._lease:
            self._renew_deadline = 0
            fields = {"/metadata/resourceVersion": self._lease["metadata"]["resourceVersion"], "/spec": {}}
            with contextlib.suppress(*REQUEST_ERRORS):
                await asyncio.wait_for(self._kube.json_patch(path_of(self._lease), fields), _RETRY_PERIOD_SECONDS)

    async def _acquire_or_renew(self) -> None:
        began = time.monotonic()
        lease = await self._kube.get(path(_API, "Lease", self._namespace, MANAGER))
        if lease != self._lease:
            self._lease, self._unchanged_since = lease, time.monotonic()
        holder = lease.get("spec", {}).get("holderIdentity") if lease else None
        if holder and holder != self._identity and began - self._unchanged_since < _LEASE_DURATION_SECONDS:
            self._renew_deadline = 0
            return
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _LEASE_DURATION_SECONDS,
            "renewTime": datetime.now(UTC).isoformat(timespec="microseconds"),
        }
        if lease:
            fields = {"/metadata/resourceVersion": lease["metadata"]["resourceVersion"], "/spec": spec}
            self._lease = await self._kube.json_patch(path_of(lease), fields)
        else:
            self._lease = await self._create(spec)
        if not self.is_leader:
            logger.info("Became the leader as %s", self._identity)
        self._renew_deadline = began + _RENEW_DEADLINE_SECONDS
        self._renewed.set()

    async def _create(self, spec: Document) -> Document:
        metadata = {"namespace": self._namespace, "name": MANAGER}
        try:
            return await self._kube.create({"apiVersion": _API, "kind": "Lease", "metadata": metadata, "spec": spec})
        except ApiError as error:
            if error.status == 404:
                # Run from a terminal, against a cluster that has the CRD but not the chart.
                logger.info("There is no namespace %s, so the Lease goes in default", self._namespace)
                self._namespace = "default"
            raise
