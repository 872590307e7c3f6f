"""Log lines for a pod or a pipe: plain, or one JSON object each."""

import json
import logging
import os
import sys
import time
from datetime import UTC, datetime

from xgbjob_api.result import Progress, Summary

log = logging.getLogger("xgbjob")

_SECONDS_BETWEEN_LINES = 5


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": moment, "level": record.levelname.lower(), "message": super().format(record)}
        return json.dumps(line | getattr(record, "fields", {}))


def set_up() -> None:
    """XGBJOB_LOG_FORMAT=json chooses JSON."""
    handler = logging.StreamHandler(sys.stderr)
    as_json = os.environ.get("XGBJOB_LOG_FORMAT") == "json"
    handler.setFormatter(_Json() if as_json else logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    logging.getLogger("matplotlib").setLevel(logging.CRITICAL + 1)
    # With no handler at all, Python prints the warnings that libraries log.
    logging.getLogger().addHandler(logging.NullHandler())


class ProgressLines:
    """Logs each stage as it starts, and now and then how far it has got."""

    def __init__(self) -> None:
        self._stage = ""
        self._logged = 0.0

    def __call__(self, progress: Progress) -> None:
        if progress.stage != self._stage or time.monotonic() - self._logged >= _SECONDS_BETWEEN_LINES:
            self._stage, self._logged = progress.stage, time.monotonic()
            share = f" {progress.done / progress.total:.0%}" if progress.total else ""
            log.info("%s%s", progress.stage, share, extra={"fields": progress.document()})


def log_result(result: Summary) -> None:
    metrics = ", ".join(f"{name} {value:.6g}" for name, value in result.metrics.items())
    fields = {"runId": result.run_id, "metrics": result.metrics, "modelUri": result.model_uri}
    log.info("%s: %s; model %s", result.run_id, metrics, result.model_uri, extra={"fields": fields})
    for warning in result.warnings:
        log.warning("Warning: %s", warning)
