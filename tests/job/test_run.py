"""`xgbjob run`, on a real embedded Spark."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.job.support import ROOT, command, job, manifest, real, saved, table
from xgbjob_api.recipes import PREPARED_FARE_COLUMNS

pytestmark = pytest.mark.spark


def run(path, *options, status=0):
    done = command("run", path, "--json", *options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def booster_rmse(result, frame, label):
    booster = xgboost.Booster(model_file=result["modelUri"])
    return np.sqrt(np.mean((booster.predict(xgboost.DMatrix(frame[booster.feature_names])) - frame[label]) ** 2))


@pytest.mark.parametrize("workers", [1, 2])
def test_the_fare_recipe_on_real_trips(workers, tmp_path):
    written = job(real("fare/taxi_tsmall.csv"), {"evaluation": real("fare/taxi_esmall.csv")}, recipe="fare")
    result = run(manifest(tmp_path / "fare.yaml", written), "--workers", workers)
    assert result["rows"] == {"train": 8000, "evaluation": 2000, "dropped": 0, "droppedBy": {}}
    assert (result["device"], result["workers"]) == ("cpu", workers)
    assert result["metrics"]["rmse"] <= 2.10
    trips = pd.read_csv(real("fare/taxi_esmall.csv"), names=[*PREPARED_FARE_COLUMNS, "h_distance"])
    assert booster_rmse(result, trips, "fare_amount") == pytest.approx(result["metrics"]["rmse"], rel=1e-6)


@pytest.mark.parametrize("workers", [1, 2])
def test_the_rental_recipe_on_real_rentals(workers, tmp_path):
    written = job(real("rental/hour_train.csv"), {"evaluation": real("rental/hour_test.csv")}, recipe="rental")
    result = run(manifest(tmp_path / "rental.yaml", written), "--workers", workers)
    assert (result["params"]["max_depth"], result["params"]["n_estimators"]) == (5, 100)
    assert result["metrics"]["rmse"] <= 42.5
    hours = pd.read_csv(real("rental/hour_test.csv"))
    assert booster_rmse(result, hours, "cnt") == pytest.approx(result["metrics"]["rmse"], rel=1e-6)


@pytest.mark.parametrize(
    ("recipe", "train", "evaluation", "most"),
    [
        ("rental", "rental/hour_train.csv", "rental/hour_test.csv", 37.5),
        ("fare", "fare/taxi_tsmall.csv", "fare/taxi_esmall.csv", 1.80),
    ],
)
def test_auto_tuning_beats_the_recipes(recipe, train, evaluation, most, tmp_path):
    written = job(real(train), {"evaluation": real(evaluation)}, recipe=recipe, tuning={"strategy": "auto"})
    assert run(manifest(tmp_path / "job.yaml", written))["metrics"]["rmse"] <= most


def test_the_life_of_an_output_location(tmp_path):
    path, latest = tmp_path / "job.yaml", tmp_path / "models/latest.json"
    saved(tmp_path / "in/a.csv", table())
    written = job("in", accept={"maxRegressionPercent": 5})
    first = run(manifest(path, written))
    assert first["modelUri"].startswith(f"{tmp_path}/models/runs/{first['runId']}/")
    assert first == json.loads(latest.read_text())
    assert first == json.loads((tmp_path / "models/runs" / first["runId"] / "result.json").read_text())
    assert run(path) == first

    saved(tmp_path / "in/b.csv", table(2000, 1))
    second = run(path)
    assert second["baseline"]["runId"] == first["runId"]
    assert second["baseline"]["metrics"]["rmse"] > second["metrics"]["rmse"]

    assert not run(manifest(path, written | {"params": {"n_estimators": 1}}), status=3)["accepted"]
    assert json.loads(latest.read_text()) == second

    run(manifest(path, written | {"output": {"uri": "models", "pin": first["runId"]}}))
    assert json.loads(latest.read_text())["modelUri"] == first["modelUri"]
    assert command("run", manifest(path, written, name="other")).returncode == 2


def test_one_workers_fault_is_told_in_a_line(tmp_path):
    path = saved(tmp_path / "a.csv", table(4000).sort("y", descending=True))
    written = job(path, {"derive": {"z": "y + 8"}, "label": "z"}, params={"objective": "count:poisson"})
    done = command("run", manifest(tmp_path / "job.yaml", written), "--workers", 2, "--json")
    assert (done.returncode, done.stdout) == (2, "")
    *progress, last = done.stderr.splitlines()
    assert "label must be" in last
    assert all(len(line.split()) <= 3 for line in progress)


def descendants(pid):
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("victim", "sent", "status"),
    [
        ("worker", signal.SIGKILL, 1),
        ("command", signal.SIGKILL, -signal.SIGKILL),
        ("command", signal.SIGTERM, 143),
        ("command", signal.SIGINT, 130),
    ],
)
def test_a_killed_process_leaves_no_process_or_file_behind(victim, sent, status, tmp_path):
    path = manifest(tmp_path / "job.yaml", job("sample://fare", recipe="fare", params={"n_estimators": 10**6}))
    line = [sys.executable, "-m", "xgbjob", "run", path, "--workers", "2"]
    (temporary := tmp_path / "tmp").mkdir()
    environment = os.environ | {"XGBJOB_LOG_FORMAT": "json", "TMPDIR": str(temporary)}
    # A shell's background jobs inherit an ignored SIGINT.
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=interruptible
    ) as process:
        assert any(json.loads(line)["stage"] == "train" for line in process.stderr)
        family = list(descendants(process.pid))
        (scratch,) = temporary.rglob("xgbjob-worker-1-*")
        os.kill(int(scratch.name.rpartition("-")[2]) if victim == "worker" else process.pid, sent)
        assert process.wait(60) == status
        told = process.stderr.read()
    assert ("ExecutorLost" in told) == (victim == "worker")
    if status > 0:
        assert not any(temporary.iterdir())
    deadline = time.monotonic() + 30
    while any(map(is_running, family)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not any(temporary.iterdir())


def test_a_terminal_shows_bars_and_a_table(tmp_path):
    ours, theirs = pty.openpty()
    line = [sys.executable, "-m", "xgbjob", "run", ROOT / "examples/rental.yaml", "--output", tmp_path]
    with subprocess.Popen(line, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    assert process.returncode == 0
    assert all(part in screen.decode() for part in ("━", "tune", "rmse", "model.ubj"))
    assert b"WARN" not in screen


@pytest.mark.services
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_outside_the_checkout(source, tmp_path):
    def uv(*arguments):
        subprocess.run([ROOT / ".tools/uv/bin/uv", "--quiet", *arguments], check=True, cwd=tmp_path)

    uv("venv", "--python", sys.executable, "venv")
    if source == "wheel":
        uv("build", "--wheel", "--python", sys.executable, "--out-dir", "dist", ROOT)
    uv(
        "pip",
        "install",
        "--python",
        "venv/bin/python",
        *(tmp_path.glob("dist/*.whl") if source == "wheel" else [f"git+file://{ROOT}"]),
    )
    line = [
        "venv/bin/xgbjob",
        "run",
        manifest(tmp_path / "job.yaml", job("sample://rental", recipe="rental")),
        "--json",
    ]
    java = {"JAVA_HOME": str(bundled)} if (bundled := Path(sys.prefix, "jre")).exists() else {}
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, env=os.environ | java)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["metrics"]["r2"] > 0.9
