"""Notes in the status what an attempt's pods show, since they may not be there to ask later."""

from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.attempt import diagnosis
from xgbjob_operator.lifecycle.facts import Facts, Pod
from xgbjob_operator.lifecycle.transitions import with_fields

_MAX_REPLACED_EXECUTORS = 100


def observe(facts: Facts, run: Run) -> Run:
    was_training = run.has_begun_training
    if driver := facts.driver(run):
        run = with_fields(run, driver_uid=driver.uid)
        if driver.progress and driver.progress != run.progress:
            run = with_fields(run, progress=driver.progress, progress_at=facts.now)
    executors = facts.executors(run.driver_uid)
    if not run.has_begun_training:
        return _before_training(run, executors)

    executors = [pod for pod in executors if pod.uid not in run.replaced_executors]
    if not was_training and any(pod.started for pod in executors) and all(pod.live for pod in executors):
        run = with_fields(run, executor_loss=None)
    if any(pod.deleted for pod in executors):
        run = with_fields(run, executor_deleted_at=run.executor_deleted_at or facts.now)
    return with_fields(run, executor_loss=run.executor_loss or diagnosis.executor_loss(executors))


def _before_training(run: Run, executors: list[Pod]) -> Run:
    """Spark replaces an executor that it loses now. Only one that ended of itself may explain a failure."""
    lost = dict.fromkeys([*run.replaced_executors, *(pod.uid for pod in executors if pod.deleted or not pod.live)])
    crashed = [pod for pod in executors if not (pod.deleted or pod.disruption)]
    return with_fields(
        run,
        replaced_executors=list(lost)[-_MAX_REPLACED_EXECUTORS:],
        executor_loss=run.executor_loss or diagnosis.executor_loss(crashed),
    )
