"""The fields of a spec that say where and how a job runs, rather than what it learns."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from xgbjob_api.base import Name, SpecModel, rules
from xgbjob_api.locations import DNS_NAME
from xgbjob_api.pod_settings import MEMORY_RULE, EnvSource, EnvVar, Memory, PodTemplate

DeviceKind = Literal["cpu", "cuda"]

CUDA_NEEDS_A_GPU = "device is cuda, so executors.gpus cannot be 0"

_YEAR = 366 * 24 * 3600

# The start of each Spark setting that placement, accounting or security rests on, and what to do instead.
_OWNED_CONF = {
    "spark.master": "it follows from where the job runs",
    "spark.remote": "it follows from where the job runs",
    "spark.submit.deployMode": "it follows from where the job runs",
    "spark.driver.host": "it follows from where the job runs",
    "spark.driver.bindAddress": "it follows from where the job runs",
    "spark.authenticate": "Spark's connections are always authenticated on a cluster",
    "spark.kubernetes.": "use image, serviceAccountName or executors.podTemplate",
    "spark.dynamicAllocation.": "workers train together, so their number is fixed by executors.instances",
    "spark.executor.instances": "use executors.instances",
    "spark.executor.cores": "use executors.cores",
    "spark.task.cpus": "use executors.cores",
    "spark.executor.memory": "use executors.memory",
    "spark.executor.pyspark.memory": "use executors.memory",
    "spark.memory.offHeap.": "use executors.memory",
    "spark.driver.memory": "use driver.memory",
    "spark.scheduler.minRegisteredResourcesRatio": "training always waits for all its executors",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "use startDeadlineSeconds",
    "spark.executor.resource.": "use executors.gpus",
    "spark.task.resource.": "use executors.gpus",
    "spark.executor.maxNumFailures": "use backoffLimit",
}
_OWNED_CONF_RULE = {
    "rule": f"self.all(key, {' && '.join(f'!key.startsWith({start!r})' for start in _OWNED_CONF)})",
    "message": f"these settings follow from other fields, and cannot be set: {'*, '.join(_OWNED_CONF)}*",
}


class Executors(SpecModel):
    model_config = rules(MEMORY_RULE)

    instances: int = Field(default=1, ge=1, le=1000)
    """How many workers train together, each in a pod of its own."""
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for each executor. A worker uses one, so add instances to use more. Default: 1 if device is cuda."""
    cores: int | None = Field(default=None, ge=1)
    """CPU cores for each executor. Default: in a pod, one thread and a request of 200m; in `xgbjob run`, an equal
    share of the machine's."""
    memory: Memory | None = None
    """The memory of each whole pod, most of which is left to the data; what does not fit spills to disk. Default:
    2Gi, or 4Gi with a GPU; in `xgbjob run`, an equal share of what is free."""
    pod_template: PodTemplate = Field(default_factory=PodTemplate)
    """Further settings of the executor pods, such as tolerations, priorityClassName or volumes."""

    @model_validator(mode="after")
    def _requested_cores_are_used(self) -> Self:
        requests = self.pod_template.main_container.get("resources", {}).get("requests")
        cpu = str(requests.get("cpu", "")) if isinstance(requests, dict) else ""
        found = re.fullmatch(r"([0-9]+(?:\.[0-9]*)?)(m?)", cpu)
        if not self.cores and found and float(found[1]) >= (2000 if found[2] else 2):
            raise ValueError(f"podTemplate requests {cpu} CPUs, but only one would train; set cores instead")
        return self


class Driver(SpecModel):
    model_config = rules(MEMORY_RULE)

    cores: int | None = Field(default=None, ge=1)
    """CPU cores to request. Default: 100m, as the driver mostly waits."""
    memory: Memory = "2Gi"
    """The memory of the whole pod."""
    pod_template: PodTemplate = Field(default_factory=PodTemplate)
    """Further settings of the driver pod."""


class RuntimeSpec(SpecModel):
    device: DeviceKind | None = None
    """What trains. A job for cuda fails rather than train on the CPU. Default: cuda when executors.gpus is 1."""
    executors: Executors = Field(default_factory=Executors)
    """The pods that read the data and train."""
    driver: Driver = Field(default_factory=Driver)
    """The pod that plans the run and publishes the model. It needs no GPU."""
    image: Name | None = None
    """The image of the driver and executors. Default: the chart's CPU or GPU image."""
    env: list[EnvVar] = []
    """Environment variables of the driver and executor pods, as in a container."""
    env_from: list[EnvSource] = []
    """Secrets and ConfigMaps that give the driver and executor pods their variables, as in a container."""
    service_account_name: str | None = Field(default=None, max_length=253, pattern=DNS_NAME)
    """The ServiceAccount of the driver and executors, for workload identity. Default: one that the operator makes."""
    spark_conf: dict[str, str] = Field(
        default={}, max_length=200, json_schema_extra={"x-kubernetes-validations": [{**_OWNED_CONF_RULE}]}
    )
    """Further Spark settings. Those that follow from other fields, and all of spark.kubernetes, are refused."""
    suspend: bool = False
    """Frees an unfinished run's pods and starts no others. When it is unset again, the training starts over."""
    backoff_limit: int = Field(default=2, ge=0, le=100)
    """How often a run is retried after a failure that may pass. Preemption is not counted, nor is eviction, unless
    it is for a pod's own storage limit."""
    start_deadline_seconds: int = Field(default=900, ge=1, le=_YEAR)
    """How long an attempt may take to get its driver and all its executors, before the run fails."""
    progress_deadline_seconds: int = Field(default=1800, ge=10, le=_YEAR)
    """How long a started attempt may report no progress, before it is ended and retried."""
    active_deadline_seconds: int | None = Field(default=None, ge=1, le=_YEAR)
    """How long a run may take with all its attempts, counted from its start or from when it was resumed."""

    @field_validator("spark_conf")
    @classmethod
    def _leaves_our_settings(cls, conf: dict[str, str]) -> dict[str, str]:
        for key in conf:
            for start, advice in _OWNED_CONF.items():
                if key.strip().startswith(start):
                    raise ValueError(f"{key!r} cannot be set; {advice}")
        return conf

    @model_validator(mode="after")
    def _cuda_has_a_gpu(self) -> Self:
        if self.device == "cuda" and self.executors.gpus == 0:
            raise ValueError(CUDA_NEEDS_A_GPU)
        return self

    @property
    def training_device(self) -> DeviceKind:
        return self.device or ("cuda" if self.executors.gpus else "cpu")

    @property
    def executor_gpus(self) -> int:
        return self.executors.gpus or int(self.device == "cuda")

    @property
    def executor_memory(self) -> str:
        return self.executors.memory or ("4Gi" if self.executor_gpus else "2Gi")
