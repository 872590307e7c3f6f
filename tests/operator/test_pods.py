"""The pods that a spec turns into."""

import json
from pathlib import Path
from typing import Any

import pytest

from tests.operator.builders import Scenario, job
from xgbjob.pod.spark_settings import spark_settings
from xgbjob_api.protocol import Assignment
from xgbjob_api.spec import JobSpec
from xgbjob_api.status import Cause
from xgbjob_operator.kube.parsing import parse_pod
from xgbjob_operator.resources.pods import PodDefaults, driver_pod

IMAGES = PodDefaults("cpu-image", "gpu-image")


def built(name: str = "fare", defaults: PodDefaults = IMAGES, **spec: Any) -> tuple[dict[str, Any], Assignment]:
    scenario = Scenario(job(name, **spec))
    (create,) = scenario.step().actions
    driver = driver_pod(scenario.job, create.spec, create.run, defaults)
    return driver, Assignment.model_validate_json(driver["metadata"]["annotations"]["xgbjob.io/assignment"])


def main(pod: dict[str, Any]) -> dict[str, Any]:
    return pod["spec"]["containers"][0]


def claims(pod: dict[str, Any]) -> dict[str, bool]:
    mounts = main(pod)["volumeMounts"]
    return {mount["mountPath"]: mount["readOnly"] for mount in mounts if mount["mountPath"].startswith("/mnt")}


def test_only_executors_get_a_gpu_and_only_the_driver_a_token() -> None:
    driver, assignment = built(device="cuda")
    executor = assignment.executor_pod
    assert main(driver)["image"] == main(executor)["image"] == "gpu-image"
    assert main(driver)["resources"]["limits"] == {"memory": "2Gi"}
    assert main(executor)["resources"]["limits"] == {"memory": "4Gi", "nvidia.com/gpu": "1"}
    assert [pod["spec"]["automountServiceAccountToken"] for pod in (driver, executor)] == [True, False]


def test_the_charts_gpu_settings_are_for_gpu_executors_and_give_way_to_a_template() -> None:
    gpu_pod = {"runtimeClassName": "nvidia", "nodeSelector": {"pool": "gpu"}, "tolerations": [{"key": "a"}]}
    defaults = PodDefaults("cpu", "gpu", pull_secrets=("registry",), gpu_pod=gpu_pod)
    template = {"spec": {"nodeSelector": {"pool": "h100"}, "tolerations": [{"key": "b"}]}}
    driver, assignment = built(defaults=defaults, device="cuda", executors={"podTemplate": template})
    executor = assignment.executor_pod["spec"]
    assert [executor[field] for field in gpu_pod] == ["nvidia", {"pool": "h100"}, [{"key": "a"}, {"key": "b"}]]
    assert driver["spec"]["imagePullSecrets"] == executor["imagePullSecrets"] == [{"name": "registry"}]
    assert not gpu_pod.keys() & {*driver["spec"], *built(defaults=defaults)[1].executor_pod["spec"]}


def test_only_the_driver_writes_and_only_to_the_output_claim() -> None:
    driver, assignment = built(data={"train": ["pvc://trips/a.csv", "pvc://trips/b.csv"]})
    assert claims(driver) == {"/mnt/xgbjob/models": False, "/mnt/xgbjob/trips": True}
    assert claims(assignment.executor_pod) == {"/mnt/xgbjob/trips": True}


def test_a_claim_that_is_both_input_and_output_is_read_only_to_executors() -> None:
    driver, assignment = built(data={"train": "pvc://models/a.csv"})
    assert (claims(driver), claims(assignment.executor_pod)) == (
        {"/mnt/xgbjob/models": False},
        {"/mnt/xgbjob/models": True},
    )


def mounting(claim: str, **source: Any) -> dict[str, Any]:
    """A role's settings, in which the main container, a sidecar and an init container each mount the claim."""
    mounts = {"volumeMounts": [{"name": "mine", "mountPath": "/mine"}]}
    spec = {
        "volumes": [{"name": "mine", "persistentVolumeClaim": {"claimName": claim, **source}}],
        "containers": [mounts, {"name": "side", "image": "side", **mounts}],
        "initContainers": [{"name": "init", "image": "init", **mounts}, {"name": "bare", "volumeMounts": None}],
    }
    return {"podTemplate": {"spec": spec}}


def writable(pod: dict[str, Any], claim: str) -> list[tuple[str, bool]]:
    """Each mount of the claim's one volume, and whether the kubelet would let it be written."""
    spec = pod["spec"]
    (volume,) = (each for each in spec["volumes"] if each.get("persistentVolumeClaim", {}).get("claimName") == claim)
    return [
        (mount["mountPath"], not (mount.get("readOnly") or volume["persistentVolumeClaim"].get("readOnly")))
        for container in spec["containers"] + spec["initContainers"]
        for mount in container["volumeMounts"] or []
        if mount["name"] == volume["name"]
    ]


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("claim", ["models", "trips"])
def test_a_claim_that_the_template_has_too_is_one_volume_and_each_mount_keeps_its_mode(
    claim: str, read_only: bool
) -> None:
    role = mounting(claim, readOnly=read_only)
    driver, assignment = built(data={"train": f"pvc://{claim}/a.csv"}, driver=role, executors=role)
    own, ours = ("/mine", not read_only), f"/mnt/xgbjob/{claim}"
    assert writable(driver, claim) == [own, (ours, claim == "models"), own, own]
    assert writable(assignment.executor_pod, claim) == [own, (ours, False), own, own]
    assert role == assignment.spec["driver"] == mounting(claim, readOnly=read_only)


