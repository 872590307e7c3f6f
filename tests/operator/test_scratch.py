"""The executors' scratch volume, and what a worker is told about it."""

from dataclasses import replace
from typing import Any

import pytest

from tests.operator.builders import TRAINING, Scenario, job
from xgbjob_api.protocol import SCRATCH_DIR_VARIABLE, SCRATCH_LIMIT_VARIABLE
from xgbjob_api.result import Progress
from xgbjob_operator.resources.pods import PodDefaults, driver_pod, executor_pod

IMAGES = PodDefaults("cpu-image", "gpu-image")
CONTAINER_LIMIT = {"valueFrom": {"resourceFieldRef": {"resource": "limits.ephemeral-storage"}}}


def pod_spec(build: Any = executor_pod, **spec: Any) -> dict[str, Any]:
    scenario = Scenario(job(**spec))
    (create,) = scenario.step().actions
    return build(scenario.job, create.spec, create.run, IMAGES)["spec"]


def with_scratch(source: dict[str, Any], container_limit: str | None = None) -> dict[str, Any]:
    container: dict[str, Any] = {"volumeMounts": [{"name": "mine", "mountPath": "/scratch"}]}
    if container_limit:
        container["resources"] = {"limits": {"ephemeral-storage": container_limit}}
    template = {"spec": {"volumes": [{"name": "mine", **source}], "containers": [container]}}
    return pod_spec(executors={"podTemplate": template})


def scratch_volumes(spec: dict[str, Any]) -> list[dict[str, Any]]:
    names = [mount["name"] for mount in spec["containers"][0]["volumeMounts"] if mount["mountPath"] == "/scratch"]
    return [volume for volume in spec["volumes"] if volume["name"] in names]


def variables(spec: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        variable["name"]: {key: value for key, value in variable.items() if key != "name"}
        for variable in spec["containers"][0]["env"]
    }


def test_an_executor_gets_an_empty_dir_and_the_limit_of_its_container() -> None:
    spec = pod_spec(env=[{"name": "MINE", "value": "kept"}])
    assert [volume["emptyDir"] for volume in scratch_volumes(spec)] == [{}]
    assert variables(spec) == {
        "MINE": {"value": "kept"},
        SCRATCH_DIR_VARIABLE: {"value": "/scratch"},
        SCRATCH_LIMIT_VARIABLE: CONTAINER_LIMIT,
    }


def test_a_driver_gets_no_scratch_volume() -> None:
    spec = pod_spec(driver_pod)
    assert not scratch_volumes(spec)
    assert SCRATCH_DIR_VARIABLE not in variables(spec)


@pytest.mark.parametrize(
    ("source", "container_limit", "limit"),
    [
        ({"emptyDir": {}}, "1Gi", CONTAINER_LIMIT),
        ({"emptyDir": {"sizeLimit": "0"}}, None, CONTAINER_LIMIT),
        ({"emptyDir": {"sizeLimit": "2G"}}, None, {"value": "2000000000"}),
        ({"emptyDir": {"sizeLimit": "2G"}}, "3G", {"value": "2000000000"}),
        ({"emptyDir": {"sizeLimit": "2G"}}, "1G", {"value": "1000000000"}),
        ({"emptyDir": {"sizeLimit": "2G", "medium": "Memory"}}, "1G", {"value": "2000000000"}),
        ({"emptyDir": {"medium": "Memory"}}, "1G", None),
        ({"ephemeral": {"volumeClaimTemplate": {}}}, "1G", None),
        ({"hostPath": {"path": "/mnt/ssd"}}, "1G", None),
    ],
)
def test_the_users_volume_replaces_ours_and_the_limit_is_the_one_that_would_evict(
    source: dict[str, Any], container_limit: str | None, limit: dict[str, Any] | None
) -> None:
    spec = with_scratch(source, container_limit)
    assert scratch_volumes(spec) == [{"name": "mine", **source}]
    assert variables(spec)[SCRATCH_DIR_VARIABLE] == {"value": "/scratch"}
    assert variables(spec).get(SCRATCH_LIMIT_VARIABLE) == limit


@pytest.mark.parametrize(
    ("quantity", "size"),
    [("1.5Gi", 3 * 2**29), ("500k", 500_000), ("12e6", 12 * 10**6), ("1E", 10**18), ("2500m", 2), (4096, 4096)],
)
def test_a_size_limit_is_any_kubernetes_quantity(quantity: object, size: int) -> None:
    spec = with_scratch({"emptyDir": {"sizeLimit": quantity}})
    assert variables(spec)[SCRATCH_LIMIT_VARIABLE] == {"value": str(size)}


@pytest.mark.parametrize("empty_dir", ["big", None, {"sizeLimit": "9 GB"}, {"sizeLimit": ["1Gi"]}])
def test_a_malformed_volume_is_left_for_the_api_server_to_refuse(empty_dir: object) -> None:
    assert scratch_volumes(with_scratch({"emptyDir": empty_dir})) == [{"name": "mine", "emptyDir": empty_dir}]


@pytest.mark.parametrize("progress", [Progress(stage="startup"), TRAINING], ids=["pending", "running"])
def test_an_upgrade_leaves_alone_an_attempt_whose_executors_have_no_scratch_volume(progress: Progress) -> None:
    scenario = Scenario(images_hash=IMAGES.images_hash).start(progress)
    scenario.executor(scheduled=True, started=True)
    scenario.step()
    # As release 3088874 stored it for a job with no pod settings.
    run = scenario.run.model_copy(update={"pod_settings_hash": "44136fa355b3678a"})
    scenario.job = replace(scenario.job, status=scenario.status.model_copy(update={"run": run}))
    scenario.driver(images_hash="of-older-images")
    assert scenario.step(1).actions == ()
    assert scenario.run == run
