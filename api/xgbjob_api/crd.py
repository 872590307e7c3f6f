"""The CustomResourceDefinition, made from the models."""

from typing import Any

from pydantic import BaseModel

from xgbjob_api.spec import GROUP, KIND, PLURAL, VERSION, JobSpec
from xgbjob_api.status import JobStatus

Schema = dict[str, Any]

_COLUMNS = [
    {"name": "Phase", "type": "string", "jsonPath": ".status.phase"},
    {"name": "RMSE", "type": "number", "jsonPath": ".status.result.metrics.rmse"},
    {"name": "Device", "type": "string", "jsonPath": ".status.result.device"},
    {"name": "Train-Seconds", "type": "number", "jsonPath": ".status.result.timings.train"},
    {"name": "Model", "type": "string", "jsonPath": ".status.result.modelUri"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Next-Run", "type": "string", "jsonPath": ".status.schedule.nextRunAt", "priority": 1},
    {"name": "Reason", "type": "string", "jsonPath": ".status.reason", "priority": 1},
    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
]


def structural_schema(model: type[BaseModel]) -> Schema:
    """The model's schema in the subset of OpenAPI that Kubernetes takes."""
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: Schema, definitions: dict[str, Schema]) -> Schema:
    node = dict(node)
    if choices := node.pop("anyOf", None):
        (only,) = (choice for choice in choices if choice.get("type") != "null")
        return _structural(only | node, definitions)
    if reference := node.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | node, definitions)
    # No defaults: the API server would write them into the spec, where they would pass for the user's own words.
    for unwanted in ("title", "default", "propertyNames"):
        node.pop(unwanted, None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in node:
            node[bound], node[exclusive] = node[exclusive], True
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    if "properties" in node:
        node["properties"] = {name: _structural(field, definitions) for name, field in node["properties"].items()}
    for child in ("items", "additionalProperties"):
        if child in node:
            node[child] = _structural(node[child], definitions)
    return node


def definition() -> Schema:
    status: Schema = structural_schema(JobStatus) | {"description": "What the operator has seen of the job."}
    # Flux and Helm take an object with no status for healthy.
    status["default"] = {"observedGeneration": -1}
    status["properties"]["observedGeneration"]["default"] = -1
    schema = {
        "type": "object",
        "description": "Trains, evaluates and publishes an XGBoost model on Spark executor pods.",
        "required": ["spec"],
        "properties": {
            "spec": structural_schema(JobSpec) | {"description": "What to train, on which data, and where."},
            "status": status,
        },
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {"kind": KIND, "plural": PLURAL, "singular": KIND.lower(), "shortNames": ["xgbjob", "xgbjobs"]},
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": _COLUMNS,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
