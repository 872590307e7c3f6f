"""What differs between a CPU and a GPU.

Asked for a GPU that it cannot use, XGBoost warns and trains on the CPU. So nothing here is taken on trust.
"""

import json
import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from xgbjob.tasks.task import Array
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.operation import Device


class Processor:
    """The CPU, and the interface that a GPU has too."""

    kind: Device = "cpu"
    address = "cpu"
    """XGBoost's `device` parameter."""

    @property
    def name(self) -> str:
        with suppress(OSError):
            if found := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
                return found[1]
        return platform.processor() or platform.machine()

    def put(self, array: Array) -> Any:
        return array

    def fetch(self, array: Any) -> Array:
        return np.asarray(array)

    def confirm(self, booster: xgboost.Booster) -> None:
        """Fails unless `booster` was trained here."""
        used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
        if used != self.address:
            raise _unavailable(f"XGBoost would train on {used}, not on {self.address}")


class Gpu(Processor):
    kind: Device = "cuda"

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
        try:
            if ordinal >= (visible := cupy.cuda.runtime.getDeviceCount()):
                raise _unavailable(f"a worker needs GPU {ordinal}, and only {visible} can be seen; each needs its own")
            cupy.cuda.Device(ordinal).use()
            rows = xgboost.QuantileDMatrix(self.put(np.eye(2, dtype=np.float32)), np.arange(2))
            self.confirm(xgboost.train({"device": self.address}, rows, 1))
        except (RuntimeError, xgboost.core.XGBoostError) as error:
            raise _unavailable(f"CUDA does not work ({str(error).splitlines()[0]}); check the NVIDIA driver") from None

    @property
    def name(self) -> str:
        return str(self._cupy.cuda.runtime.getDeviceProperties(self._ordinal)["name"].decode())

    def put(self, array: Array) -> Any:
        return self._cupy.asarray(np.ascontiguousarray(array))

    def fetch(self, array: Any) -> Array:
        return np.asarray(self._cupy.asnumpy(array))


def _unavailable(why: str) -> Fault:
    return Fault(Reason.GPU_UNAVAILABLE, f"device is cuda, but {why}")


def open_device(kind: Device, gpu: int) -> Processor:
    return Gpu(gpu) if kind == "cuda" else Processor()
