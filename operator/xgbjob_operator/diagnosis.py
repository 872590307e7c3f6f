"""Names why an attempt waits or ended, and the field that would change it."""

from enum import StrEnum

from xgbjob_api.faults import Reason
from xgbjob_api.protocol import MESSAGE_CHARACTERS
from xgbjob_api.status import Cause, Run
from xgbjob_operator.facts import Facts, Pod

_SLOW_PREPARATION_SECONDS = 30
_IMAGE_WAITS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError")


class Why(StrEnum):
    """The reasons that only the operator can see. Those that a driver reports are `Reason`."""

    STARTING = "Starting"
    TRAINING = "Training"
    TRAINED = "Trained"
    UNCHANGED = "Unchanged"
    PINNED = "Pinned"
    SERVING = "Serving"
    NOT_ACCEPTED = "NotAccepted"
    SUSPENDED = "Suspended"
    SUPERSEDED = "Superseded"
    YIELDED = "Yielded"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONFIG_UNAVAILABLE = "ConfigUnavailable"
    VOLUME_UNAVAILABLE = "VolumeUnavailable"
    QUOTA_EXCEEDED = "QuotaExceeded"
    POD_SECURITY = "PodSecurity"
    POD_REFUSED = "PodRefused"
    DRIVER_LOST = "DriverLost"
    DRIVER_OOM_KILLED = "DriverOOMKilled"
    EXECUTOR_OOM_KILLED = "ExecutorOOMKilled"
    EPHEMERAL_STORAGE_EXCEEDED = "EphemeralStorageExceeded"
    PREEMPTED = "Preempted"
    NO_PROGRESS = "NoProgress"
    DEADLINE_EXCEEDED = "DeadlineExceeded"


def cause(reason: Why | Reason, message: str) -> Cause:
    return Cause(reason=reason.value, message=message[:MESSAGE_CHARACTERS])


def _quoted(words: str) -> str:
    """Another component's words, short enough that our advice still fits after them."""
    return words[:700].strip().rstrip(".")


def is_policy(words: str) -> bool:
    """Admission webhooks and policies answer with any status, also when they are down."""
    return any(mark in words for mark in ("admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"))


def refusal(field: str, status: int, words: str) -> Cause:
    """Why the API server would not create a pod. `field` is driver or executors."""
    told = f"A pod for spec.{field} was refused: {_quoted(words)}."
    if status in (400, 413, 422) and not is_policy(words):
        return cause(Reason.INVALID_SPEC, f"{told} Check {field}.podTemplate, env and envFrom.")
    if "violates PodSecurity" in words:
        return cause(Why.POD_SECURITY, f"{told} Change {field}.podTemplate.")
    if "exceeded quota" in words or "failed quota" in words:
        return cause(Why.QUOTA_EXCEEDED, f"{told} Raise the quota, or change the resources in spec.{field}.")
    if "error looking up service account" in words:
        return cause(Why.CONFIG_UNAVAILABLE, f"{told} Create it, or change serviceAccountName.")
    return cause(Why.POD_REFUSED, told)


def obstacle(facts: Facts, run: Run) -> Cause | None:
    """What keeps an attempt from starting, if anything does."""
    driver = facts.driver(run)
    pods = [("driver", driver)] if driver else []
    pods += [("executors", pod) for pod in sorted(facts.executors(run.driver_uid), key=lambda pod: pod.name)]
    return next(filter(None, (_obstacle_of(facts, pod, field) for field, pod in pods if pod.live)), None)


