"""Runs whose pods are killed, evicted or starved."""

import json

from tests.cluster.workbench import ENDLESS, Workbench


def test_a_run_outlives_its_driver_and_executors_and_gives_way_to_an_edit(bench: Workbench) -> None:
    job = bench.submit("battered", backoffLimit=2, **ENDLESS)
    driver = job.until(lambda status: status["run"].get("progress"))["run"]["driverPod"]
    bench.kubectl("delete", "pod", driver, "--force", "--grace-period=0")
    assert job.reaches("Pending", "DriverLost")["run"]["failures"] == 1

    job.trains(attempt=2)
    bench.kubectl("delete", "pod", *job.pod_names("executor"), "--force", "--grace-period=0")
    run = job.reaches("Pending", "ExecutorLost")["run"]
    assert run["failures"] == 2

    job.trains(attempt=3)
    (executor,) = job.pod_names("executor")
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": executor}})
    path = f"/api/v1/namespaces/{bench.namespace}/pods/{executor}/eviction"
    bench.cluster.kubectl("create", f"--raw={path}", "--filename=-", stdin=eviction)
    run = job.reaches("Pending", "Preempted")["run"]
    assert (run["failures"], run["disruptions"]) == (2, 1)

    job.trains(attempt=4)
    job.edit(params={"n_estimators": 3})
    status = job.reaches("Succeeded")
    assert (status["run"]["number"], status["run"]["attempt"], status["result"]["params"]["n_estimators"]) == (2, 1, 3)
    assert json.loads((bench.models / "battered/latest.json").read_text())["runId"] == status["run"]["id"]
    assert not (bench.models / "battered/runs" / run["id"] / "result.json").exists()
    job.assert_cleaned_up()
    assert len(job.pods()) == 1


def test_a_worker_that_is_killed_in_its_pod_costs_a_retry(bench: Workbench) -> None:
    job = bench.submit("stabbed", executors={"instances": 2}, **ENDLESS)
    job.trains()
    kill = ["pkill", "-KILL", "--newest", "-f", "xgbjob[.]distributed[.]daemon"]
    bench.kubectl("exec", job.pod_names("executor", 2)[1], "--", *kill)
    assert job.reaches("Pending", "ExecutorLost")["run"]["failures"] == 1
    job.edit(activeDeadlineSeconds=1)
    job.reaches("Failed", "DeadlineExceeded")
    job.assert_cleaned_up()


def test_an_executor_that_runs_out_of_memory_is_named_as_the_cause(bench: Workbench) -> None:
    # A histogram of every distinct value, for each node of a deep tree.
    greedy = {"max_bin": 2**20, "max_depth": 20, "min_child_weight": 0, "gamma": 0, "n_estimators": 1000}
    data = {"train": "sample://fare"}
    job = bench.submit("greedy", recipe="fare", data=data, params=greedy, executors={"memory": "640Mi"}, backoffLimit=0)
    assert "executors.memory" in job.reaches("Failed", "ExecutorOOMKilled")["message"]
    job.assert_cleaned_up()


def test_executors_that_a_quota_refuses_are_waited_for(bench: Workbench) -> None:
    bench.kubectl("create", "quota", "one-pod", "--hard=pods=1")
    job = bench.submit("limited", backoffLimit=0)
    status = job.until(lambda status: status["reason"] == "QuotaExceeded" and status["run"].get("progress"))
    assert "spec.executors" in status["message"]
    bench.kubectl("delete", "quota", "one-pod")
    assert job.reaches("Succeeded")["run"]["attempt"] == 1
