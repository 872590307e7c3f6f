"""Writes a trained model's files, and the result that names them."""

import platform
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import version

import xgboost

from xgbjob import exports
from xgbjob.storage.store import RunStore
from xgbjob.training.worker import Trained
from xgbjob_api.result import Result, Timings
from xgbjob_api.runs import RunIdentity

REPORT = "report.html"


def publish(
    store: RunStore, folder: str, run: RunIdentity, trained: Trained, fingerprint: str, started: float, startup: float
) -> Result:
    """Gives the result to commit. `started` is on the monotonic clock."""
    from xgbjob.report.page import draw, render  # The pipeline imports it while the workers train.

    saving = time.monotonic()
    booster = xgboost.Booster(model_file=bytearray(trained.model))

    def write_models() -> None:
        store.write(f"{folder}/{exports.MODEL}", exports.native_model(trained.model, trained.signature))
        own = xgboost.Booster(model_file=bytearray(trained.model))
        for name, data in exports.spark_model(own, trained.signature, run.id).items():
            store.write(f"{folder}/{exports.SPARK}/{name}", data)

    with ThreadPoolExecutor(1) as pool:
        written = pool.submit(write_models)
        charts = draw(trained, booster)
        written.result()

    now = time.monotonic()
    seconds = [*trained.seconds.items(), ("startup", startup), ("save", now - saving), ("total", now - started)]
    result = Result(
        run_id=run.id,
        device=trained.device,
        device_name=trained.device_name,
        workers=trained.workers,
        rows=trained.rows,
        metrics=trained.evaluation.metrics,
        params=trained.params,
        timings=Timings(**{stage: round(value, 3) for stage, value in seconds}),
        model_uri=store.uri_of(f"{folder}/{exports.MODEL}"),
        spark_model_uri=store.uri_of(f"{folder}/{exports.SPARK}"),
        report_uri=store.uri_of(f"{folder}/{REPORT}"),
        accepted=True,
        finished_at=datetime.now(UTC).replace(microsecond=0),
        run=run,
        input_fingerprint=fingerprint,
        signature=trained.signature,
        tuning=trained.search,
        unreadable_values=trained.unreadable_values,
        versions={"python": platform.python_version(), "xgboost": xgboost.__version__}
        | {name: version(name) for name in ("xgbjob", "pyspark", "polars")},
    )
    store.write(f"{folder}/{REPORT}", render(result, trained, booster, charts).encode())
    return result
