"""Where a run's executors come from."""

from dataclasses import dataclass

from xgbjob.distributed import resources
from xgbjob.distributed.environment import CPU_WORKER_DEFAULTS, WORKER_DEFAULTS
from xgbjob_api.pod_settings import mebibytes
from xgbjob_api.spec import JobSpec

EXECUTOR_ENV = "spark.executorEnv."


@dataclass(frozen=True)
class SparkCluster:
    conf: dict[str, str]
    """The master, and Spark's other settings. They replace the job's defaults."""
    driver_host: str
    """The address of this process at which workers reach it."""
    workers: int
    cores: int
    """The most that each worker may use."""
    memory_bytes: int | None = None
    """The most that each executor may use, if the manifest or the pod sets a limit."""
    is_embedded: bool = True
    """Whether the workers share this machine. The wait for executor pods has no limit: deadlines are the operator's."""


def device_conf(spec: JobSpec) -> dict[str, str]:
    """Spark's settings that follow from the device."""
    variables = CPU_WORKER_DEFAULTS if spec.training_device == "cpu" else {}
    return {EXECUTOR_ENV + name: value for name, value in variables.items()}


def embedded(spec: JobSpec) -> SparkCluster:
    """Spark in one JVM on this machine, with a Python process for each worker."""
    workers, available = spec.executors.instances, resources.cpu_count()
    cores = max(1, min(spec.executors.cores or available, available // workers))
    memory = mebibytes(spec.executors.memory) * 2**20 if spec.executors.memory else None
    # The rest of `env` is meant for pods, and may name endpoints that only they can reach.
    tuning = {
        EXECUTOR_ENV + variable.name: variable.value
        for variable in spec.env
        if variable.name in WORKER_DEFAULTS and variable.value is not None
    }
    conf = {"spark.master": f"local[{workers * cores}]", "spark.driver.bindAddress": "127.0.0.1"}
    return SparkCluster(device_conf(spec) | tuning | spec.spark_conf | conf, "127.0.0.1", workers, cores, memory)
