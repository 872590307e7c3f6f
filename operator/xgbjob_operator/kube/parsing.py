"""Turns the API server's objects into facts."""

import logging
from datetime import datetime

from pydantic import ValidationError

from xgbjob_api.base import Document
from xgbjob_api.faults import Fault
from xgbjob_api.protocol import PROGRESS_ANNOTATION, TerminationMessage, decode_progress
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause, JobStatus
from xgbjob_operator.kube.validation import check_locations
from xgbjob_operator.lifecycle.facts import Exit, Job, Pod
from xgbjob_operator.resources.names import GPU_RESOURCE, IMAGES_ANNOTATION, ROLE_LABEL

logger = logging.getLogger(__name__)

# A kubelet that evicts or rejects a pod says so in status.reason, not always with a DisruptionTarget condition.
_DISRUPTION_REASONS = ("Evicted", "Preempting", "Shutdown", "Terminated", "Node", "OutOf", "UnexpectedAdmissionError")
# Only its message tells an eviction for the pod's own limit from one for the node's sake: the reason is the same, and a
# pod that is rejected by a full node lacks the condition too.
_STORAGE_LIMIT_MESSAGES = (
    "Usage of EmptyDir volume",
    "Pod ephemeral local storage usage",
    "exceeded its local ephemeral storage",
)
_ORDINARY_WAITS = ("ContainerCreating", "PodInitializing")
_VOLUME_KINDS = {"secret": "secretName", "configMap": "name", "persistentVolumeClaim": "claimName"}


def parse_job(body: Document, known: Job | None = None) -> Job:
    """`known` is an earlier version of the job, whose spec need not be parsed again."""
    metadata = body["metadata"]
    same_spec = known is not None and (known.uid, known.generation) == (metadata["uid"], metadata["generation"])
    return Job(
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        generation=metadata["generation"],
        spec=known.spec if known and same_spec else _spec(body.get("spec")),
        status=_status(body),
        deleting="deletionTimestamp" in metadata,
    )


def _spec(written: object) -> JobSpec | Cause:
    try:
        spec = JobSpec.parse(written)
        check_locations(spec)
    except Fault as fault:
        return Cause(reason=fault.reason.value, message=fault.message)
    return spec


def _status(body: Document) -> JobStatus:
    try:
        return JobStatus.model_validate(body.get("status", {}))
    except ValidationError:
        logger.warning("The status of %(namespace)s/%(name)s is unreadable, and will be replaced", body["metadata"])
        return JobStatus()


def parse_pod(body: Document, *, gone: bool = False) -> Pod:
    metadata, spec, status = body["metadata"], body["spec"], body.get("status", {})
    true_conditions = {each["type"]: each for each in status.get("conditions", []) if each["status"] == "True"}
    false_conditions = {each["type"]: each for each in status.get("conditions", []) if each["status"] == "False"}
    containers = status.get("containerStatuses", [])
    role = metadata.get("labels", {}).get(ROLE_LABEL)
    main: Document = next((each.get("state", {}) for each in containers if each["name"] == role), {})
    container: Document = next((each for each in spec.get("containers", []) if each["name"] == role), {})
    created_at = datetime.fromisoformat(metadata["creationTimestamp"])
    preparing = false_conditions.get("PodReadyToStartContainers") if status.get("phase") == "Pending" else None
    storage_eviction = _storage_eviction(status)
    return Pod(
        name=metadata["name"],
        uid=metadata["uid"],
        owner_uid=next(
            (owner["uid"] for owner in metadata.get("ownerReferences", []) if owner.get("controller")), None
        ),
        created_at=created_at,
        image=container.get("image"),
        pull_secrets=tuple(secret["name"] for secret in spec.get("imagePullSecrets", []) if "name" in secret),
        images_hash=metadata.get("annotations", {}).get(IMAGES_ANNOTATION),
        gpus=int(GPU_RESOURCE in container.get("resources", {}).get("limits", {})),
        scheduled="nodeName" in spec,
        started="running" in main or "terminated" in main,
        containers_running=any("running" in each.get("state", {}) for each in containers),
        ended=status.get("phase") in ("Succeeded", "Failed"),
        stop_requested=spec.get("activeDeadlineSeconds") == 1,
        gone=gone,
        deletion_timestamp=_time(metadata.get("deletionTimestamp")),
        finalizing=metadata.get("deletionGracePeriodSeconds") == 0 and bool(metadata.get("finalizers")),
        exit=_exit(main["terminated"], created_at) if "terminated" in main else None,
        progress=decode_progress(metadata.get("annotations", {}).get(PROGRESS_ANNOTATION, "")),
        unschedulable=_unschedulable(false_conditions.get("PodScheduled", {})),
        waiting=_waiting([*status.get("initContainerStatuses", []), *containers]),
        disruption=None if storage_eviction else _disruption(true_conditions.get("DisruptionTarget"), status),
        storage_eviction=storage_eviction,
        # The node controller withdraws Ready, and leaves the kubelet's own conditions as they last were.
        unreachable="Ready" in false_conditions
        and "ContainersReady" in true_conditions
        and not spec.get("readinessGates"),
        failed_init=_failed(status.get("initContainerStatuses", [])) if "terminated" not in main else None,
        preparing_since=_time(preparing.get("lastTransitionTime")) if preparing else None,
        volumes=_volumes(spec) if preparing else (),
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _exit(terminated: Document, created_at: datetime) -> Exit:
    return Exit(
        code=terminated["exitCode"],
        at=_time(terminated.get("finishedAt")) or created_at,
        oom_killed=terminated.get("reason") == "OOMKilled",
        termination_message=TerminationMessage.decode(terminated.get("message", "")),
    )


def _failed(containers: list[Document]) -> str | None:
    return next(
        (each["name"] for each in containers if each.get("state", {}).get("terminated", {}).get("exitCode")), None
    )


def _unschedulable(condition: Document) -> str | None:
    return condition.get("message", "no node fits") if condition.get("reason") == "Unschedulable" else None


def _waiting(containers: list[Document]) -> Cause | None:
    for container in containers:
        waiting = container.get("state", {}).get("waiting", {})
        if (reason := waiting.get("reason")) and reason not in _ORDINARY_WAITS:
            return Cause(reason=reason, message=waiting.get("message", reason))
    return None


def _storage_eviction(status: Document) -> str | None:
    detail: str = status.get("message", "")
    return (
        detail
        if status.get("reason") == "Evicted" and any(mark in detail for mark in _STORAGE_LIMIT_MESSAGES)
        else None
    )


def _disruption(condition: Document | None, status: Document) -> str | None:
    source = condition or (status if status.get("reason", "").startswith(_DISRUPTION_REASONS) else None)
    return f"{source.get('reason', 'Disrupted')}: {source.get('message', '')}" if source else None


def _volumes(spec: Document) -> tuple[str, ...]:
    return tuple(
        f"{kind} {volume[kind].get(key)!r}"
        for volume in spec.get("volumes", [])
        for kind, key in _VOLUME_KINDS.items()
        if kind in volume
    )