def test_a_mount_of_the_templates_replaces_ours_at_the_same_path() -> None:
    mount, volume = {"name": "big", "mountPath": "/tmp"}, {"name": "big", "emptyDir": {"sizeLimit": "9Gi"}}
    driver, _ = built(
        driver={"podTemplate": {"spec": {"volumes": [volume], "containers": [{"volumeMounts": [mount]}]}}}
    )
    assert [each for each in main(driver)["volumeMounts"] if each["mountPath"] == "/tmp"] == [mount]
    assert [each for each in driver["spec"]["volumes"] if "emptyDir" in each] == [volume]


def test_the_spec_is_handed_over_where_the_kubelet_expands_nothing() -> None:
    driver, assignment = built(data={"train": "sample://fare", "filter": "note != '$(HOME) $$'"})
    assert assignment.spec["data"]["filter"] == "note != '$(HOME) $$'"
    assert "$(HOME)" not in json.dumps(driver["spec"])


def test_a_template_adds_and_overrides_defaults_but_not_what_the_job_rests_on() -> None:
    template = {
        "metadata": {"labels": {"team": "taxi", "xgbjob.io/job-uid": "forged"}},
        "spec": {
            "schedulerName": "volcano",
            "restartPolicy": "Always",
            "automountServiceAccountToken": True,
            "securityContext": {"fsGroup": 7},
            "containers": [{"name": "proxy", "image": "proxy"}, {"resources": {"requests": {"cpu": "1500m"}}}],
        },
    }
    pod = built(executors={"podTemplate": template})[1].executor_pod
    labels, spec = pod["metadata"]["labels"], pod["spec"]
    assert (labels["team"], labels["xgbjob.io/job-uid"]) == ("taxi", "job")
    assert (spec["schedulerName"], spec["restartPolicy"], spec["automountServiceAccountToken"]) == (
        "volcano",
        "Never",
        False,
    )
    assert (spec["securityContext"]["fsGroup"], spec["securityContext"]["runAsNonRoot"]) == (7, True)
    assert [container["name"] for container in spec["containers"]] == ["executor", "proxy"]
    assert main(pod)["resources"]["requests"] == {"cpu": "1500m", "memory": "2Gi"}


@pytest.mark.parametrize(
    "template",
    [
        {"containers": "driver"},
        {"containers": [{"name": "driver", "image": "other"}]},
        {"containers": [{"command": ["sh"]}]},
        {"containers": [{"resources": {"limits": {"memory": "1Gi"}}}]},
        {"serviceAccountName": "admin"},
    ],
)
def test_a_template_that_would_be_silently_overruled_is_refused(template: dict[str, Any]) -> None:
    refusal = job(driver={"podTemplate": {"spec": template}}).spec
    assert isinstance(refusal, Cause)
    assert refusal.message.startswith("spec.driver.podTemplate")


@pytest.mark.parametrize(
    ("uri", "source", "lasts"),
    [
        ("/out/fare", {"nfs": {}}, True),
        ("/out/fare", {"emptyDir": {}}, False),
        ("/outside", {"nfs": {}}, False),
        ("/out/../tmp", {"nfs": {}}, False),
    ],
)
def test_an_output_path_must_be_on_a_lasting_volume(uri: str, source: dict[str, Any], lasts: bool) -> None:
    spec = {
        "volumes": [{"name": "v", **source}],
        "containers": [{"volumeMounts": [{"name": "v", "mountPath": "/out"}]}],
    }
    assert isinstance(job(output={"uri": uri}, driver={"podTemplate": {"spec": spec}}).spec, JobSpec) == lasts


def test_long_names_with_a_common_start_give_short_distinct_pods() -> None:
    pods = [built("a" * 199 + end)[0]["metadata"] for end in "xy"]
    assert pods[0]["name"] != pods[1]["name"]
    assert all(len(text) <= 63 for pod in pods for text in (pod["name"], *pod["labels"].values()))


@pytest.mark.parametrize(
    ("memory", "heap", "python"), [("1Gi", 512, 512), ("16Gi", 2048, 14336), ("256Gi", 4096, 258048)]
)
def test_an_executors_memory_goes_to_python(memory: str, heap: int, python: int) -> None:
    assignment = built(executors={"memory": memory})[1]
    spec = JobSpec.parse(assignment.spec)
    conf = spark_settings(assignment, spec, api_server="https://a", pod_name="p", template_file=Path())
    assert (conf["spark.executor.memory"], conf["spark.executor.memoryOverhead"]) == (f"{heap}m", f"{python}m")


def test_spark_conf_can_replace_no_setting_that_placement_or_security_rests_on() -> None:
    assignment = built(device="cuda")[1]
    spec = JobSpec.parse(assignment.spec)
    conf = spark_settings(assignment, spec, api_server="https://a", pod_name="p", template_file=Path())
    assert [key for key in conf if isinstance(job(sparkConf={key: "1"}).spec, JobSpec)] == []


def test_a_driver_shows_which_of_the_charts_images_it_was_made_with() -> None:
    def seen(defaults: PodDefaults) -> str | None:
        pod, _ = built(defaults=defaults)
        pod["metadata"] |= {"uid": "driver", "creationTimestamp": "2030-01-01T00:00:00Z"}
        return parse_pod(pod).images_hash

    assert seen(IMAGES) == IMAGES.images_hash != seen(PodDefaults("cpu-image", "another-gpu-image"))
