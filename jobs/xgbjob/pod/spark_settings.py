"""Spark's settings for a driver in client mode, in a pod, with executor pods."""

from pathlib import Path

from xgbjob.distributed.spark_cluster import device_conf
from xgbjob_api.pod_settings import mebibytes
from xgbjob_api.protocol import GPU_VENDOR, Assignment
from xgbjob_api.spec import JobSpec

_DISCOVERY_SCRIPT = "/opt/xgbjob/discover-gpus"
_MIN_HEAP_MIB = 512  # Spark refuses much less.
_MAX_HEAP_MIB = 4096
_NEVER = str(2**31 - 1)


def _heap_mib(pod_memory: str) -> int:
    """The data never passes through the JVM, which needs room only for the model."""
    return min(max(mebibytes(pod_memory) // 8, _MIN_HEAP_MIB), _MAX_HEAP_MIB)


def executor_cores(spec: JobSpec) -> int:
    return spec.executors.cores or 1


def spark_settings(
    assignment: Assignment, spec: JobSpec, *, api_server: str, pod_name: str, template_file: Path
) -> dict[str, str]:
    # Spark overwrites these parts of its template with its own settings, so each is stated again.
    pod = assignment.executor_pod
    container = pod["spec"]["containers"][0]
    heap = _heap_mib(spec.executor_memory)
    kubernetes = {
        "namespace": pod["metadata"]["namespace"],
        "driver.pod.name": pod_name,
        "container.image": container["image"],
        "container.image.pullPolicy": container["imagePullPolicy"],
        "authenticate.executor.serviceAccountName": pod["spec"]["serviceAccountName"],
        "executor.podTemplateFile": str(template_file),
        "executor.podTemplateContainerName": container["name"],
        "executor.podNamePrefix": f"{assignment.identity.id}-{assignment.attempt}",
        "executor.request.cores": str(container["resources"]["requests"]["cpu"]),
        # The operator reads why an executor ended, and then deletes it.
        "executor.deleteOnTermination": "false",
        # With these off, Spark needs rights on pods and nothing else.
        "executor.disableConfigMap": "true",
        "driver.service.deleteOnTermination": "false",
        "driver.ownPersistentVolumeClaim": "false",
        "driver.reusePersistentVolumeClaim": "false",
        "allocation.batch.size": str(spec.executors.instances),
        "allocation.recoveryMode.enabled": "false",
    }
    settings = {
        "spark.master": f"k8s://{api_server}",
        "spark.driver.memory": f"{_heap_mib(spec.driver.memory)}m",
        "spark.authenticate": "true",
        "spark.executor.instances": str(spec.executors.instances),
        "spark.executor.cores": str(executor_cores(spec)),
        "spark.executor.memory": f"{heap}m",
        "spark.executor.memoryOverhead": f"{mebibytes(spec.executor_memory) - heap}m",
        # The operator decides when to give up, and says why.
        "spark.executor.maxNumFailures": _NEVER,
    }
    if spec.executor_gpus:
        settings |= {
            "spark.executor.resource.gpu.amount": str(spec.executor_gpus),
            "spark.executor.resource.gpu.vendor": GPU_VENDOR,
            "spark.executor.resource.gpu.discoveryScript": _DISCOVERY_SCRIPT,
            "spark.task.resource.gpu.amount": str(spec.executor_gpus),
        }
    settings |= {f"spark.kubernetes.{key}": value for key, value in kubernetes.items()}
    return settings | device_conf(spec) | spec.spark_conf
