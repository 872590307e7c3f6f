"""A model's life when it is run from Git, as Helm, Argo CD's health check and Prometheus see it."""

import fcntl
import json
import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from tests.cluster.workbench import XGBJOB, Document, Job, Operator, Workbench, manifest
from tests.harness import argo, wait_until
from tests.harness.layout import CHART, OPERATOR_NAMESPACE, RELEASE
from tests.harness.prometheus import Prometheus, scraping
from tests.harness.tools import prometheus_binary

ZONE = "Asia/Kathmandu"
SPEC = {
    "recipe": None,
    "data": {"train": "pvc://models/months", "label": "y", "window": {"train": 1, "evaluation": 1}},
    "params": {"n_estimators": 20},
    # A fake GPU that is held and not used, so that there are GPU hours to count.
    "device": "cpu",
    "executors": {"gpus": 1},
}


@pytest.fixture
def prometheus(bench: Workbench, tmp_path: Path) -> Iterator[Prometheus]:
    with scraping(bench.cluster, tmp_path) as running:
        yield running


@pytest.fixture
def reinstalled(bench: Workbench, operator: Operator) -> Iterator[None]:
    """Whatever a test does to the release, the next finds it as usual."""
    yield
    bench.cluster.install_chart()
    operator.await_replicas()


def add_month(bench: Workbench, month: int, slope: int = 3) -> None:
    chance, folder = random.Random(month), bench.models / "months"
    folder.mkdir(exist_ok=True)
    rows = (f"{x},{slope * x + chance.gauss(0, 1):.2f}\n" for x in chance.choices(range(50), k=500))
    (folder / f"2030-{month:02}.csv").write_text("x,y\n" + "".join(rows))


