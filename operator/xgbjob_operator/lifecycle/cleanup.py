"""Decides what becomes of the pods that the open attempt does not need."""

from datetime import datetime, timedelta

from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.actions import Action, DeletePod, StopPod
from xgbjob_operator.lifecycle.facts import Facts, Pod

POD_TTL = timedelta(days=1)
# After this long, a node that has not stopped a pod is considered lost.
FORCE_DELETE_AFTER_SECONDS = 120


def unneeded_pods(facts: Facts, run: Run | None) -> list[Pod]:
    needed = facts.driver(run) if run and run.attempt_is_open else None
    drivers = [pod for pod in facts.drivers if pod is not needed]
    executors = [executor for driver in drivers for executor in facts.executors(driver.uid)]
    return [pod for pod in drivers + executors if not (pod.gone or pod.finalizing)]


def expiry(pod: Pod) -> datetime:
    return (pod.exit.at if pod.exit else pod.created_at) + POD_TTL


def is_stuck_terminating(facts: Facts, pod: Pod) -> bool:
    """Whether a pod has outlasted even its forced deletion, as one with a finalizer does."""
    return facts.seconds_since(pod.deletion_timestamp) > 2 * FORCE_DELETE_AFTER_SECONDS


def clean_up(facts: Facts, run: Run | None, pod: Pod) -> Action | None:
    if pod.deletion_timestamp:
        return (
            DeletePod(pod, force=True)
            if facts.seconds_since(pod.deletion_timestamp) > FORCE_DELETE_AFTER_SECONDS
            else None
        )
    if run is None or pod.name not in run.kept_pods or not (pod.started or pod.failed_init):
        return DeletePod(pod)
    if pod.ended or not pod.containers_running:
        return DeletePod(pod) if facts.now >= expiry(pod) else None
    if pod.exit and pod.exit.code == 0:
        # Only a sidecar is left. Stopping it would show a driver that succeeded as failed.
        return DeletePod(pod)
    if not pod.stop_requested:
        return StopPod(pod)
    return DeletePod(pod) if facts.seconds_since(run.attempt_ended_at) > FORCE_DELETE_AFTER_SECONDS else None