def _obstacle_of(facts: Facts, pod: Pod, field: str) -> Cause | None:
    if pod.unschedulable:
        told = f"Pod {pod.name} cannot be scheduled: {_quoted(pod.unschedulable)}."
        if "persistentvolumeclaim" in pod.unschedulable.lower():
            return cause(Why.VOLUME_UNAVAILABLE, f"{told} Check the claims that data and output.uri name.")
        fields = "executors.instances, gpus, cores, memory" if field == "executors" else "driver.cores, memory"
        return cause(Why.UNSCHEDULABLE, f"{told} Add nodes, or change {fields} or podTemplate.")
    if pod.waiting:
        told = f"Pod {pod.name} cannot start: {_quoted(pod.waiting.message)}."
        if pod.waiting.reason in _IMAGE_WAITS:
            return cause(Why.IMAGE_PULL_FAILED, f"{told} Check image, and imagePullSecrets in {field}.podTemplate.")
        return cause(Why.CONFIG_UNAVAILABLE, f"{told} Check env, envFrom and {field}.podTemplate.")
    if pod.volumes and facts.seconds_since(pod.preparing_since) > _SLOW_PREPARATION_SECONDS:
        return cause(
            Why.VOLUME_UNAVAILABLE,
            f"Pod {pod.name} is still pulling its image, or waiting to mount {_quoted(', '.join(pod.volumes))}."
            f" If this lasts, check data, output.uri and {field}.podTemplate, and see `kubectl describe pod`.",
        )
    return None


def executor_loss(executors: list[Pod]) -> Cause | None:
    """A cause of an executor's end that its driver cannot see."""
    for pod in executors:
        if pod.exit and pod.exit.oom_killed:
            advice = "Raise executors.memory, or spread the data over more executors.instances."
            return cause(Why.EXECUTOR_OOM_KILLED, f"Executor {pod.name} ran out of memory. {advice}")
        if pod.over_limit:
            return _over_limit(pod.name, "executors", pod.over_limit)
        if pod.disruption and (pod.deleted or not pod.live):
            return _preempted(pod)
        if pod.failed_init:
            told = f"The init container {pod.failed_init} of executor {pod.name} failed. Check executors.podTemplate."
            return cause(Reason.EXECUTOR_LOST, told)
        if pod.deleted:
            return cause(Reason.EXECUTOR_LOST, f"Executor {pod.name} was deleted.")
    return None


def lost_node(facts: Facts, run: Run) -> Cause | None:
    """Spark gives up on a silent executor minutes before the cluster evicts its pod."""
    pods = [facts.driver(run), *facts.executors(run.driver_uid)]
    silent = next((pod for pod in pods if pod and pod.live and pod.unreachable), None)
    return cause(Why.PREEMPTED, f"The node of pod {silent.name} stopped responding.") if silent else None


def _preempted(pod: Pod) -> Cause:
    return cause(Why.PREEMPTED, f"The cluster took away pod {pod.name} ({_quoted(pod.disruption or '')}).")


def _over_limit(pod_name: str, field: str, words: str) -> Cause:
    limit = "that volume's sizeLimit" if "EmptyDir" in words else "resources.limits.ephemeral-storage"
    told = f"Pod {pod_name} was evicted for its own storage limit: {_quoted(words)}."
    return cause(Why.EPHEMERAL_STORAGE_EXCEEDED, f"{told} Raise {limit} in {field}.podTemplate.")


def driver_failure(run: Run, driver: Pod | None) -> Cause:
    """Why a driver that is gone, going or ended gave no result."""
    ending = driver.exit if driver else None
    report = ending.report if ending else None
    if report and report.reason and report.reason not in (Reason.EXECUTOR_LOST, Reason.ERROR):
        return cause(report.reason, report.message)
    if driver and driver.over_limit:
        return _over_limit(driver.name, "driver", driver.over_limit)
    if driver and driver.disruption:
        return _preempted(driver)
    if ending and ending.oom_killed:
        return cause(Why.DRIVER_OOM_KILLED, f"Driver {run.driver_pod} ran out of memory. Raise driver.memory.")
    if driver is None or driver.deleted:
        return cause(Why.DRIVER_LOST, f"Driver {run.driver_pod} was deleted before it finished.")
    if run.executor_loss:
        return run.executor_loss
    if report and report.reason:
        return cause(report.reason, report.message)
    if name := driver.failed_init:
        told = f"The driver's init container {name} failed. See `kubectl logs {run.driver_pod} -c {name}`."
        return cause(Why.DRIVER_LOST, told)
    how = f"exited with status {ending.code}" if ending else "failed before it started"
    return cause(Why.DRIVER_LOST, f"The driver {how}, and left no report. See `kubectl logs {run.driver_pod}`.")