def helm_install(bench: Workbench, folder: Path, job: Document, seconds: int) -> tuple[int, str]:
    """Of a release that holds only this job."""
    name = job["metadata"]["name"]
    (folder / name / "templates").mkdir(parents=True)
    (folder / name / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0"}))
    (folder / name / "templates/job.yaml").write_text(json.dumps(job, indent=1))
    options = [f"--namespace={bench.namespace}", "--wait", f"--timeout={seconds}s"]
    done = bench.cluster.run("helm", "install", name, folder / name, *options, check=False)
    return done.returncode, done.stderr


def skip_to_the_next_night(job: Job) -> None:
    """Leaves the status as an operator finds it after being down over a tick."""
    patch = {"status": {"schedule": {"nextRunAt": "2020-01-01T00:00:00Z"}}}
    job.bench.kubectl(
        "patch", "xgbjob", job.name, "--subresource=status", "--type=merge", f"--patch={json.dumps(patch)}"
    )


def end_of_run(job: Job, number: int) -> Document:
    return job.until(lambda status: status["run"]["number"] == number and "finishedAt" in status["run"], past_ends=True)


def health(job: Job) -> str:
    return argo.health(job.bench.get("xgbjob", job.name))[0]


def true_conditions(status: Document) -> dict[str, str]:
    return {each["type"]: each["lastTransitionTime"] for each in status["conditions"] if each["status"] == "True"}


def latest(job: Job) -> str:
    return json.loads((job.bench.models / job.name / "latest.json").read_text())["runId"]


def executors_made(bench: Workbench) -> int:
    """By the drivers of this namespace, according to the audit log."""
    driver = f'"username":"system:serviceaccount:{bench.namespace}:xgbjob-driver"'
    return sum(
        driver in line and '"verb":"create"' in line for line in bench.cluster.audit_log.read_text().splitlines()
    )


def assert_every_panel_has_data(prometheus: Prometheus, job: Job, since: float) -> None:
    variables = {"$namespace": job.bench.namespace, "$name": job.name, "$__range": "1h", "$__rate_interval": "1m"}
    boards = [json.loads(file.read_text()) for file in (CHART / "files/dashboards").glob("*.json")]
    targets = [target for board in boards for panel in board["panels"] for target in panel["targets"]]
    assert len(boards) == 2
    for target in targets:
        query = target["expr"].removesuffix(" or vector(0)")
        for variable, value in variables.items():
            query = query.replace(variable, value)
        if target["instant"]:
            points = [series["value"] for series in prometheus.query("query", query=query)["result"]]
        else:
            found = prometheus.query("query_range", query=query, start=since, end=time.time(), step=1)["result"]
            points = [point for series in found for point in series["values"]]
        assert any(value != "NaN" for _, value in points), query


@pytest.mark.usefixtures("reinstalled")
def test_a_models_life(bench: Workbench, operator: Operator, prometheus: Prometheus, tmp_path: Path) -> None:
    cluster, began, written = bench.cluster, time.time(), manifest("monthly", **SPEC)
    ours = f'namespace="{bench.namespace}", name="monthly"'

    # A first model. Helm's wait returns only once it is there.
    add_month(bench, 1)
    add_month(bench, 2)
    assert helm_install(bench, tmp_path, written, seconds=240) == (0, "")
    stored = bench.get("xgbjob", "monthly")
    job, first = Job(bench, "monthly", stored["metadata"]["uid"]), stored["status"]
    assert (latest(job), health(job)) == (first["result"]["runId"], "Healthy")

    # Nothing has drifted from what was applied.
    assert bench.kubectl("diff", "--server-side", "--filename=-", stdin=json.dumps(written)) == ""
    assert (stored["spec"], stored["metadata"]["generation"]) == (written["spec"], 1)

    # A harmless edit retrains nothing.
    add_month(bench, 3)
    tick = (datetime.now(UTC) + timedelta(seconds=65)).replace(second=0, microsecond=0)
    local = tick.astimezone(ZoneInfo(ZONE))
    retrain = {"schedule": f"{local.minute} {local.hour} * * *", "timeZone": ZONE}
    with (bench.models / "monthly/.lock").open() as lock:
        # A driver takes this lock to replace latest.json, so the next run lasts as long as this block.
        fcntl.flock(lock, fcntl.LOCK_EX)
        job.edit(retrain=retrain, accept={"maxRegressionPercent": 50}, executors={"memory": "1500Mi"})
        status = job.reaches("Succeeded")
        assert (status["run"], datetime.fromisoformat(status["schedule"]["nextRunAt"])) == (first["run"], tick)

        # While the clock runs up to the tick: Helm's wait does not succeed for a job that fails.
        code, complaint = helm_install(bench, tmp_path, manifest("broken", params={"max_dept": 3}), seconds=4)
        assert code != 0
        assert "broken" in complaint
        assert argo.health(bench.get("xgbjob", "broken"))[0] == "Degraded"

        # The new month is trained on at the tick. An upgrade, which replaces the operator, does not disturb that.
        running = job.until(lambda status: status["phase"] == "Running", past_ends=True)
        assert running["run"]["trigger"] == "Scheduled"
        assert datetime.fromisoformat(running["run"]["createdAt"]) - tick in [timedelta(seconds=s) for s in range(10)]
        assert (true_conditions(running), health(job)) == ({"Ready": true_conditions(first)["Ready"]}, "Healthy")
        wait_until(lambda: prometheus.values(f"xgbjob_run_progress_ratio{{{ours}}}"), "progress to be scraped")
        pods, leader = {pod["metadata"]["uid"] for pod in job.pods()}, operator.leader()
        toleration = {"key": "example.com/gpu-pool", "operator": "Exists"}
        cluster.install_chart(watchNamespaces=[bench.namespace], gpuPods={"tolerations": [toleration]})
        assert operator.await_replicas() != leader
        assert cluster.get("clusterrole", "xgbjob-operator") is None
        assert {pod["metadata"]["uid"] for pod in job.pods()} == pods
        prometheus.find_operators()

        # Meanwhile the first model can be had, from the claim that the driver holds.
        fetched = cluster.run(XGBJOB, "get", "monthly", "-n", bench.namespace, "--output", tmp_path / "model")
        assert first["result"]["runId"] in fetched.stdout
    second = end_of_run(job, 2)
    assert (second["reason"], second["run"]["attempt"], latest(job)) == ("Trained", 1, running["run"]["id"])
    assert second["result"]["baseline"]["runId"] == first["result"]["runId"]

    # A tick with no new data starts no executor.
    skip_to_the_next_night(job)
    third = end_of_run(job, 3)
    assert (third["reason"], third["result"], executors_made(bench)) == ("Unchanged", second["result"], 2)

    # A model of a corrupt month is refused, and the job stays Ready.
    add_month(bench, 4, slope=-3)
    add_month(bench, 5)
    skip_to_the_next_night(job)
    job.until(lambda status: status["run"]["number"] == 4, past_ends=True)
    job.pod_names("executor")
    assert toleration in job.pods("executor")[0]["spec"]["tolerations"]
    fourth = end_of_run(job, 4)
    assert (fourth["phase"], fourth["reason"], fourth["result"]) == ("Failed", "NotAccepted", second["result"])
    assert true_conditions(fourth).keys() == {"Ready", "Failed"}
    assert (true_conditions(fourth)["Ready"], health(job)) == (true_conditions(first)["Ready"], "Healthy")
    assert latest(job) == second["run"]["id"]
    wait_until(
        lambda: prometheus.values(f'ALERTS{{alertname="XGBJobModelRefused", {ours}}}'), "the alert to be pending"
    )

    # A rollback.
    job.edit(output={"pin": first["run"]["id"]})
    pinned = job.reaches("Succeeded", "Pinned")
    assert (pinned["result"], latest(job), executors_made(bench)) == (first["result"], first["run"]["id"], 3)
    assert [run["reason"] for run in pinned["history"]] == ["Pinned", "NotAccepted", "Unchanged", "Trained", "Trained"]

    # Prometheus has seen it all, and each figure once.
    rmse = f'sum(xgbjob_model_metric{{{ours}, metric="rmse"}})'
    wait_until(lambda: prometheus.values(rmse) == [first["result"]["metrics"]["rmse"]], "the pinned model's RMSE")
    assert prometheus.values(f"xgbjob_gpu_seconds_total{{{ours}}} > 0") == [pinned["gpuUse"]["seconds"]]
    assert sorted(prometheus.values("xgbjob_operator_leader")) == [0, 1]
    assert_every_panel_has_data(prometheus, job, began)
    cluster.run(prometheus_binary("promtool"), "check", "metrics", stdin=operator.metrics(str(operator.leader())))

    # The job outlasts the release.
    cluster.helm("uninstall", RELEASE, f"--namespace={OPERATOR_NAMESPACE}", "--wait")
    assert bench.get("xgbjob", "monthly")["status"] == pinned
