"""Keeps the cache up to date: kopf watches, and a periodic listing checks on it.

kopf reports neither that a watch has died nor what was deleted while it was reconnecting. The listing finds both.
"""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import kopf

from xgbjob_api.base import Document
from xgbjob_api.spec import GROUP, PLURAL, VERSION
from xgbjob_operator.kube.client import PAGE_SIZE, REQUEST_ERRORS, KubeClient, job_path, load_configuration, pod_path
from xgbjob_operator.resources.names import JOB_UID_LABEL

logger = logging.getLogger(__name__)

_RELIST_SECONDS = 30
# Listing thousands of jobs is real work for the API server, so a slow listing is followed by a longer pause.
_PAUSE_PER_SECOND_OF_LISTING = 20
_MAX_PAUSE_SECONDS = 300
_Resource = tuple[str, str, str]
_JOBS, _PODS = (GROUP, VERSION, PLURAL), ("", "v1", "pods")


class _Handler(Protocol):
    def __call__(self, body: Document, *, deleted: bool) -> list[str]: ...


class Store(Protocol):
    """What the watches keep up to date. Each update returns the UIDs of the jobs that it affects."""

    def update_job(self, body: Document, *, deleted: bool) -> list[str]: ...

    def update_pod(self, body: Document, *, deleted: bool) -> list[str]: ...

    def mark_deleted(self, uids: set[str]) -> list[str]: ...

    def uids(self) -> set[str]: ...


class _NoDiffs(kopf.AnnotationsDiffBaseStorage):
    """For change handlers, of which there are none, kopf would copy each object in depth at each event."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


@dataclass
class _Watch:
    path: str
    labels: str
    handler: _Handler
    delivered: int = 0
    """The highest resourceVersion that the watch has delivered."""
    expected: int = 0
    """The highest that the last listing held. By the next one, a healthy watch has delivered it."""


class Watches:
    def __init__(
        self, kube: KubeClient, store: Store, notify: Callable[[list[str]], None], namespaces: list[str]
    ) -> None:
        """With no `namespaces`, the whole cluster is watched."""
        self._kube = kube
        self._store = store
        self._notify = notify
        self._namespaces = namespaces
        self._watches: dict[tuple[_Resource, str], _Watch] = {}
        for namespace in namespaces or [""]:
            self._watches[_JOBS, namespace] = _Watch(job_path(namespace), "", store.update_job)
            self._watches[_PODS, namespace] = _Watch(pod_path(namespace), JOB_UID_LABEL, store.update_pod)
        self.alive = True
        self.started = False

    async def watch(self) -> None:
        """Returns when the process is told to stop."""
        registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.persistence.diffbase_storage = _NoDiffs()
        settings.watching.chunk_size = PAGE_SIZE
        settings.watching.reconnect_backoff = 1
        settings.networking.connect_timeout = 10
        settings.networking.error_backoffs = itertools.repeat(2)
        settings.queueing.idle_timeout = 0.5
        kopf.on.login(registry=registry)(_login)
        settings.watching.label_selectors[_PODS] = JOB_UID_LABEL
        for resource in (_JOBS, _PODS):
            kopf.on.event(*resource, id=resource[-1], param=resource, registry=registry)(self._on_event)
        await self._await_crd()
        await kopf.operator(
            registry=registry,
            settings=settings,
            standalone=True,
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )

    async def _await_crd(self) -> None:
        """kopf looks for resources once, and Helm starts the operator together with its CRD."""
        while True:
            try:
                await self._kube.request("GET", f"/apis/{GROUP}/{VERSION}")
                return
            except REQUEST_ERRORS as error:
                logger.warning("Waiting for the API server to serve the CRD %s.%s: %r", PLURAL, GROUP, error)
                await asyncio.sleep(2)

    async def _on_event(self, **arguments: Any) -> None:
        event = arguments["event"]
        watch = self._watches[arguments["param"], arguments["namespace"] if self._namespaces else ""]
        watch.delivered = max(watch.delivered, int(event["object"]["metadata"]["resourceVersion"]))
        self._notify(watch.handler(event["object"], deleted=event["type"] == "DELETED"))

    async def check(self) -> None:
        while True:
            began, pause = time.monotonic(), 0.0
            try:
                await self._compare()
                pause = min((time.monotonic() - began) * _PAUSE_PER_SECOND_OF_LISTING, _MAX_PAUSE_SECONDS)
            except REQUEST_ERRORS as error:
                # While the server is unreachable nothing can be known, and a restart would not help.
                logger.warning("The watches could not be checked: %r", error)
                for watch in self._watches.values():
                    watch.expected = 0
            await asyncio.sleep(max(pause, _RELIST_SECONDS) if self.started else 1)

    async def _compare(self) -> None:
        vanished, behind = self._store.uids(), []
        for watch in self._watches.values():
            newest = 0
            async for item in self._kube.items(watch.path, watch.labels, metadata_only=True):
                vanished.discard(item["metadata"]["uid"])
                newest = max(newest, int(item["metadata"]["resourceVersion"]))
            # An object that came and went while the watch was reconnecting is no longer expected.
            if watch.delivered < min(watch.expected, newest):
                behind.append(watch.path)
            watch.expected = newest
        if behind:
            logger.error("The watch on %s has delivered nothing new since the last listing", " and ".join(behind))
        self.alive, self.started = not behind, True
        self._notify(self._store.mark_deleted(vanished))


async def _login(**_: Any) -> kopf.ConnectionInfo:
    """Gives kopf the cluster that the calls go to. It asks again when a token has expired."""
    configuration = await load_configuration()
    scheme, _space, token = (await configuration.get_api_key_with_prefix("BearerToken") or "").partition(" ")
    return kopf.ConnectionInfo(
        server=configuration.host,
        ca_path=configuration.ssl_ca_cert,
        insecure=not configuration.verify_ssl,
        scheme=scheme or None,
        token=token or None,
        certificate_path=configuration.cert_file,
        private_key_path=configuration.key_file,
    )
