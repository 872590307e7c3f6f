"""An upgrade leaves alone the jobs that an earlier release finished. Add folders under `stored`, and never edit one."""

import json
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from jsonschema import Draft4Validator

from xgbjob_api import crd
from xgbjob_api.runs import training_hash
from xgbjob_api.spec import JobSpec
from xgbjob_operator.kube.parsing import parse_job, parse_pod
from xgbjob_operator.lifecycle.decision import decide
from xgbjob_operator.lifecycle.facts import Facts

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).with_name("stored").glob("release-*")), ids=lambda path: path.name
)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def without_unknown_fields(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema, but refusing the fields that the API server would silently prune."""
    schema = schema | {
        child: without_unknown_fields(schema[child])
        for child in ("items", "additionalProperties")
        if isinstance(schema.get(child), dict)
    }
    if "properties" in schema:
        schema["properties"] = {name: without_unknown_fields(field) for name, field in schema["properties"].items()}
        schema.setdefault("additionalProperties", schema.get("x-kubernetes-preserve-unknown-fields", False))
    return schema


def test_a_stored_job_parses_whole(release: Path) -> None:
    stored = read_json(release / "job.json")
    job, spec = parse_job(stored), stored["spec"]
    assert isinstance(job.spec, JobSpec)
    assert job.spec.as_written() == spec | {"data": spec["data"] | {"train": [spec["data"]["train"]]}}
    assert job.status.model_dump(mode="json", exclude_unset=True) == stored["status"]


def test_a_stored_job_keeps_its_training_hash(release: Path) -> None:
    stored = read_json(release / "job.json")
    assert training_hash(JobSpec.parse(stored["spec"])) == stored["status"]["run"]["trainingHash"]


def test_a_stored_job_fits_the_crd(release: Path) -> None:
    stored = read_json(release / "job.json")
    served = {version["name"]: version for version in crd.definition()["spec"]["versions"] if version["served"]}
    schema = served[stored["apiVersion"].rpartition("/")[2]]["schema"]["openAPIV3Schema"]
    Draft4Validator(without_unknown_fields(schema)).validate({"spec": stored["spec"], "status": stored["status"]})


@pytest.mark.parametrize(
    ("age", "has_driver"),
    [(timedelta(hours=1), True), (timedelta(days=400), False)],
    ids=["driver-kept", "driver-gone"],
)
def test_an_upgraded_operator_leaves_a_stored_job_as_it_is(release: Path, age: timedelta, has_driver: bool) -> None:
    stored = read_json(release / "job.json")
    job = parse_job(stored)
    pods = (parse_pod(read_json(release / "driver-pod.json")),) if has_driver else ()
    now = datetime.fromisoformat(stored["status"]["run"]["finishedAt"]) + age
    decision = decide(Facts(job, pods, now, images_hash="of-newer-images"))
    assert decision.status.phase == "Succeeded"
    assert decision.status == job.status
    assert decision.actions == ()
