"""A JSON Schema of a whole manifest, with which an editor completes and checks fields."""

from xgbjob_api.crd import Schema, structural_schema
from xgbjob_api.spec import API_VERSION, KIND, JobSpec


def manifest_schema() -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": KIND,
        "type": "object",
        "required": ["apiVersion", "kind", "metadata", "spec"],
        "additionalProperties": False,
        "properties": {
            "apiVersion": {"const": API_VERSION},
            "kind": {"const": KIND},
            "metadata": {"type": "object"},
            "spec": _standard(structural_schema(JobSpec)),
            "status": {"type": "object"},
        },
    }


def _standard(structural: Schema) -> Schema:
    """The CRD's schema, with what Kubernetes implies spelt out: no unknown fields, and null for one left out."""
    node = {key: value for key, value in structural.items() if not key.startswith("x-kubernetes-")}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in node:
            node[exclusive] = node.pop(bound)
    for child in ("items", "additionalProperties"):
        if child in node:
            node[child] = _standard(node[child])
    if "properties" in node:
        node["additionalProperties"] = False
        node["properties"] = {
            name: _standard(field if name in node.get("required", []) else _or_null(field))
            for name, field in node["properties"].items()
        }
    return node


def _or_null(field: Schema) -> Schema:
    widened = {"type": [field["type"], "null"]} if "type" in field else {}
    return field | widened | ({"enum": [*field["enum"], None]} if "enum" in field else {})
