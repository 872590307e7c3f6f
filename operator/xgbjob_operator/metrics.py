"""What /metrics shows: the series of jobs, and what this process has counted since it started."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from xgbjob_api.status import JobStatus
from xgbjob_operator import job_series
from xgbjob_operator.facts import Job

_RUN_SECONDS = (5, 15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 12 * 3600)


class Metrics:
    def __init__(self, jobs: Callable[[], Iterable[Job]], leading: Callable[[], bool]) -> None:
        self._jobs = jobs
        self._leading = leading
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("xgbjob_operator_leader", "1 on the replica that acts.", registry=registry).set_function(leading)
        self.reconcile_seconds = Histogram(
            "xgbjob_reconcile_duration_seconds", "How long one look at a job took.", registry=registry
        )
        self.reconcile_errors = Counter("xgbjob_reconcile_errors", "Looks at a job that failed.", registry=registry)
        self._run_seconds = Histogram(
            "xgbjob_run_duration_seconds", "How long finished runs took.", registry=registry, buckets=_RUN_SECONDS
        )
        self._wait_seconds = Histogram(
            "xgbjob_attempt_wait_seconds", "How long attempts took to start.", registry=registry, buckets=_RUN_SECONDS
        )
        self._runs = Counter("xgbjob_runs", "Finished runs.", ["outcome"], registry=registry)
        for outcome in job_series.OUTCOMES:
            self._runs.labels(outcome)

    def text(self) -> bytes:
        # A standby keeps its cache warm, but publishes no series of jobs: sums over replicas would double.
        return generate_latest(self._registry) + job_series.exposition(self._jobs() if self._leading() else [])

    def count(self, before: JobStatus, after: JobStatus) -> None:
        counted = {past.id for past in before.history}
        for past in after.history:
            if past.id not in counted:
                self._runs.labels(job_series.outcome(past)).inc()
                self._run_seconds.observe((past.finished_at - past.created_at).total_seconds())
        run, had_begun = after.run, before.run and before.run.has_begun_training
        if run and run.has_begun_training and not had_begun and run.progress_at and run.attempt_started_at:
            self._wait_seconds.observe((run.progress_at - run.attempt_started_at).total_seconds())
