"""What differs between a CPU and a GPU.

Asked for a GPU that it cannot use, XGBoost warns and trains on the CPU. So nothing here is taken on trust.
"""

import json
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from xgbjob.arrays import Array
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.runtime import DeviceKind


class Device:
    """The CPU, and the interface that a GPU has too."""

    kind: DeviceKind = "cpu"
    address = "cpu"
    """XGBoost's `device` parameter."""

    @property
    def name(self) -> str:
        with suppress(OSError):
            if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
                return found[1]
        return platform.processor() or platform.machine()

    def warm_up(self) -> None:
        """Does, in a thread of its own while the rows are read, what would slow the first round."""

    def put(self, array: Array) -> Any:
        return array

    def fetch(self, array: Any) -> Array:
        return np.asarray(array)

    def confirm(self, booster: xgboost.Booster) -> None:
        """Fails unless `booster` was trained here."""
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
        if used != self.address:
            raise _unavailable(f"XGBoost would train on {used}, not on {self.address}")


class Gpu(Device):
    kind: DeviceKind = "cuda"

    def __init__(self, ordinal: int) -> None:
        self.address = f"cuda:{ordinal}"
        self._ordinal = ordinal
        if not xgboost.build_info()["USE_CUDA"]:
            raise _unavailable("this XGBoost is built without CUDA; use the gpu image")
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

    def warm_up(self) -> None:
        # XGBoost's collective belongs to one thread, so this training involves no other worker.
        with _using_cuda():
            rows = self.put(np.eye(2, dtype=np.float32))
            booster = xgboost.train({"device": self.address}, xgboost.QuantileDMatrix(rows, np.arange(2)), 1)
            self.confirm(booster)
            self.fetch(booster.inplace_predict(rows))  # CuPy compiles a kernel for this.

    @property
    def name(self) -> str:
        return str(self._cupy.cuda.runtime.getDeviceProperties(self._ordinal)["name"].decode())

    def put(self, array: Array) -> Any:
        self._cupy.cuda.Device(self._ordinal).use()  # Each thread has a current device of its own.
        return self._cupy.asarray(np.ascontiguousarray(array))

    def fetch(self, array: Any) -> Array:
        return np.asarray(self._cupy.asnumpy(array))


@contextmanager
def _using_cuda() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, xgboost.core.XGBoostError) as error:
        raise _unavailable(f"CUDA does not work ({str(error).splitlines()[0]}); check the NVIDIA driver") from None


def _unavailable(why: str) -> Fault:
    return Fault(Reason.GPU_UNAVAILABLE, f"device is cuda, but {why}")


def open_device(kind: DeviceKind, gpu: int) -> Device:
    return Gpu(gpu) if kind == "cuda" else Device()
