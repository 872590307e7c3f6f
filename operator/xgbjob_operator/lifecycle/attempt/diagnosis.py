"""Names why an attempt waits or ended, and the field that would change it."""

from xgbjob_api.faults import Reason
from xgbjob_api.protocol import TerminationMessage
from xgbjob_api.status import Cause, Run
from xgbjob_operator.lifecycle.facts import Facts, Pod
from xgbjob_operator.lifecycle.reasons import OperatorReason, cause

_SLOW_PREPARATION_SECONDS = 30
_SPILL_ADVICE = "raise executors.memory or instances, or mount a larger volume at /scratch"
_IMAGE_WAITS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")


def _quoted(detail: str) -> str:
    """Another component's message, short enough that our advice still fits after it."""
    return detail[:700].strip().rstrip(".")


def is_admission_policy(detail: str) -> bool:
    """Admission webhooks and policies answer with any status, also when they are down."""
    return any(mark in detail for mark in ("admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"))


def refusal(field: str, status: int, detail: str) -> Cause:
    """Why the API server would not create a pod. `field` is driver or executors."""
    message = f"A pod for spec.{field} was refused: {_quoted(detail)}."
    if status in (400, 413, 422) and not is_admission_policy(detail):
        return cause(Reason.INVALID_SPEC, f"{message} Check {field}.podTemplate, env and envFrom.")
    if "violates PodSecurity" in detail:
        return cause(OperatorReason.POD_SECURITY, f"{message} Change {field}.podTemplate.")
    if "exceeded quota" in detail or "failed quota" in detail:
        return cause(
            OperatorReason.QUOTA_EXCEEDED, f"{message} Raise the quota, or change the resources in spec.{field}."
        )
    if "error looking up service account" in detail:
        return cause(OperatorReason.CONFIG_UNAVAILABLE, f"{message} Create it, or change serviceAccountName.")
    return cause(OperatorReason.POD_REFUSED, message)


def blocker(facts: Facts, run: Run) -> Cause | None:
    """What keeps an attempt from starting, if anything does."""
    driver = facts.driver(run)
    pods = [("driver", driver)] if driver else []
    pods += [("executors", pod) for pod in sorted(facts.executors(run.driver_uid), key=lambda pod: pod.name)]
    return next(filter(None, (_blocker_of(facts, pod, field) for field, pod in pods if pod.live)), None)


def _blocker_of(facts: Facts, pod: Pod, field: str) -> Cause | None:
    if pod.unschedulable:
        message = f"Pod {pod.name} cannot be scheduled: {_quoted(pod.unschedulable)}."
        if "persistentvolumeclaim" in pod.unschedulable.lower():
            return cause(
                OperatorReason.VOLUME_UNAVAILABLE, f"{message} Check the claims that data and output.uri name."
            )
        fields = "executors.instances, gpus, cores, memory" if field == "executors" else "driver.cores, memory"
        return cause(OperatorReason.UNSCHEDULABLE, f"{message} Add nodes, or change {fields} or podTemplate.")
    if pod.waiting:
        message = f"Pod {pod.name} cannot start: {_quoted(pod.waiting.message)}."
        if pod.waiting.reason in _IMAGE_WAITS:
            return cause(
                OperatorReason.IMAGE_PULL_FAILED, f"{message} Check image, and imagePullSecrets in {field}.podTemplate."
            )
        return cause(OperatorReason.CONFIG_UNAVAILABLE, f"{message} Check env, envFrom and {field}.podTemplate.")
    if pod.volumes and facts.seconds_since(pod.preparing_since) > _SLOW_PREPARATION_SECONDS:
        return cause(
            OperatorReason.VOLUME_UNAVAILABLE,
            f"Pod {pod.name} is still pulling its image, or waiting to mount {_quoted(', '.join(pod.volumes))}."
            f" If this lasts, check data, output.uri and {field}.podTemplate, and see `kubectl describe pod`.",
        )
    return None


