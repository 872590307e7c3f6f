"""What a status keeps beyond its latest run: the served result, the history, and the GPU time used."""

from datetime import datetime

from xgbjob_api.result import Summary
from xgbjob_api.status import HISTORY_LENGTH, GpuUse, JobStatus, PastRun, Run, Success
from xgbjob_operator.lifecycle.facts import Facts, Pod
from xgbjob_operator.lifecycle.reasons import OperatorReason


def with_outcome(status: JobStatus, run: Run, driver: Pod) -> JobStatus:
    """Serves what the driver of an ended attempt left in latest.json, as far as it has told."""
    if not (message := driver.termination_message):
        return status
    if (result := message.result) and not message.refused:
        training_hash = None if run.pin else run.training_hash
        return _with_result(status, result, run.finished_at or result.finished_at, training_hash, driver)
    if (latest := message.latest) and not (status.result and status.result.run_id == latest.result.run_id):
        return _with_result(status, latest.result, latest.result.finished_at, latest.training_hash, driver)
    return status


def without_refused_result(status: JobStatus) -> JobStatus:
    """Only a pin serves a refused model. The next driver tells which model takes its place."""
    if status.result is None or status.result.accepted:
        return status
    return status.model_copy(update={"result": None, "last_success": None})


def _with_result(status: JobStatus, result: Summary, at: datetime, training_hash: str | None, driver: Pod) -> JobStatus:
    success = Success(
        finished_at=at,
        training_hash=training_hash,
        image=driver.image,
        image_pull_secrets=list(driver.pull_secrets),
    )
    return status.model_copy(update={"result": result, "last_success": success})


def with_run(status: JobStatus, run: Run) -> JobStatus:
    """Makes `run` the latest. Once it has finished, it is the first entry of the history too."""
    past_runs = status.history
    if run.finished_at and not (past_runs and past_runs[0].id == run.id):
        trained = status.result.metrics if status.result and run.reason == OperatorReason.TRAINED else None
        entry = PastRun(
            id=run.id,
            trigger=run.trigger,
            phase=run.phase,
            reason=run.reason,
            created_at=run.created_at,
            finished_at=run.finished_at,
            metrics=run.metrics or trained,
        )
        past_runs = [entry, *past_runs][:HISTORY_LENGTH]
    return status.model_copy(update={"run": run, "history": past_runs})


def gpu_use(facts: Facts, run: Run | None) -> GpuUse | None:
    """Adds up the time so far whenever the number of GPUs that the job holds changes."""
    before, last_run = facts.job.status.gpu_use, facts.job.status.run
    executors = facts.executors(run.driver_uid) if run and run.attempt_is_open else []
    held = sum(pod.gpus for pod in executors if pod.scheduled and pod.live)
    if held == (before.held if before else 0):
        return before
    if before is None:
        return GpuUse(seconds=0, held=held, since=facts.now)
    # Executors stop with their driver, however much later the job is reconciled.
    driver = facts.driver(last_run) if last_run else None
    until = min(driver.exit.at, facts.now) if driver and driver.exit else facts.now
    used = before.held * max(int((until - before.since).total_seconds()), 0)
    return GpuUse(seconds=before.seconds + used, held=held, since=facts.now)
