"""Each job's Prometheus series. They are computed from its status at scrape time, and so vanish with it.

The lines are written here, since the client library takes seconds over the series of ten thousand jobs. No label needs
escaping: each is a Kubernetes name or one of a fixed set of words.
"""

from collections.abc import Iterable, Iterator

from xgbjob_api.metrics import METRICS
from xgbjob_api.status import JobStatus, PastRun
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.lifecycle.reasons import OperatorReason

_HELP = {
    "job_phase": "1 for the phase that the job is in.",
    "job_last_outcome": "1 for how the job's last finished run ended.",
    "job_checked_timestamp_seconds": "When a run last succeeded, even if it found nothing to train.",
    "job_next_run_timestamp_seconds": "When the job's schedule fires next.",
    "model_metric": "The newest accepted model's metrics on its evaluation rows.",
    "model_stage_seconds": "How long each stage took for the newest accepted model.",
    "model_rows": "The newest accepted model's training, evaluation and dropped rows.",
    "model_peak_memory_bytes": "The most resident memory that any one worker held for the newest accepted model.",
    "model_accepted_timestamp_seconds": "When the newest accepted model was published.",
    "run_progress_ratio": "How much of its current stage a running job has done.",
    "gpu_seconds_total": "For how long the job's executors have held GPUs.",
}
# A driver's termination message is untrusted, and each name would become a series.
_KNOWN_METRICS = frozenset(metric for of_task in METRICS.values() for metric in of_task)
_DISTINCT_REASONS = (
    OperatorReason.UNCHANGED.value,
    OperatorReason.PINNED.value,
    OperatorReason.NOT_ACCEPTED.value,
    OperatorReason.SUPERSEDED.value,
)
OUTCOMES = ("Succeeded", "Failed", *_DISTINCT_REASONS)


def outcome(run: PastRun) -> str:
    return run.reason if run.reason in _DISTINCT_REASONS else run.phase


def _samples(status: JobStatus) -> Iterator[tuple[str, str, float]]:
    """The family, any label beside namespace and name, and the value."""
    if status.phase:
        yield "job_phase", f',phase="{status.phase}"', 1
    yield "gpu_seconds_total", "", status.gpu_use.seconds if status.gpu_use else 0
    if status.history:
        yield "job_last_outcome", f',outcome="{outcome(status.history[0])}"', 1
    if status.last_success:
        yield "job_checked_timestamp_seconds", "", status.last_success.finished_at.timestamp()
    if status.schedule:
        yield "job_next_run_timestamp_seconds", "", status.schedule.next_run_at.timestamp()
    if status.phase == "Running" and status.run and (progress := status.run.progress):
        yield "run_progress_ratio", "", min(progress.done / progress.total, 1) if progress.total else 0
    if result := status.result:
        for metric, value in result.metrics.items():
            if metric in _KNOWN_METRICS:
                yield "model_metric", f',metric="{metric}"', value
        for stage, seconds in result.timings:
            yield "model_stage_seconds", f',stage="{stage}"', seconds
        for part in ("train", "evaluation", "dropped"):
            yield "model_rows", f',set="{part}"', min(max(getattr(result.rows, part), 0), 2**63)
        if result.peak_memory_bytes is not None:
            yield "model_peak_memory_bytes", "", min(max(result.peak_memory_bytes, 0), 2**63)
        yield "model_accepted_timestamp_seconds", "", result.finished_at.timestamp()


def exposition(jobs: Iterable[Job]) -> bytes:
    families = {
        name: bytearray(
            f"# HELP xgbjob_{name} {text}\n"
            f"# TYPE xgbjob_{name} {'counter' if name.endswith('_total') else 'gauge'}\n".encode()
        )
        for name, text in _HELP.items()
    }
    for job in jobs:
        job_labels = f'namespace="{job.namespace}",name="{job.name}"'
        for name, label, value in _samples(job.status):
            families[name] += f"xgbjob_{name}{{{job_labels}{label}}} {value}\n".encode()
    return b"".join(families.values())
