"""Which model a job serves after it loses its status, and after a pin."""

import json
import random
from pathlib import Path

from tests.cluster.workbench import XGBJOB, Document, Workbench
from tests.harness import wait_until


def add_rows(folder: Path, seed: int) -> None:
    chance = random.Random(seed)
    rows = (f"{x:.3f},{3 * x + chance.gauss(0, 1):.2f}\n" for x in (chance.uniform(0, 50) for _ in range(400)))
    (folder / f"{seed}.csv").write_text("x,y\n" + "".join(rows))


def test_a_lost_status_a_pin_taken_off_and_each_runs_warnings(bench: Workbench, tmp_path: Path) -> None:
    (rows := bench.models / "rows").mkdir()
    add_rows(rows, 1)
    (rows / "skipped.json").write_text("{}")
    data, output = {"train": "pvc://models/rows", "label": "y"}, bench.models / "gated"
    job = bench.submit("gated", recipe=None, data=data, params={"n_estimators": 20}, accept={"threshold": 5})
    first = job.reaches("Succeeded")["result"]
    assert "skipped.json" in first["warnings"][0]

    def latest() -> Document:
        return dict(json.loads((output / "latest.json").read_text()))

    # The status is lost, and the clock that ranked the first run was a day ahead.
    add_rows(rows, 2)
    ahead = latest()
    ahead["run"]["sequence"] += 24 * 3600 * 10**6
    (output / "latest.json").write_text(json.dumps(ahead))
    removal = json.dumps([{"op": "remove", "path": "/status/run"}, {"op": "remove", "path": "/status/history"}])
    bench.kubectl("patch", "xgbjob", job.name, "--subresource=status", "--type=json", f"--patch={removal}")
    status = job.until(lambda status: "finishedAt" in status.get("run", {}), past_ends=True)
    accepted = status["result"]
    assert [run["reason"] for run in status["history"]] == ["Trained", "Superseded"]
    assert latest()["runId"] == accepted["runId"] != first["runId"]

    job.edit(params={"n_estimators": 1})
    refused = job.reaches("Failed", "NotAccepted")["run"]
    job.edit(output={"pin": refused["id"]})
    assert job.reaches("Succeeded", "Pinned")["result"]["metrics"] == refused["metrics"] == latest()["metrics"]

    job.edit(output={"pin": None})
    status = job.reaches("Failed", "NotAccepted")
    assert {each["type"] for each in status["conditions"] if each["status"] == "True"} == {"Stalled", "Failed"}
    assert (status["result"], latest()["runId"]) == (accepted, accepted["runId"])
    fetched = bench.cluster.run(XGBJOB, "get", job.name, "-n", bench.namespace, "--output", tmp_path)
    assert accepted["runId"] in fetched.stdout

    def warned() -> list[str]:
        events = bench.get("events", "--field-selector=reason=TrainingWarnings,type=Warning")["items"]
        return sorted(event["message"].splitlines()[0] for event in events if "skipped.json" in event["message"])

    runs = (first["runId"], accepted["runId"], refused["id"], status["run"]["id"])
    wait_until(lambda: warned() == sorted(f"Run {run}:" for run in runs), "one Event for each run that trained")