def executor_loss(executors: list[Pod]) -> Cause | None:
    """A cause of an executor's end that its driver cannot see."""
    for pod in executors:
        if pod.exit and pod.exit.oom_killed:
            advice = (
                "Workers spill features and the quantised matrix to /scratch, but about 50 bytes for each training row"
                " stay in memory. Raise executors.memory, or spread the rows over more executors.instances."
            )
            return cause(OperatorReason.EXECUTOR_OOM_KILLED, f"Executor {pod.name} ran out of memory. {advice}")
        if pod.storage_eviction:
            return _storage_eviction(pod.name, "executors", pod.storage_eviction)
        if pod.disruption and (pod.deleted or not pod.live):
            return _preempted(pod)
        if pod.failed_init:
            message = (
                f"The init container {pod.failed_init} of executor {pod.name} failed. Check executors.podTemplate."
            )
            return cause(Reason.EXECUTOR_LOST, message)
        if pod.deleted:
            return cause(Reason.EXECUTOR_LOST, f"Executor {pod.name} was deleted.")
    return None


def lost_node(facts: Facts, run: Run) -> Cause | None:
    """Spark gives up on a silent executor minutes before the cluster evicts its pod."""
    pods = [facts.driver(run), *facts.executors(run.driver_uid)]
    silent = next((pod for pod in pods if pod and pod.live and pod.unreachable), None)
    return cause(OperatorReason.PREEMPTED, f"The node of pod {silent.name} stopped responding.") if silent else None


def _preempted(pod: Pod) -> Cause:
    return cause(
        OperatorReason.PREEMPTED, f"The cluster evicted or preempted pod {pod.name} ({_quoted(pod.disruption or '')})."
    )


def _storage_eviction(pod_name: str, field: str, detail: str) -> Cause:
    limit = "that volume's sizeLimit" if "EmptyDir" in detail else "resources.limits.ephemeral-storage"
    message = f"Pod {pod_name} was evicted for its own storage limit: {_quoted(detail)}."
    advice = f"Raise {limit} in {field}.podTemplate."
    if field == "executors":
        advice += f" Workers spill features and the quantised matrix to /scratch, so you may instead {_SPILL_ADVICE}."
    return cause(OperatorReason.EPHEMERAL_STORAGE_EXCEEDED, f"{message} {advice}")


def _own_cause(termination: TerminationMessage | None) -> Cause | None:
    """The failure as the driver named it. The job runs outside pods too, so it may not know of /scratch."""
    if not (termination and termination.reason):
        return None
    if termination.reason == Reason.DISK_FULL and "executors.memory" not in termination.message:
        return cause(Reason.DISK_FULL, f"{_quoted(termination.message)}. To make room, {_SPILL_ADVICE}.")
    return cause(termination.reason, termination.message)


def driver_failure(run: Run, driver: Pod | None) -> Cause:
    """Why a driver that is gone, going or ended gave no result."""
    own_cause = _own_cause(driver.termination_message if driver else None)
    if own_cause and own_cause.reason not in (Reason.EXECUTOR_LOST, Reason.ERROR):
        return own_cause
    if driver and driver.storage_eviction:
        return _storage_eviction(driver.name, "driver", driver.storage_eviction)
    if driver and driver.disruption:
        return _preempted(driver)
    if driver and driver.exit and driver.exit.oom_killed:
        return cause(
            OperatorReason.DRIVER_OOM_KILLED, f"Driver {run.driver_pod} ran out of memory. Raise driver.memory."
        )
    if driver is None or driver.deleted:
        return cause(OperatorReason.DRIVER_LOST, f"Driver {run.driver_pod} was deleted before it finished.")
    if run.executor_loss:
        return run.executor_loss
    if own_cause:
        return own_cause
    if name := driver.failed_init:
        message = f"The driver's init container {name} failed. See `kubectl logs {run.driver_pod} -c {name}`."
        return cause(OperatorReason.DRIVER_LOST, message)
    how = f"exited with status {driver.exit.code}" if driver.exit else "failed before it started"
    return cause(
        OperatorReason.DRIVER_LOST,
        f"The driver {how}, and left no termination message. See `kubectl logs {run.driver_pod}`.",
    )
