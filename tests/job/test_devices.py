import json
import shutil
import subprocess

import numpy as np
import pytest
import xgboost

from tests.job.support import ROOT, command, job, manifest, on_workers, plan_of, predictions, saved, table
from xgbjob.distributed import collective
from xgbjob.training.devices import Device
from xgbjob.worker import work
from xgbjob_api.faults import Fault, Reason

HAS_GPU = (
    bool(shutil.which("nvidia-smi")) and b"GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
)
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no NVIDIA GPU")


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

    alone, plan = [], plan_of(job(saved(tmp_path / "a.csv", table())))
    first, _ = on_workers(2, lambda: work(plan, Warmed() if collective.rank() else Device(), 1, lambda _: None))
    assert (alone, first.workers) == ([3], 2)


def test_a_device_that_fails_to_warm_up_ends_the_run_with_its_own_fault(tmp_path):
    class Broken(Device):
        def warm_up(self):
            raise Fault(Reason.GPU_UNAVAILABLE, "no context")

    plan = plan_of(job(saved(tmp_path / "a.csv", table())))
    with pytest.raises(Fault, match="no context"):
        work(plan, Broken(), 1, lambda _: None)


@pytest.mark.spark
def test_cuda_without_a_gpu_fails_before_reading_and_publishes_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = command("run", ROOT / "examples/fare.yaml", "--output", tmp_path, "--device", "cuda", "--workers", 2)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("GPUUnavailable: device is cuda, but")
    assert "load" not in done.stderr.split("GPUUnavailable")[0]
    assert not list(tmp_path.rglob("*.ubj"))


@pytest.mark.gpu
@needs_gpu
def test_the_fare_recipe_trains_on_the_gpu_as_well_as_on_the_cpu(tmp_path):
    results = {}
    for device in ("cpu", "cuda"):
        done = command("run", ROOT / "examples/fare.yaml", "--output", tmp_path, "--device", device, "--json")
        assert done.returncode == 0, done.stderr
        results[device] = json.loads(done.stdout)
    assert results["cuda"]["device"] == "cuda"
    assert results["cuda"]["deviceName"] != results["cpu"]["deviceName"]
    assert results["cuda"]["metrics"]["rmse"] == pytest.approx(results["cpu"]["metrics"]["rmse"], rel=0.05)


@pytest.mark.gpu
@needs_gpu
def test_categories_tuning_and_early_stopping_on_the_gpu_give_a_model_for_any_machine(tmp_path):
    other = saved(tmp_path / "b.csv", table(500, 1))
    fields = {"device": "cuda", "tuning": {"grid": {"max_depth": [2, 4]}}, "earlyStoppingRounds": 5}
    written = job(saved(tmp_path / "a.csv", table(5000)), {"evaluation": other, "weight": "n"}, **fields)
    done = command("run", manifest(tmp_path / "job.yaml", written), "--json")
    assert done.returncode == 0, done.stderr
    scored = predictions(tmp_path / "models", other, tmp_path)
    rmse = ((scored["prediction"] - scored["y"].cast(float)) ** 2).mean() ** 0.5
    assert json.loads(done.stdout)["metrics"]["rmse"] == pytest.approx(rmse, rel=1e-4)
