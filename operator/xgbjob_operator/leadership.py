"""Lets one replica act at a time, by a Lease.

The client library's election ends for good at the first connection error, and never hands a Lease back. Here a
leader that cannot renew merely pauses, so an API server outage costs no restart.
"""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from xgbjob_api.base import Document
from xgbjob_operator.cluster import CALL_ERRORS, ApiError, Cluster, path, path_of
from xgbjob_operator.names import MANAGER

logger = logging.getLogger(__name__)

_RENEW_SECONDS = 2
# A leader stops well before a standby may start. Each times this on its own clock, so their clocks need not agree.
_TRUSTED_SECONDS = 10
_LEASE_SECONDS = 15
_API = "coordination.k8s.io/v1"


class Leadership:
    def __init__(self, cluster: Cluster, namespace: str, identity: str) -> None:
        self._cluster = cluster
        self._namespace = namespace
        self._identity = identity
        self._lease: Document | None = None
        self._unchanged_since = 0.0
        self._trusted_until = 0.0
        self._renewed = asyncio.Event()

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._trusted_until

    async def wait(self) -> None:
        while not self.leading:
            self._renewed.clear()
            await self._renewed.wait()

    async def campaign(self) -> None:
        while True:
            try:
                async with asyncio.timeout(_TRUSTED_SECONDS / 2):
                    await self._claim()
            except CALL_ERRORS as error:
                logger.warning("The Lease could not be read or renewed: %r", error)
            await asyncio.sleep(_RENEW_SECONDS)

    async def resign(self) -> None:
        """Spares the standby its wait."""
        if self.leading and self._lease:
            self._trusted_until = 0
            fields = {"/metadata/resourceVersion": self._lease["metadata"]["resourceVersion"], "/spec": {}}
            with contextlib.suppress(*CALL_ERRORS):
                await asyncio.wait_for(self._cluster.set_fields(path_of(self._lease), fields), _RENEW_SECONDS)

    async def _claim(self) -> None:
        began = time.monotonic()
        lease = await self._cluster.get(path(_API, "Lease", self._namespace, MANAGER))
        if lease != self._lease:
            self._lease, self._unchanged_since = lease, time.monotonic()
        holder = lease.get("spec", {}).get("holderIdentity") if lease else None
        if holder and holder != self._identity and began - self._unchanged_since < _LEASE_SECONDS:
            self._trusted_until = 0
            return
        spec = {
            "holderIdentity": self._identity,
            "leaseDurationSeconds": _LEASE_SECONDS,
            "renewTime": datetime.now(UTC).isoformat(timespec="microseconds"),
        }
        if lease:
            fields = {"/metadata/resourceVersion": lease["metadata"]["resourceVersion"], "/spec": spec}
            self._lease = await self._cluster.set_fields(path_of(lease), fields)
        else:
            self._lease = await self._create(spec)
        if not self.leading:
            logger.info("Leading as %s", self._identity)
        self._trusted_until = began + _TRUSTED_SECONDS
        self._renewed.set()

    async def _create(self, spec: Document) -> Document:
        metadata = {"namespace": self._namespace, "name": MANAGER}
        try:
            return await self._cluster.create({"apiVersion": _API, "kind": "Lease", "metadata": metadata, "spec": spec})
        except ApiError as error:
            if error.status == 404:
                # Run from a terminal, against a cluster that has the CRD but not the chart.
                logger.info("There is no namespace %s, so the Lease goes in default", self._namespace)
                self._namespace = "default"
            raise
