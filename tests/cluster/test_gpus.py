"""Placement on the node's two fake GPUs."""

from tests.cluster.workbench import HELD, Job, Workbench
from tests.harness import wait_until


def test_cuda_executors_get_a_gpu_each_and_never_train_on_the_cpu(bench: Workbench) -> None:
    bench.kubectl("create", "priorityclass", bench.namespace, "--value=7")
    template = {"metadata": {"labels": {"team": "taxi"}}, "spec": {"priorityClassName": bench.namespace}}
    job = bench.submit("cuda", device="cuda", executors={"instances": 3, "podTemplate": template})
    assert "Insufficient nvidia.com/gpu" in job.reaches("Pending", "Unschedulable")["message"]
    job.pod_names("executor", 3)
    executors = job.pods("executor")
    assert [pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] for pod in executors] == ["1"] * 3
    assert {(pod["spec"]["priority"], pod["metadata"]["labels"]["team"]) for pod in executors} == {(7, "taxi")}
    assert sum("nodeName" in pod["spec"] for pod in executors) == 2
    assert "nvidia.com/gpu" not in job.pods("driver")[0]["spec"]["containers"][0]["resources"]["limits"]

    job.edit(startDeadlineSeconds=1)
    job.reaches("Failed", "Unschedulable")
    job.assert_cleaned_up()

    job.edit(startDeadlineSeconds=900, executors={"instances": 2})
    status = job.reaches("Failed", "GPUUnavailable")
    assert (status["run"]["number"], status["run"]["attempt"], status.get("result")) == (2, 1, None)
    job.assert_cleaned_up()


def test_two_jobs_that_each_hold_one_of_two_gpus_both_finish(bench: Workbench) -> None:
    def release(pod: str) -> None:
        bench.kubectl("patch", "pod", pod, '--patch={"spec": {"schedulingGates": null}}')
        wait_until(lambda: "SchedulingGated" not in str(bench.get("pod", pod)["status"]), "the scheduler")

    # The executors wait at a gate, so that the test can let them reach the scheduler in the worst order.
    spec = {"device": "cpu", "executors": {"instances": 2, "gpus": 1, **HELD}, "backoffLimit": 0}
    older = bench.submit("older", **spec)
    older.until(lambda status: status["run"].get("progress"))
    younger = bench.submit("younger", **spec)
    for pair in zip(older.pod_names("executor", 2), younger.pod_names("executor", 2), strict=True):
        for pod in pair:
            release(pod)

    assert f"{bench.namespace}/older" in younger.reaches("Pending", "Yielded")["message"]
    younger.edit(executors={"podTemplate": None})
    runs = [finished(job) for job in (older, younger)]
    assert [(run["failures"], run["attempt"] > 1) for run in runs] == [(0, False), (0, True)]


def finished(job: Job) -> dict[str, int]:
    status = job.reaches("Succeeded")
    assert status["result"]["workers"] == 2
    job.assert_cleaned_up()
    return status["run"]
