"""Builds an attempt's driver pod, and the executor pod that Spark takes as its template."""

from dataclasses import dataclass, field
from typing import Literal

from xgbjob_api import protocol
from xgbjob_api.pod_settings import PodTemplate
from xgbjob_api.spec import API_VERSION, GROUP, KIND, JobSpec
from xgbjob_api.status import Run
from xgbjob_operator import names
from xgbjob_operator.facts import Document, Job
from xgbjob_operator.volumes import claim_volumes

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


def owned_by(job: Job) -> list[Document]:
    return [{"apiVersion": API_VERSION, "kind": KIND, "name": job.name, "uid": job.uid, "controller": True}]


def driver_pod(job: Job, spec: JobSpec, run: Run, defaults: PodDefaults) -> Document:
    assignment = protocol.Assignment(
        identity=job.identity(run.number, run.training_hash, run.created_at),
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
        "terminationMessagePath": protocol.REPORT_FILE,
    }
    volumes = [({"downwardAPI": {"items": [item]}}, {"mountPath": folder}), *claim_volumes(spec, writes_output=True)]
    metadata = {
        "name": run.driver_pod,
        "ownerReferences": owned_by(job),
        "annotations": {_ASSIGNMENT_ANNOTATION: assignment.model_dump_json()},
    }
    return _merged(_pod("driver", job, spec, run, defaults, container, volumes), {"metadata": metadata})


def executor_pod(job: Job, spec: JobSpec, run: Run, defaults: PodDefaults) -> Document:
    amounts = {"memory": spec.executor_memory} | (
        {names.GPU_RESOURCE: str(spec.executor_gpus)} if spec.executor_gpus else {}
    )
    container = {"resources": _resources(spec.executors.cores, amounts)}
    # NCCL passes data between GPUs through /dev/shm, of which a container otherwise has 64 MB.
    shared_memory = ({"emptyDir": {"medium": "Memory"}}, {"mountPath": "/dev/shm"})
    return _pod(
        "executor", job, spec, run, defaults, container, [shared_memory, *claim_volumes(spec, writes_output=False)]
    )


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
    volumes: list[tuple[Document, Document]],
) -> Document:
    """Three layers: defaults, the user's template, and what the job cannot work without."""
    template = spec.driver.pod_template if role == "driver" else spec.executors.pod_template
    sources, mounts = _named([({"emptyDir": {}}, {"mountPath": "/tmp"}), *volumes], template)
    main = _merged(
        {
            "imagePullPolicy": defaults.pull_policy,
            "env": [variable.as_written() for variable in spec.env],
            "envFrom": [source.as_written() for source in spec.env_from],
            "resources": {"requests": {"cpu": "100m" if role == "driver" else "200m"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
        },
        template.main_container,
        {
            "name": role,
            "image": spec.image or (defaults.gpu_image if spec.training_device == "cuda" else defaults.cpu_image),
            "volumeMounts": mounts,
        },
        container,
    )
    labels = {
        names.JOB_UID_LABEL: job.uid,
        names.JOB_LABEL: names.shortened(job.name),
        names.RUN_LABEL: run.id,
        names.ROLE_LABEL: role,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _merged(
            {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}},
            template.metadata.as_written(),
            {"namespace": job.namespace, "labels": labels},
        ),
        "spec": _merged(
            {
                # A Service named like one of Spark's or a cloud client's variables would otherwise set it.
                "enableServiceLinks": False,
                "securityContext": {
                    "runAsNonRoot": True,
                    "fsGroup": _IMAGE_GROUP,
                    "fsGroupChangePolicy": "OnRootMismatch",
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
            },
            {"imagePullSecrets": [{"name": name} for name in defaults.pull_secrets]} if defaults.pull_secrets else {},
            defaults.gpu_pod if role == "executor" and spec.executor_gpus else {},
            template.spec | {"containers": [main, *template.sidecars]},
            {
                "restartPolicy": "Never",
                "serviceAccountName": spec.service_account_name or names.DRIVER_ACCOUNT,
                "automountServiceAccountToken": role == "driver",
                "volumes": sources,
            },
        ),
    }


def _named(volumes: list[tuple[Document, Document]], template: PodTemplate) -> tuple[list[Document], list[Document]]:
    """The pod's volumes and the container's mounts, less those at whose path the template mounts its own."""
    taken = [mount.get("mountPath") for mount in template.main_container.get("volumeMounts", [])]
    kept = [(source, mount) for source, mount in volumes if mount["mountPath"] not in taken]
    return (
        [{"name": f"xgbjob-{index}"} | source for index, (source, _) in enumerate(kept)],
        [{"name": f"xgbjob-{index}"} | mount for index, (_, mount) in enumerate(kept)],
    )


def _merged(*layers: Document) -> Document:
    """Mappings merge by key, lists are joined, and otherwise the later layer wins."""
    merged: Document = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            if isinstance(below, dict) and isinstance(value, dict):
                value = _merged(below, value)
            elif isinstance(below, list) and isinstance(value, list):
                value = below + value
            merged[key] = value
    return merged
