"""The example repository, Argo CD's health check, and the schema for editors."""

import json
import shutil
from pathlib import Path
from typing import Any

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from tests.harness import argo
from tests.harness.layout import CHART, ROOT
from tests.harness.processes import run
from tests.harness.tools import kubernetes_binary
from tests.operator.builders import Scenario, job
from xgbjob_api.faults import Reason
from xgbjob_api.spec import JobSpec

EXAMPLE = ROOT / "examples/gitops"
SCHEMA = json.loads((ROOT / "schemas/xgboosttrainingjob.json").read_text())
yaml = YAML(typ="safe")


def kustomized(folder: Path) -> Any:
    return yaml.load(run(kubernetes_binary("kubectl"), "kustomize", folder).stdout)


def schema_errors(manifest: object) -> list[str]:
    return [error.json_path for error in Draft7Validator(SCHEMA).iter_errors(manifest)]


def test_the_editors_schema_takes_the_examples_and_finds_mistakes() -> None:
    Draft7Validator.check_schema(SCHEMA)
    examples = [yaml.load(file) for file in (ROOT / "examples").glob("*.yaml")]
    assert examples
    assert not [path for example in examples for path in schema_errors(example)]
    fare = yaml.load(ROOT / "examples/fare.yaml")
    assert not schema_errors(fare | {"spec": fare["spec"] | {"image": None, "device": None}})
    mistakes = {"retrain": {"timezone": "UTC"}, "device": "gpu", "data": {"train": "a", "split": {"fraction": 1}}}
    found = schema_errors(fare | {"spec": fare["spec"] | mistakes})
    assert sorted(found) == ["$.spec.data.split.fraction", "$.spec.device", "$.spec.retrain"]


def test_the_flux_and_argo_resources_name_what_is_there() -> None:
    release, flux_jobs = list(yaml.load_all(EXAMPLE / "flux/operator.yaml"))[1], yaml.load(EXAMPLE / "flux/jobs.yaml")
    chart, jobs = (yaml.load(EXAMPLE / f"argocd/{name}.yaml")["spec"]["source"] for name in ("operator", "jobs"))
    assert {ROOT / release["spec"]["chart"]["spec"]["chart"], ROOT / chart["path"]} == {CHART}
    assert all((ROOT / source["path"] / "kustomization.yaml").exists() for source in (flux_jobs["spec"], jobs))
    values = Draft7Validator(json.loads((CHART / "values.schema.json").read_text()))
    for given in (release["spec"]["values"], chart["helm"]["valuesObject"]):
        values.validate(given | {"images": yaml.load(CHART / "values.yaml")["images"] | given["images"]})


@pytest.mark.services
def test_the_overlays_give_valid_jobs_with_locations_of_their_own() -> None:
    staging, production = (
        JobSpec.parse(kustomized(EXAMPLE / "jobs" / name)["spec"]) for name in ("staging", "production")
    )
    assert (staging.training_device, production.training_device) == ("cpu", "cuda")
    assert (production.accept.threshold, production.retrain.schedule) == (12, "0 3 * * *")
    assert staging.output.uri != production.output.uri


@pytest.mark.services
def test_the_component_adds_the_check_to_argos_settings(tmp_path: Path) -> None:
    shutil.copytree(argo.CHECK.parent, tmp_path / "health")
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"other": "kept"}}
    yaml.dump(settings, tmp_path / "argo.yaml")
    yaml.dump({"resources": ["argo.yaml"], "components": ["health"]}, tmp_path / "kustomization.yaml")
    key = "resource.customizations.health.xgbjob.io_XGBoostTrainingJob"
    assert kustomized(tmp_path) == settings | {"data": {"other": "kept", key: argo.CHECK.read_text()}}


@pytest.mark.services
def test_argos_health_follows_a_jobs_life() -> None:
    def health(edits_unseen: int = 0) -> str:
        metadata = {"generation": scenario.job.generation + edits_unseen}
        return argo.health({"metadata": metadata, "status": scenario.status.document()})[0]

    assert argo.health({"metadata": {"generation": 1}})[0] == "Progressing"
    scenario = Scenario(job(retrain={"schedule": "@daily"}))
    assert health() == "Progressing"
    scenario.start()
    assert health() == "Progressing"
    scenario.succeed()
    assert (health(), health(edits_unseen=1)) == ("Healthy", "Progressing")
    scenario.step(24 * 3600)
    assert (scenario.status.phase, health()) == ("Pending", "Healthy")
    scenario.start().fail(Reason.INVALID_DATA)
    assert (scenario.status.phase, health()) == ("Failed", "Healthy")
    scenario.edit(seed=1, suspend=True)
    assert health() == "Suspended"
    scenario.edit(seed=1)
    scenario.start().fail(Reason.INVALID_DATA)
    resource = {"metadata": {"generation": scenario.job.generation}, "status": scenario.status.document()}
    assert argo.health(resource) == ("Degraded", "it broke")
