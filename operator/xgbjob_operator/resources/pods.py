"""Builds an attempt's driver pod, and the executor pod that Spark takes as its template."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from xgbjob_api import protocol
from xgbjob_api.base import Document
from xgbjob_api.locations import claim_of
from xgbjob_api.mounts import Mount, claim_mount, with_mounts
from xgbjob_api.pod_layers import base_container, base_pod_spec, merged
from xgbjob_api.runs import digest
from xgbjob_api.spec import GROUP, JobSpec
from xgbjob_api.status import Run
from xgbjob_operator.lifecycle.facts import Job
from xgbjob_operator.resources import names, scratch
from xgbjob_operator.resources.metadata import owner_references

_ASSIGNMENT_ANNOTATION = f"{GROUP}/assignment"
_IMAGE_GROUP = 10001


@dataclass(frozen=True)
class PodDefaults:
    """What the chart sets for every job's pods."""

    cpu_image: str
    gpu_image: str
    pull_policy: str = "IfNotPresent"
    pull_secrets: tuple[str, ...] = ()
    gpu_pod: Document = field(default_factory=dict)
    """Fields of a pod's spec, for executors that hold a GPU."""

    @cached_property
    def images_hash(self) -> str:
        """Noted on each driver. A pod's own fields would not tell, since admission may rewrite them."""
        return digest([self.cpu_image, self.gpu_image, self.pull_policy, self.pull_secrets])[:16]


def driver_pod(job: Job, spec: JobSpec, run: Run, defaults: PodDefaults) -> Document:
    assignment = protocol.Assignment(
        identity=job.identity(run),
        attempt=run.attempt,
        spec=spec.as_written(),
        executor_pod=executor_pod(job, spec, run, defaults),
    )
    # A file made from an annotation, because the kubelet would expand $(...) in a variable or an argument.
    folder, _, file = protocol.ASSIGNMENT_FILE.rpartition("/")
    item = {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{_ASSIGNMENT_ANNOTATION}']"}}
    container = {
        "args": ["python", "-m", "xgbjob.pod"],
        "env": [
            {"name": protocol.POD_NAME_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": protocol.POD_IP_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        ],
        "resources": _resources(spec.driver.cores, {"memory": spec.driver.memory}),
        "terminationMessagePath": protocol.TERMINATION_MESSAGE_FILE,
    }
    mounts = [
        Mount({"downwardAPI": {"items": [item]}}, {"mountPath": folder}),
        *_claim_mounts(spec, writes_output=True),
    ]
    metadata = {
        "name": run.driver_pod,
        "ownerReferences": owner_references(job),
        "annotations": {
            _ASSIGNMENT_ANNOTATION: assignment.model_dump_json(),
            names.IMAGES_ANNOTATION: defaults.images_hash,
        },
    }
    return merged(_pod("driver", job, spec, run, defaults, container, mounts), {"metadata": metadata})


def executor_pod(job: Job, spec: JobSpec, run: Run, defaults: PodDefaults) -> Document:
    amounts = {"memory": spec.executor_memory} | (
        {names.GPU_RESOURCE: str(spec.executor_gpus)} if spec.executor_gpus else {}
    )
    container = {"resources": _resources(spec.executors.cores, amounts)}
    # Lifts a container's 64 MB of /dev/shm, for libraries that use it within the pod. It does not speed up
    # training on several GPUs: between pods NCCL uses TCP, even on one node.
    shared_memory = Mount({"emptyDir": {"medium": "Memory"}}, {"mountPath": "/dev/shm"})
    mounts = [shared_memory, scratch.MOUNT, *_claim_mounts(spec, writes_output=False)]
    return scratch.with_variables(_pod("executor", job, spec, run, defaults, container, mounts))


def _claim_mounts(spec: JobSpec, *, writes_output: bool) -> list[Mount]:
    output = claim_of(spec.output.uri)
    claims = {claim_of(location) for location in spec.data.locations} | {output if writes_output else None}
    return [
        claim_mount(claim, is_output=claim == output, writes=writes_output and claim == output)
        for claim in sorted(filter(None, claims))
    ]


def _resources(cores: int | None, amounts: dict[str, str]) -> Document:
    # No CPU limit: one thread that is throttled holds up every worker.
    return {"requests": amounts | ({"cpu": str(cores)} if cores else {}), "limits": amounts}


def _pod(
    role: Literal["driver", "executor"],
    job: Job,
    spec: JobSpec,
    run: Run,
    defaults: PodDefaults,
    container: Document,
    mounts: list[Mount],
) -> Document:
    """Three layers: defaults, the user's template, and what the job cannot work without."""
    template = spec.driver.pod_template if role == "driver" else spec.executors.pod_template
    image = spec.image or (defaults.gpu_image if spec.training_device == "cuda" else defaults.cpu_image)
    main = merged(
        base_container(spec),
        {
            "imagePullPolicy": defaults.pull_policy,
            "resources": {"requests": {"cpu": "100m" if role == "driver" else "200m"}},
            "securityContext": {"readOnlyRootFilesystem": True},
        },
        template.main_container,
        {"name": role, "image": image},
        container,
    )
    pod_spec = merged(
        base_pod_spec(),
        {"securityContext": {"fsGroup": _IMAGE_GROUP, "fsGroupChangePolicy": "OnRootMismatch"}},
        {"imagePullSecrets": [{"name": name} for name in defaults.pull_secrets]} if defaults.pull_secrets else {},
        defaults.gpu_pod if role == "executor" and spec.executor_gpus else {},
        template.spec | {"containers": [main, *template.sidecars]},
        {
            "restartPolicy": "Never",
            "serviceAccountName": spec.service_account_name or names.DRIVER_ACCOUNT,
            "automountServiceAccountToken": role == "driver",
        },
    )
    labels = {
        names.JOB_UID_LABEL: job.uid,
        names.JOB_LABEL: names.truncated(job.name),
        names.RUN_LABEL: run.id,
        names.ROLE_LABEL: role,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": merged(
            {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
            template.metadata.as_written(),
            {"namespace": job.namespace, "labels": labels},
        ),
        "spec": with_mounts(pod_spec, [Mount({"emptyDir": {}}, {"mountPath": "/tmp"}), *mounts]),
    }
