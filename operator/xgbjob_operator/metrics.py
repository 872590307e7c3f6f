"""Prometheus metrics. Those of a job are computed from its status at scrape time, and so vanish with it."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from xgbjob_api.status import JobStatus
from xgbjob_operator.diagnosis import Why
from xgbjob_operator.facts import Job

# Each gauge's label beside namespace and name, and its help text.
_GAUGES = {
    "job_phase": (["phase"], "1 for the phase that the job is in."),
    "model_metric": (["metric"], "The newest accepted model's metrics on its evaluation rows."),
    "model_stage_seconds": (["stage"], "How long each stage took for the newest accepted model."),
    "model_rows": (["set"], "The newest accepted model's training, evaluation and dropped rows."),
    "model_accepted_timestamp_seconds": ([], "When the newest accepted model was published."),
    "run_progress_ratio": ([], "How much of its current stage a running job has done."),
}
# A driver's report is untrusted, and each name becomes a series.
_MOST_MODEL_METRICS = 10
_RUN_SECONDS = (15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 12 * 3600)


def _samples(status: JobStatus) -> Iterator[tuple[str, list[str], float]]:
    if status.phase:
        yield "job_phase", [status.phase], 1
    if status.phase == "Running" and status.run and (progress := status.run.progress):
        yield "run_progress_ratio", [], min(progress.done / progress.total, 1) if progress.total else 0
    if result := status.result:
        for metric, value in sorted(result.metrics.items())[:_MOST_MODEL_METRICS]:
            yield "model_metric", [metric], value
        for stage, seconds in result.timings:
            yield "model_stage_seconds", [stage], seconds
        for part in ("train", "evaluation", "dropped"):
            yield "model_rows", [part], min(max(getattr(result.rows, part), 0), 2**63)
        yield "model_accepted_timestamp_seconds", [], result.finished_at.timestamp()


class _JobCollector(Collector):
    def __init__(self, jobs: Callable[[], Iterable[Job]]) -> None:
        self._jobs = jobs

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families = {
            name: GaugeMetricFamily(f"xgbjob_{name}", text, labels=["namespace", "name", *labels])
            for name, (labels, text) in _GAUGES.items()
        }
        for job in self._jobs():
            for name, labels, value in _samples(job.status):
                families[name].add_metric([job.namespace, job.name, *labels], value)
        return families.values()


class Metrics:
    def __init__(self, jobs: Callable[[], Iterable[Job]]) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(_JobCollector(jobs))
        ProcessCollector(registry=self.registry)
        self.reconcile_seconds = Histogram(
            "xgbjob_reconcile_duration_seconds", "How long one look at a job took.", registry=self.registry
        )
        self._run_seconds = Histogram(
            "xgbjob_run_duration_seconds", "How long finished runs took.", registry=self.registry, buckets=_RUN_SECONDS
        )
        self._runs = Counter("xgbjob_runs", "Finished runs.", ["outcome"], registry=self.registry)
        for outcome in ("Succeeded", "Unchanged", "Failed"):
            self._runs.labels(outcome)

    def count(self, before: JobStatus, after: JobStatus) -> None:
        run = after.run
        if run and run.finished_at and run != before.run:
            self._runs.labels(run.reason if run.reason == Why.UNCHANGED else run.phase).inc()
            self._run_seconds.observe((run.finished_at - run.created_at).total_seconds())
