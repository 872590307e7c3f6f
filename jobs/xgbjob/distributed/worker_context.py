"""What a function that runs on the workers is given."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from xgbjob_api.result import Progress


@dataclass(frozen=True)
class WorkerContext:
    threads: int
    """How many threads may be busy at once."""
    gpu: int
    """The ordinal of its GPU, should it use one."""
    memory_bytes: int
    """How large the worker's process may grow."""
    scratch: Path
    """An empty folder of its own on a local disk, which is deleted afterwards."""
    scratch_bytes: int
    """How much it may write there."""
    on_progress: Callable[[Progress], None]
    """Reaches the driver from the first worker, and does nothing on the others."""
    scratch_is_memory: bool = False
    """Whether `scratch` is on a tmpfs, so that what is written there counts against `memory_bytes`."""
