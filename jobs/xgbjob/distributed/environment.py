"""The variables that native libraries read once, as they load."""

from collections.abc import Mapping

WORKER_DEFAULTS = {
    # OpenMP's threads spin for milliseconds by default, which is ruinous when something else wants the cores.
    "GOMP_SPINCOUNT": "3000",
    # Nothing here multiplies large matrices, and OpenBLAS's idle threads would spin on the cores that we need.
    "OPENBLAS_NUM_THREADS": "1",
    # Without it, NCCL fails with no word of why.
    "NCCL_DEBUG": "WARN",
}
"""Set before a worker's interpreter starts, so the dynamic loader's variables may stand here too."""

CPU_WORKER_DEFAULTS = {
    # Polars' allocator hands freed pages back from threads that a fork loses, so it has to do that at once. That
    # slows reading a little, so a GPU worker, whose matrix needs no host memory, goes without.
    "_RJEM_MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0",
}

THREAD_VARIABLES = ("OMP_NUM_THREADS", "POLARS_MAX_THREADS")
"""They size the pools of XGBoost and pyarrow, and of Polars."""


def missing_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    """The defaults for which the user has no value of their own."""
    missing = {name: value for name, value in WORKER_DEFAULTS.items() if name not in environment}
    if "OMP_WAIT_POLICY" in environment:  # A spin count would overrule it.
        missing.pop("GOMP_SPINCOUNT", None)
    return missing


def thread_limits(environment: Mapping[str, str], threads: int) -> dict[str, str]:
    """Values that hold every pool to `threads`, or to less where `environment` already does."""
    given = {name: environment.get(name, "") for name in THREAD_VARIABLES}
    return {
        name: value if value.isdecimal() and 0 < int(value) < threads else str(threads) for name, value in given.items()
    }
