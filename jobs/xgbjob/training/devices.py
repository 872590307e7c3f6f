"""What differs between a CPU and a GPU.

Asked for a GPU that it cannot use, XGBoost warns and trains on the CPU. So nothing here is taken on trust.
"""

import json
import os
import platform
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from xgbjob.arrays import Array, Matrix
from xgbjob.distributed import collective
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.runtime import DeviceKind


class Device:
    """The CPU, and the interface that a GPU has too."""

    kind: DeviceKind = "cpu"
    address = "cpu"
    """XGBoost's `device` parameter."""
    uses_host_memory = True
    """Whether the quantised matrix is in the worker's own memory, where the order of its rows matters."""

    @property
    def name(self) -> str:
        with suppress(OSError):
            if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
                return found[1]
        return platform.processor() or platform.machine()

    def check_peers(self) -> None:
        """Fails unless the workers' devices can train together. All call it together, before they read."""

    def warm_up(self) -> None:
        """Does, in a thread of its own while the rows are read, what would slow the first round."""

    def free_memory(self, host: int) -> int:
        """The bytes that are left for training, when `host` are left of the worker's own memory."""
        return host

    def put(self, features: Matrix) -> Any:
        return features

    def predict(self, booster: xgboost.Booster, features: Matrix) -> Array:
        return np.asarray(booster.inplace_predict(features))

    def confirm(self, booster: xgboost.Booster) -> None:
        """Fails unless `booster` was trained here."""
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
        if used != self.address:
            raise _unavailable(f"XGBoost would train on {used}, not on {self.address}")


class Gpu(Device):
    """CuPy only allocates and copies here. Its first kernel would cost each pod seconds to compile."""

    kind: DeviceKind = "cuda"
    uses_host_memory = False

    def __init__(self, ordinal: int, scratch: Path) -> None:
        self.address = f"cuda:{ordinal}"
        self._ordinal = ordinal
        if not xgboost.build_info()["USE_CUDA"]:
            raise _unavailable("this XGBoost is built without CUDA; use the gpu image")
        # CuPy makes its cache folder as it loads, by default in a home folder that may be read-only.
        os.environ["CUPY_CACHE_DIR"] = str(scratch / "cupy")
        try:
            import cupy
        except ImportError:
            raise _unavailable(
                "CuPy is not installed; use the gpu image, or install xgbjob with its gpu extra"
            ) from None
        self._cupy = cupy
        with _using_cuda():
            if ordinal >= (visible := cupy.cuda.runtime.getDeviceCount()):
                raise _unavailable(f"a worker needs GPU {ordinal}, and only {visible} can be seen; each needs its own")

    @property
    def _properties(self) -> Any:
        return self._cupy.cuda.runtime.getDeviceProperties(self._ordinal)

    @property
    def name(self) -> str:
        return str(self._properties["name"].decode())

    def check_peers(self) -> None:
        if collective.world_size() > 1:
            # CuPy cuts a UUID short at a zero byte. The bus then tells apart what is left.
            check_distinct(collective.all_gather((self._properties["uuid"][:16], self._properties["pciBusID"])))
            self._trial()  # In the collective, so it starts NCCL.

    def warm_up(self) -> None:
        # XGBoost's collective belongs to one thread, so this training involves no other worker.
        with _using_cuda():
            self._trial()

    def _trial(self) -> None:
        rows = np.eye(2, dtype=np.float32)
        booster = xgboost.train({"device": self.address}, xgboost.QuantileDMatrix(self.put(rows), np.arange(2)), 1)
        self.confirm(booster)
        self.predict(booster, rows)

    def free_memory(self, host: int) -> int:
        return int(self._cupy.cuda.Device(self._ordinal).mem_info[0])

    def put(self, features: Matrix) -> Any:
        self._cupy.cuda.Device(self._ordinal).use()  # Each thread has a current device of its own.
        # cupy.asarray would first make a pinned copy on the host, and keep its memory.
        copy = self._cupy.empty(features.shape, features.dtype)
        copy.set(np.ascontiguousarray(features))
        return copy

    def predict(self, booster: xgboost.Booster, features: Matrix) -> Array:
        # inplace_predict would copy its result with a CuPy kernel.
        names, types = booster.feature_names, booster.feature_types
        matrix = partial(xgboost.DMatrix, feature_names=names, feature_types=types, enable_categorical=True)
        return collective.alone(lambda: booster.predict(matrix(self.put(features))))


def check_distinct(gpus: Sequence[Hashable]) -> None:
    """NCCL refuses two workers on one physical GPU, but only once they have read all their rows."""
    for rank, gpu in enumerate(gpus):
        if (first := gpus.index(gpu)) < rank:
            raise _unavailable(
                f"workers {first} and {rank} have the same physical GPU, as under time-slicing or MIG, and each needs"
                " its own; lower executors.instances, or keep the executors apart with podAntiAffinity"
            )


@contextmanager
def _using_cuda() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, xgboost.core.XGBoostError) as error:
        raise _unavailable(f"CUDA does not work ({str(error).splitlines()[0]}); check the NVIDIA driver") from None


def _unavailable(why: str) -> Fault:
    return Fault(Reason.GPU_UNAVAILABLE, f"device is cuda, but {why}")


def open_device(kind: DeviceKind, gpu: int, scratch: Path) -> Device:
    return Gpu(gpu, scratch) if kind == "cuda" else Device()
