"""Shows the run's progress in an annotation on the driver's own pod."""

import json
import logging
import os
import ssl
import threading
import time
import urllib.request
from http.client import HTTPException
from pathlib import Path

from xgbjob_api.protocol import PROGRESS_ANNOTATION
from xgbjob_api.result import Progress

logger = logging.getLogger(__name__)

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# Each report costs the API server two writes: this one, and the operator's to the status.
_INTERVAL_SECONDS = 3
_TIMEOUT_SECONDS = 10


def api_server() -> str:
    """By address, so that a run does not depend on the cluster's DNS."""
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    return f"https://{f'[{host}]' if ':' in host else host}:{os.environ['KUBERNETES_SERVICE_PORT']}"


class ProgressAnnotation:
    """Sends from a thread of its own, so that a slow or absent API server never holds up the training."""

    def __init__(self, namespace: str, pod_name: str) -> None:
        self._url = f"{api_server()}/api/v1/namespaces/{namespace}/pods/{pod_name}"
        tls = ssl.create_default_context(cafile=_ACCOUNT / "ca.crt")
        # No proxy: one set in env is meant for buckets.
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
        )
        self._latest = Progress(stage="startup")
        self._new_stage = threading.Event()
        threading.Thread(target=self._keep_sending, name="progress", daemon=True).start()

    def show(self, progress: Progress) -> None:
        previous, self._latest = self._latest, progress
        if progress.stage != previous.stage:
            self._new_stage.set()

    def _keep_sending(self) -> None:
        sent = None
        while True:
            self._new_stage.clear()
            if (progress := self._latest) != sent:
                try:
                    self._send(progress)
                    sent = progress
                except (OSError, HTTPException) as error:
                    logger.warning("Progress was not reported: %s", error)
                    time.sleep(_INTERVAL_SECONDS)
            self._new_stage.wait(_INTERVAL_SECONDS)

    def _send(self, progress: Progress) -> None:
        patch = {"metadata": {"annotations": {PROGRESS_ANNOTATION: progress.model_dump_json()}}}
        headers = {
            # Read each time, since the kubelet replaces it.
            "Authorization": f"Bearer {(_ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json",
        }
        request = urllib.request.Request(self._url, json.dumps(patch).encode(), headers, method="PATCH")
        self._opener.open(request, timeout=_TIMEOUT_SECONDS).close()
