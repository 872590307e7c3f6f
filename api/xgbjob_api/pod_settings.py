"""The parts of a spec that are borrowed from Kubernetes' pods: memory, environment and templates."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from xgbjob_api.base import Name, SpecModel, rules
from xgbjob_api.params import FreeMap

_UNITS = {"M": 10**6, "G": 10**9, "T": 10**12, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_QUANTITY = r"^([0-9]{1,7}(?:\.[0-9]{1,3})?)([MGT]i?)$"
_MIN_MEMORY = "640Mi"
_TOO_LITTLE = f"memory must be at least {_MIN_MEMORY}, as the pod holds both a JVM and Python"
_MAIN_CONTAINERS = ("driver", "executor", "spark-kubernetes-driver", "spark-kubernetes-executor")
_ONE_VALUE = "give only one of value and valueFrom"
_ONE_SOURCE = "give exactly one of secretRef and configMapRef"

MEMORY_RULE = (f"!has(self.memory) || !quantity(self.memory).isLessThan(quantity('{_MIN_MEMORY}'))", _TOO_LITTLE)


def mebibytes(quantity: str) -> int:
    if not (found := re.fullmatch(_QUANTITY, quantity)):
        raise ValueError("should be an amount such as 1500Mi or 8Gi")
    return int(float(found[1]) * _UNITS[found[2]]) // 2**20


def _enough(quantity: str) -> str:
    if mebibytes(quantity) < mebibytes(_MIN_MEMORY):
        raise ValueError(_TOO_LITTLE)
    return quantity


Memory = Annotated[str, Field(max_length=16, json_schema_extra={"pattern": _QUANTITY}), AfterValidator(_enough)]


class EnvVar(SpecModel):
    model_config = rules(("!(has(self.value) && has(self.valueFrom))", _ONE_VALUE))

    name: Name
    """The variable's name."""
    value: str | None = None
    """Its value."""
    value_from: FreeMap | None = None
    """Where its value comes from, such as a secretKeyRef."""

    @model_validator(mode="after")
    def _one_value(self) -> Self:
        if self.value is not None and self.value_from is not None:
            raise ValueError(_ONE_VALUE)
        return self


class Reference(SpecModel):
    name: Name
    """Its name, in the job's namespace."""
    optional: bool | None = None
    """Whether the pod may start without it."""


class EnvSource(SpecModel):
    model_config = rules(("has(self.secretRef) != has(self.configMapRef)", _ONE_SOURCE))

    secret_ref: Reference | None = None
    """A Secret whose keys become variables."""
    config_map_ref: Reference | None = None
    """A ConfigMap whose keys become variables."""
    prefix: str | None = None
    """Text to put before each name."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.secret_ref is None) == (self.config_map_ref is None):
            raise ValueError(_ONE_SOURCE)
        return self


class PodMetadata(SpecModel):
    labels: dict[str, str] = {}
    """Further labels."""
    annotations: dict[str, str] = {}
    """Further annotations."""


class PodTemplate(SpecModel):
    metadata: PodMetadata = Field(default_factory=PodMetadata)
    """The pod's labels and annotations."""
    spec: FreeMap = {}
    """Fields of a pod's spec. A container with no image adds to the main container; any other is a sidecar."""

    @model_validator(mode="after")
    def _can_be_merged(self) -> Self:
        """Checks only what is read when the pod is built. The API server checks the rest when it is created."""
        if self.spec.keys() & {"serviceAccountName", "serviceAccount"}:
            raise ValueError("serviceAccountName cannot be set here; set spec.serviceAccountName")
        _require_mappings(self.spec, "volumes")
        _require_mappings(self.spec, "containers")
        if sum("image" not in container for container in self.spec.get("containers", [])) > 1:
            raise ValueError("only the main container may be without an image")
        if any(sidecar.get("name") in _MAIN_CONTAINERS for sidecar in self.sidecars):
            raise ValueError("the main container's image cannot be set here; set spec.image")
        main = self.main_container
        _require_mappings(main, "volumeMounts")
        _require_mappings(main, "env")
        if main.keys() & {"command", "args"}:
            raise ValueError("the main container's command and args cannot be set")
        resources = main.get("resources", {})
        if not isinstance(resources, dict):
            raise ValueError("resources should be a mapping")
        for amounts in resources.values():
            if isinstance(amounts, dict) and amounts.keys() & {"memory", "nvidia.com/gpu"}:
                raise ValueError("memory and GPUs cannot be set here; use the memory and gpus fields")
        return self

    @property
    def main_container(self) -> dict[str, Any]:
        return next((container for container in self.spec.get("containers", []) if "image" not in container), {})

    @property
    def sidecars(self) -> list[dict[str, Any]]:
        return [container for container in self.spec.get("containers", []) if "image" in container]


def _require_mappings(parent: dict[str, Any], key: str) -> None:
    items = parent.get(key, [])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f"{key} should be a list of mappings")
