"""Serves /metrics, /healthz and /readyz."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from xgbjob_operator.kube.watches import Watches
from xgbjob_operator.monitoring.metrics import Metrics


@contextlib.asynccontextmanager
async def serving(port: int, metrics: Metrics, watches: Watches) -> AsyncIterator[None]:
    async def scrape(_: web.Request) -> web.Response:
        text = await asyncio.to_thread(metrics.text)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok") if watches.alive else web.Response(status=500, text="a watch is dead")

    async def readiness(_: web.Request) -> web.Response:
        return web.Response(text="ok") if watches.started else web.Response(status=503, text="jobs cannot be listed")

    application = web.Application()
    application.add_routes([web.get("/metrics", scrape), web.get("/healthz", health), web.get("/readyz", readiness)])
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=port).start()
        yield
    finally:
        await runner.cleanup()
