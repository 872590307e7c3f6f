"""Writes one attempt's files, and makes the result that names them."""

import json
import platform
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata

import polars
import xgboost

import xgbjob_api
from xgbjob.baseline import list_inputs
from xgbjob.evaluation.gate import judge
from xgbjob.model import exports, lineage
from xgbjob.plan import Plan
from xgbjob.publishing.report.report import Report
from xgbjob.publishing.run_store import RunStore
from xgbjob.sources.inputs import Inputs
from xgbjob.worker import Trained
from xgbjob_api.result import Baseline, InputContents, Result, Timings
from xgbjob_api.runs import RunIdentity, training_fields
from xgbjob_api.spec import JobSpec

REPORT = "report.html"
_SPARK_VERSION = metadata.version("pyspark")  # Importing PySpark for it would take longer.


@dataclass(frozen=True)
class Publisher:
    store: RunStore
    folder: str
    run: RunIdentity
    fingerprint: str
    started: float
    """On the monotonic clock."""
    contents: InputContents | None = None

    def record_spec(self, spec: JobSpec) -> None:
        """What shaped the model, less the locations: a URL can hold a signature."""
        data = spec.data.model_dump(exclude_unset=True, exclude={"train", "evaluation"})
        text = json.dumps(training_fields(spec) | {"data": data}, indent=2)
        self.store.write(f"{self.folder}/{lineage.SPEC}", f"{text}\n".encode())

    def record_inputs(self, inputs: Inputs) -> None:
        text = list_inputs(inputs).model_dump_json(indent=2)
        self.store.write(f"{self.folder}/{lineage.INPUTS}", f"{text}\n".encode())

    def publish(self, plan: Plan, trained: Trained, startup: float) -> Result:
        """Gives the result to commit."""
        saving = time.monotonic()
        report = Report(trained, xgboost.Booster(model_file=bytearray(trained.model)))
        with ThreadPoolExecutor(1) as pool:
            written = pool.submit(self._write_models, trained)
            report.draw()
            written.result()

        accepted, verdict = judge(plan.spec, trained.evaluation.metrics, trained.rows.evaluation, trained.baseline)
        now = time.monotonic()
        seconds = [
            *trained.seconds.items(),
            ("startup", startup),
            ("save", now - saving),
            ("total", now - self.started),
        ]
        result = Result(
            run_id=self.run.id,
            device=trained.device,
            device_name=trained.device_name,
            workers=trained.workers,
            rows=trained.rows,
            metrics=trained.evaluation.metrics,
            params=trained.params,
            timings=Timings(**{stage: round(value, 3) for stage, value in seconds}),
            peak_memory_bytes=trained.peak_memory_bytes,
            model_uri=self.store.uri_of(f"{self.folder}/{exports.MODEL}"),
            spark_model_uri=self.store.uri_of(f"{self.folder}/{exports.SPARK}"),
            report_uri=self.store.uri_of(f"{self.folder}/{REPORT}"),
            accepted=accepted,
            verdict=verdict,
            baseline=trained.baseline if isinstance(trained.baseline, Baseline) else None,
            warnings=[*map(_printable, dict.fromkeys([*plan.warnings, *trained.warnings]))],
            finished_at=datetime.now(UTC).replace(microsecond=0),
            run=self.run,
            input_fingerprint=self.fingerprint,
            input_contents=self.contents,
            inputs_uri=self.store.uri_of(f"{self.folder}/{lineage.INPUTS}"),
            signature=trained.signature,
            tuning=trained.search,
            unreadable_values=trained.unreadable_values,
            spilled_bytes=trained.spilled_bytes,
            versions={"python": platform.python_version(), "xgbjob": xgbjob_api.__version__, "pyspark": _SPARK_VERSION}
            | {library.__name__: library.__version__ for library in (xgboost, polars)},
        )
        result, page = report.render(result)
        self.store.write(f"{self.folder}/{REPORT}", page)
        return result

    def _write_models(self, trained: Trained) -> None:
        files = exports.model_files(trained.model, trained.signature, self.run.id, _SPARK_VERSION)
        if trained.training_rows:
            files[lineage.TRAINING_ROWS] = trained.training_rows.model_dump_json().encode()
        for name, data in files.items():
            self.store.write(f"{self.folder}/{name}", data)


def _printable(text: str) -> str:
    """A name may hold a terminal's control codes, or bytes that are not UTF-8 and that no result could store."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
