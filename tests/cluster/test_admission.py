"""Jobs that must not, or cannot, start say why. None of these needs Spark."""

import json

import pytest

from tests.cluster.workbench import HELD, Workbench, manifest
from tests.harness import Cluster, wait_until


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"executor": {}}, 'unknown field "spec.executor"'),
        ({"recipe": None}, "data.label is required"),
        ({"device": "cuda", "executors": {"gpus": 0}}, "executors.gpus cannot be 0"),
        ({"executors": {"memory": "8GB"}}, "spec.executors.memory"),
        ({"driver": {"memory": "100Mi"}}, "at least 640Mi"),
        ({"backoffLimit": -1}, "spec.backoffLimit"),
        ({"sparkConf": {"spark.authenticate": "false"}}, "cannot be set"),
        ({"env": [{"name": "A", "value": True}]}, "must be of type string"),
        ({"envFrom": [{}]}, "exactly one of secretRef"),
    ],
)
def test_the_api_server_refuses_what_the_schema_can_tell(cluster: Cluster, spec: dict[str, object], words: str) -> None:
    apply = ["kubectl", "apply", "--dry-run=server", "--filename=-"]
    answer = cluster.run(*apply, stdin=json.dumps(manifest("refused", **spec)), check=False)
    assert answer.returncode
    assert words in answer.stderr


def test_an_invalid_spec_fails_at_once_with_no_pod(bench: Workbench) -> None:
    jobs = {
        "did you mean 'max_depth'": bench.submit("parameter", params={"max_dept": 3}),
        "relative path": bench.submit("relative", data={"train": "trips.csv"}),
        "would be lost": bench.submit("nowhere", output={"uri": "/tmp/models"}),
        "nodeSelecter": bench.submit("template", driver={"podTemplate": {"spec": {"nodeSelecter": {"a": "b"}}}}),
    }
    for words, job in jobs.items():
        assert words in job.reaches("Failed", "InvalidSpec")["message"]
        assert not job.pods()
    bench.kubectl("wait", "--for=condition=Stalled", "xgbjobs", "--all", "--timeout=10s")


def test_a_misspelt_field_of_the_executors_template_is_not_dropped_in_silence(bench: Workbench) -> None:
    job = bench.submit("template", executors={"podTemplate": {"spec": {"toleration": []}}})
    assert "spec.toleration" in job.reaches("Failed", "InvalidSpec")["message"]
    job.assert_cleaned_up()


def test_what_keeps_a_driver_from_starting_is_in_the_status_and_events(bench: Workbench) -> None:
    cases = [
        ("ImagePullFailed", "localhost/absent", {"image": "localhost/absent:dev"}),
        ("ConfigUnavailable", 'secret "absent" not found', {"envFrom": [{"secretRef": {"name": "absent"}}]}),
        ("ConfigUnavailable", "serviceAccountName", {"serviceAccountName": "absent"}),
        ("VolumeUnavailable", '"absent" not found', {"output": {"uri": "pvc://absent/model"}}),
        ("Unschedulable", "Insufficient memory", {"driver": {"memory": "900Ti"}}),
        ("PodSecurity", "hostPID", {"driver": {"podTemplate": {"spec": {"hostPID": True}}}}),
    ]
    jobs = [bench.submit(f"stuck-{index}", **spec) for index, (_, _, spec) in enumerate(cases)]
    for job, (reason, words, _) in zip(jobs, cases, strict=True):
        assert words in job.reaches("Pending", reason)["message"]
        assert wait_until(lambda job=job, reason=reason: job.events().get(reason), f"the Event {reason}")
        job.edit(startDeadlineSeconds=1)
    for job, (reason, _, _) in zip(jobs, cases, strict=True):
        status = job.reaches("Failed", reason)
        assert (status["run"]["attempt"], "startDeadlineSeconds" in status["message"]) == (1, True)
        wait_until(lambda job=job: not job.pods(), "a pod that never started to be deleted")


def test_suspending_frees_the_pods_and_resuming_spends_no_retry(bench: Workbench) -> None:
    job = bench.submit("paused", driver=HELD)
    first = job.pod_names("driver")
    job.edit(suspend=True)
    bench.kubectl("wait", "--for=condition=Suspended", "xgbjob/paused", "--timeout=30s")
    wait_until(lambda: not job.pods(), "the driver to go")
    job.edit(suspend=False)
    assert job.pod_names("driver") != first
    run = job.reaches("Pending")["run"]
    assert (run["number"], run["attempt"], run["failures"]) == (1, 2, 0)


def test_a_garbled_termination_message_costs_one_attempt_of_its_own_job(bench: Workbench) -> None:
    # The shell that runs the image's entrypoint reads this first, and so stands in for a broken driver.
    script = """--from-literal=garble=echo '{"result": {"metrics": NaN' >/dev/termination-log; exit 0"""
    bench.kubectl("create", "configmap", "garble", script)
    template = {
        "metadata": {"annotations": {"xgbjob.io/progress": "{{"}},
        "spec": {
            "volumes": [{"name": "garble", "configMap": {"name": "garble"}}],
            "containers": [{"volumeMounts": [{"name": "garble", "mountPath": "/garble"}]}],
        },
    }
    env = [{"name": "BASH_ENV", "value": "/garble/garble"}]
    job = bench.submit("garbled", env=env, driver={"podTemplate": template}, backoffLimit=0)
    assert "exited with status 0, and left no termination message" in job.reaches("Failed", "DriverLost")["message"]
    assert bench.submit("next", driver=HELD).pod_names("driver")
