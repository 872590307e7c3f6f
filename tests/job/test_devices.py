import shutil
import subprocess

import numpy as np
import pytest
import xgboost

from tests.job.support import ROOT, command, job, saved, table, trained
from xgbjob.distributed import collective
from xgbjob.training.devices import Device, Gpu, check_distinct
from xgbjob.training.errors import as_fault
from xgbjob_api.faults import Fault, Reason

HAS_GPU = (
    bool(shutil.which("nvidia-smi")) and b"GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
)


@pytest.mark.skipif(HAS_GPU, reason="XGBoost falls back only where there is no GPU")
@pytest.mark.filterwarnings("ignore:.*GPU")
def test_xgboosts_fallback_to_the_cpu_is_noticed():
    device = Device()
    device.address = "cuda:0"
    with pytest.raises(Fault, match="would train on cpu") as caught:
        device.confirm(xgboost.train({"device": "cuda:0"}, xgboost.DMatrix(np.eye(2), np.arange(2)), 1))
    assert caught.value.reason == Reason.GPU_UNAVAILABLE


def test_one_worker_may_warm_up_without_its_peers(tmp_path):
    class Warmed(Device):
        def warm_up(self):
            alone.append(xgboost.train({}, xgboost.DMatrix(np.eye(2), np.arange(2)), 3).num_boosted_rounds())

    alone = []
    first = trained(
        job(saved(tmp_path / "a.csv", table())), 2, device=lambda: Warmed() if collective.rank() else Device()
    )
    assert (alone, first.workers) == ([3], 2)


def test_a_device_that_fails_to_warm_up_ends_the_run_with_its_own_fault(tmp_path):
    class Broken(Device):
        def warm_up(self):
            raise Fault(Reason.GPU_UNAVAILABLE, "no context")

    with pytest.raises(Fault, match="no context"):
        trained(job(saved(tmp_path / "a.csv", table())), device=Broken)


@pytest.mark.spark
def test_cuda_without_a_gpu_fails_before_reading_and_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = command("run", ROOT / "examples/fare.yaml", "--output", tmp_path, "--device", "cuda", "--workers", 2)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("GPUUnavailable: device is cuda, but")
    assert "load" not in done.stderr.split("GPUUnavailable")[0]
    assert not list(tmp_path.rglob("*.ubj"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[1:2:3] /src/objective/regression_obj.cu:97: cudaErrorIllegalAddress: an illegal access", Reason.ERROR),
        ("[1:2:3] /src/metric/../common/device_helpers.cuh:9: cudaErrorECCUncorrectable", Reason.ERROR),
        ("[1:2:3] /src/objective/init.cu:9: cudaErrorMemoryAllocation: out of memory", Reason.GPU_OUT_OF_MEMORY),
        ("[1:2:3] /src/collective/nccl_stub.cc:70: Failed to load NCCL from path: `x`", Reason.GPU_UNAVAILABLE),
        ("[1:2:3] /src/collective/coll.cu:7: NCCL failure: remote process exited", Reason.EXECUTOR_LOST),
        ("[1:2:3] /src/objective/regression_obj.cu:97: label must be positive", Reason.INVALID_SPEC),
    ],
)
def test_only_the_users_own_mistakes_are_final(text, reason):
    assert as_fault(xgboost.core.XGBoostError(text)).reason == reason


def test_two_workers_on_one_physical_gpu_are_refused():
    check_distinct(["a", "b", "c"])
    with pytest.raises(Fault, match=r"GPUUnavailable: .* workers 0 and 2 have the same physical GPU"):
        check_distinct(["a", "b", "a"])


def test_a_gpus_way_of_scoring_needs_no_peer_to_have_evaluation_rows(tmp_path):
    class ScoringAsAGpu(Device):
        predict = Gpu.predict

    path = saved(tmp_path / "a.csv", table(2000).with_row_index("time"))
    written = job(path, {"split": {"after": {"column": "time", "value": "1800"}}})
    assert trained(written, 2, device=ScoringAsAGpu).evaluation.metrics == trained(written, 2).evaluation.metrics
