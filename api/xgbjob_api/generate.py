"""Writes the files that follow from the models. Run it from the project's root, through `make generate`."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from xgbjob_api import crd
from xgbjob_api.editor_schema import manifest_schema
from xgbjob_api.spec import GROUP, PLURAL, JobSpec

_NOTICE = "Written by `make generate` from the models in api/. Do not edit."


def _crd_yaml() -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4096
    yaml.dump(crd.definition(), text)
    return f"# {_NOTICE}\n{text.getvalue()}"


def _type_of(field: crd.Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    return {"array": "list", "object": "map"}.get(field.get("type", ""), str(field.get("type", "any")))


def _reference_rows(schema: crd.Schema, source: crd.Schema, definitions: crd.Schema, prefix: str) -> Iterator[str]:
    """`source` is pydantic's own schema of the same model, which still has the defaults."""
    for name, field in schema["properties"].items():
        original = source["properties"][name]
        notes = [field["description"]]
        if name in schema.get("required", []):
            notes.append("Required.")
        if original.get("default") not in (None, [], {}, ""):
            notes.append(f"Default: `{original['default']}`.")
        yield f"| `{prefix}{name}` | {_type_of(field)} | {' '.join(notes)} |"
        if "properties" in field:
            model = definitions[original.get("anyOf", [original])[0]["$ref"].rpartition("/")[2]]
            yield from _reference_rows(field, model, definitions, f"{prefix}{name}.")


def _reference() -> str:
    source = JobSpec.model_json_schema()
    lines = [
        f"<!-- {_NOTICE} -->",
        "# The manifest",
        "",
        "These are the fields of an `XGBoostTrainingJob`'s `spec`. `kubectl explain xgbjob.spec` shows the same text,",
        "and `xgbjob validate job.yaml --print` shows a manifest with its recipe's defaults filled in.",
        "",
        "| Field | Type | Meaning |",
        "| --- | --- | --- |",
        *_reference_rows(crd.structural_schema(JobSpec), source, source["$defs"], ""),
    ]
    return "\n".join(lines) + "\n"


def generated_files() -> dict[Path, str]:
    definition = _crd_yaml()
    return {
        Path(f"crds/{PLURAL}.{GROUP}.yaml"): definition,
        Path("charts/xgbjob/files/crd.yaml"): definition,
        Path("schemas/xgboosttrainingjob.json"): json.dumps({"$comment": _NOTICE} | manifest_schema(), indent=2) + "\n",
        Path("docs/manifest.md"): _reference(),
    }


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
