"""The fields of a spec that say where and how a job runs, rather than what it learns."""

from typing import Literal, Self

from pydantic import Field, model_validator

from xgbjob_api.base import Name, Written
from xgbjob_api.params import FreeMap

Device = Literal["cpu", "cuda"]


class Executors(Written):
    instances: int = Field(default=1, ge=1, le=1000)
    """How many workers train together, each in a pod of its own."""
    gpus: int | None = Field(default=None, ge=0, le=1)
    """GPUs for each executor. A worker uses one, so add instances to use more. Default: 1 if device is cuda."""
    cores: int | None = Field(default=None, ge=1)
    """CPU cores for each executor. Default: 1 in a pod; in `xgbjob run`, an equal share of the machine's."""


class Operation(Written):
    device: Device | None = None
    """What trains. A job for cuda fails rather than train on the CPU. Default: cuda when executors.gpus is 1."""
    executors: Executors = Field(default_factory=Executors)
    """The pods that read the data and train."""
    image: Name | None = None
    """The image of the driver and executors. Default: the chart's CPU or GPU image."""
    env: list[FreeMap] = []
    """Environment variables of the driver and executors, as in a container."""
    spark_conf: dict[str, str] = {}
    """Further Spark settings."""

    @model_validator(mode="after")
    def _cuda_has_a_gpu(self) -> Self:
        if self.device == "cuda" and self.executors.gpus == 0:
            raise ValueError("device is cuda, so executors.gpus cannot be 0")
        return self

    @property
    def training_device(self) -> Device:
        return self.device or ("cuda" if self.executors.gpus else "cpu")
