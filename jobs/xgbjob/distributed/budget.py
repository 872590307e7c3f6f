"""A worker's share of the cores, the memory and the scratch space."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from xgbjob.distributed import resources
from xgbjob.distributed.spark_cluster import SparkCluster
from xgbjob_api.protocol import SCRATCH_LIMIT_VARIABLE

# An executor's JVM only sends heartbeats during a stage. Their garbage slowly fills its first heap, which it sizes
# at a 64th of the container's memory.
_JVM_GROWTH_BYTES = 128 * 2**20
_JVM_GROWTH_SHARE = 1 / 64
# The kubelet evicts a pod whose volume outgrows its limit, with no error that a worker could report.
_USABLE_SHARE_OF_SCRATCH_LIMIT = 0.95


@dataclass(frozen=True)
class Budget:
    threads: int
    memory_bytes: int
    scratch_bytes: int


def _scratch_bytes(folder: Path) -> int:
    free, limit = shutil.disk_usage(folder).free, int(os.environ.get(SCRATCH_LIMIT_VARIABLE) or 0)
    return min(free, int(limit * _USABLE_SHARE_OF_SCRATCH_LIMIT)) if limit else free


def share_of_machine(cluster: SparkCluster, scratch: Path) -> Budget:
    """For embedded workers. The driver measures it, before any of them has taken anything."""
    memory = resources.available_memory() // cluster.workers
    return Budget(
        threads=max(1, min(cluster.cores, resources.cpu_count() // cluster.workers)),
        memory_bytes=min(memory, cluster.memory_bytes or memory),
        scratch_bytes=_scratch_bytes(scratch) // cluster.workers,
    )


def rest_of_container(cores: int, memory_limit: int | None, scratch: Path) -> Budget:
    """For the one worker of an executor pod, which measures it itself."""
    headroom = resources.cgroup_memory_headroom()
    memory = resources.anonymous_memory() + (resources.available_memory() if headroom is None else headroom)
    memory = min(memory, memory_limit or memory)
    return Budget(
        threads=min(cores, resources.cpu_count()),
        memory_bytes=max(0, int(memory * (1 - _JVM_GROWTH_SHARE)) - _JVM_GROWTH_BYTES),
        scratch_bytes=_scratch_bytes(scratch),
    )
