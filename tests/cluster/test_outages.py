"""Runs while the operator or the API server is down."""

import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

from tests.cluster.workbench import HELD, Operator, Workbench
from tests.harness import wait_until


def restarts(operator: Operator) -> dict[str, int]:
    return {pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["restartCount"] for pod in operator.pods()}


def test_the_operator_dies_at_each_point_of_a_run(bench: Workbench, operator: Operator) -> None:
    doomed = Workbench(bench.cluster, f"doomed-{secrets.token_hex(3)}")
    bench.cluster.kubectl("create", "namespace", doomed.namespace)
    doomed.submit("doomed", driver=HELD).pod_names("driver")

    # The quota holds the operator between recording a run and making its driver.
    bench.kubectl("create", "quota", "none", "--hard=pods=0")
    jobs = [bench.submit(name, driver=HELD) for name in ("collected", "committed")]
    runs = [job.reaches("Pending", "QuotaExceeded")["run"] for job in jobs]
    os.kill(operator.process(str(operator.leader())), signal.SIGKILL)
    bench.kubectl("delete", "quota", "none")
    assert [job.pod_names("driver") for job in jobs] == [[run["driverPod"]] for run in runs]
    for job in jobs:
        job.until(lambda status: status["run"].get("driverUid"))

    os.kill(operator.process(str(operator.leader())), signal.SIGKILL)
    with operator.down():
        bench.cluster.kubectl("delete", "namespace", doomed.namespace, "--wait=false")
        for run in runs:
            bench.kubectl("patch", "pod", run["driverPod"], '--patch={"spec": {"schedulingGates": null}}')
        drivers = [f"pod/{run['driverPod']}" for run in runs]
        bench.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", *drivers, "--timeout=240s")
        # This driver has committed its model, and its termination message is lost with it.
        bench.kubectl("delete", drivers[1])
        jobs[1].edit(driver={"podTemplate": None})
        wait_until(lambda: not bench.cluster.get("namespace", doomed.namespace), "the namespace to go")

    collected, committed = (job.reaches("Succeeded") for job in jobs)
    assert (collected["run"]["attempt"], committed["run"]["attempt"]) == (1, 2)
    assert [status["result"]["runId"] for status in (collected, committed)] == [run["id"] for run in runs]
    assert list((bench.models / "committed").rglob("model.ubj")) == [bench.file(committed["result"]["modelUri"])]
    assert "/attempt-1/" in committed["result"]["modelUri"]
    for job in jobs:
        job.assert_cleaned_up()


def test_the_standby_takes_over_from_a_leader_that_hangs_and_dies(bench: Workbench, operator: Operator) -> None:
    leader = operator.await_replicas()
    process = operator.process(leader)
    # Stopped first: a killed container would be restarted, and lead again before the standby's wait was over.
    os.kill(process, signal.SIGSTOP)
    stopped_at = time.monotonic()
    try:
        job = bench.submit("orphan", driver=HELD)
        job.pod_names("driver")
        print(f"The standby made the driver after {(seconds := time.monotonic() - stopped_at):.0f} s")
    finally:
        os.kill(process, signal.SIGKILL)
    assert seconds < 30
    assert operator.leader() not in (leader, None)
    assert len(job.pods()) == 1


def test_a_run_and_the_operator_ride_out_an_api_server_outage(bench: Workbench, operator: Operator) -> None:
    operator.await_replicas()
    before = restarts(operator)
    job = bench.submit("patient")
    job.pod_names("executor")
    with bench.cluster.api_server_outage():
        wait_until(lambda: (bench.models / "patient/latest.json").exists(), "the model", 180)
    assert job.reaches("Succeeded")["run"]["attempt"] == 1
    job.assert_cleaned_up()
    assert restarts(operator) == before


def test_liveness_fails_when_the_watches_deliver_nothing(bench: Workbench, tmp_path: Path) -> None:
    """The operator runs outside a pod here, as an account that may list, but neither watch nor lead."""
    cluster, name = bench.cluster, bench.namespace
    bench.kubectl("create", "serviceaccount", "blind")
    cluster.kubectl("create", "clusterrole", name, "--verb=list", "--resource=pods,xgboosttrainingjobs")
    cluster.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--serviceaccount={name}:blind")
    kubeconfig = tmp_path / "config"
    kubeconfig.write_text(cluster.kubectl("config", "view", "--minify", "--flatten"))
    config = ["config", f"--kubeconfig={kubeconfig}"]
    cluster.kubectl(*config, "set-credentials", "blind", f"--token={bench.kubectl('create', 'token', 'blind').strip()}")
    cluster.kubectl(*config, "set-context", "--current", "--user=blind")

    def answer(endpoint: str) -> str:
        return cluster.run("curl", "--silent", f"http://127.0.0.1:18080/{endpoint}").stdout

    command = [
        "env",
        f"KUBECONFIG={kubeconfig}",
        Path(sys.executable).with_name("xgbjob-operator"),
        "--metrics-port=18080",
    ]
    with (tmp_path / "log").open("w") as log, cluster.spawn(*command, stderr=subprocess.STDOUT, stdout=log) as process:
        try:
            wait_until(lambda: "watch=true" in (tmp_path / "log").read_text(), "a watch to be refused")
            assert answer("healthz") == "ok"
            bench.submit("unseen", suspend=True)
            wait_until(lambda: answer("healthz") == "a watch is dead", "liveness to fail")
        finally:
            process.terminate()
    assert process.returncode == 0
    cluster.kubectl("delete", "clusterrole,clusterrolebinding", name)
