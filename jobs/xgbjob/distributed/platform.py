"""Where a run's executors come from."""

import os
from dataclasses import dataclass

from xgbjob_api.spec import JobSpec


@dataclass(frozen=True)
class Platform:
    conf: dict[str, str]
    """The master, and Spark's other settings. They replace the job's defaults."""
    driver_host: str
    """The address of this process at which workers reach it."""
    workers: int
    cores: int
    """For each worker."""
    wait_for_executors: bool = False
    """Whether executors take a while to appear. The wait has no limit here: deadlines are the operator's."""


def embedded(spec: JobSpec) -> Platform:
    """Spark in one JVM on this machine, with a Python process for each worker."""
    workers = spec.executors.instances
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = max(1, min(spec.executors.cores or available, available // workers))
    conf = {"spark.master": f"local[{workers * cores}]", "spark.driver.bindAddress": "127.0.0.1"}
    return Platform(spec.spark_conf | conf, "127.0.0.1", workers, cores)
