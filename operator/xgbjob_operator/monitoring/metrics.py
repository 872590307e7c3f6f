"""What /metrics shows: the series of jobs, and what this process has counted since it started."""

from collections.abc import Callable, Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from xgbjob_api.status import JobStatus
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.monitoring import job_metrics

_RUN_SECONDS = (5, 15, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 12 * 3600)


class Metrics:
    def __init__(self, jobs: Callable[[], Iterable[Job]], is_leader: Callable[[], bool]) -> None:
        self._jobs = jobs
        self._is_leader = is_leader
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("xgbjob_operator_leader", "1 on the leader, 0 on a standby.", registry=registry).set_function(is_leader)
        self.reconcile_seconds = Histogram(
            "xgbjob_reconcile_duration_seconds", "How long one reconcile took.", registry=registry
        )
        self.reconcile_errors = Counter(
            "xgbjob_reconcile_errors", "Reconciles that ended in an error.", registry=registry
        )
        self._run_seconds = Histogram(
            "xgbjob_run_duration_seconds", "How long finished runs took.", registry=registry, buckets=_RUN_SECONDS
        )
        self._wait_seconds = Histogram(
            "xgbjob_attempt_wait_seconds", "How long attempts took to start.", registry=registry, buckets=_RUN_SECONDS
        )
        self._runs = Counter("xgbjob_runs", "Finished runs.", ["outcome"], registry=registry)
        for outcome in job_metrics.OUTCOMES:
            self._runs.labels(outcome)

    def text(self) -> bytes:
        # A standby keeps its cache warm, but publishes no series of jobs: sums over replicas would double.
        return generate_latest(self._registry) + job_metrics.exposition(self._jobs() if self._is_leader() else [])

    def count(self, before: JobStatus, after: JobStatus) -> None:
        counted = {past.id for past in before.history}
        for past in after.history:
            if past.id not in counted:
                self._runs.labels(job_metrics.outcome(past)).inc()
                self._run_seconds.observe((past.finished_at - past.created_at).total_seconds())
        run, had_begun = after.run, before.run and before.run.has_begun_training
        if run and run.has_begun_training and not had_begun and run.progress_at and run.attempt_started_at:
            self._wait_seconds.observe((run.progress_at - run.attempt_started_at).total_seconds())
