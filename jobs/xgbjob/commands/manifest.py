"""Reads XGBoostTrainingJob manifests from YAML files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from xgbjob_api.base import SpecModel
from xgbjob_api.faults import Fault, invalid_spec, suggest
from xgbjob_api.locations import DNS_NAME, is_relative
from xgbjob_api.spec import API_VERSION, GROUP, KIND, JobSpec


class _Envelope(SpecModel):
    api_version: str
    kind: str
    metadata: dict[str, Any]
    spec: dict[str, Any]
    status: Any = Field(default=None, exclude=True)


class _KeepDatesAsText(SafeConstructor):
    """As kubectl does."""


_KeepDatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True)
class Manifest:
    metadata: dict[str, Any]
    spec: JobSpec

    @property
    def name(self) -> str:
        return str(self.metadata["name"])


def read_manifests(path: Path, overrides: dict[str, Any] | None = None) -> list[Manifest]:
    """The jobs in a file, which may hold other resources too. `overrides` are merged into each spec."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _KeepDatesAsText
    try:
        documents = [document for document in yaml.load_all(path.read_bytes()) if isinstance(document, dict)]
        if jobs := [_manifest(document, overrides or {}) for document in documents if _is_ours(document)]:
            return jobs
    except OSError as error:
        raise invalid_spec(f"{path}: {error.strerror}") from None
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or str(error)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise invalid_spec(f"{where}: {problem.splitlines()[0].partition(' with value')[0]}") from None
    except Fault as fault:
        raise invalid_spec(f"{path}: {fault.message}") from None
    raise invalid_spec(f"{path} holds no resource with apiVersion {API_VERSION} and kind {KIND}")


def _is_ours(document: dict[str, Any]) -> bool:
    return document.get("kind") == KIND or str(document.get("apiVersion")).startswith(f"{GROUP}/")


def _manifest(document: dict[str, Any], overrides: dict[str, Any]) -> Manifest:
    envelope = _Envelope.parse(document, path="")
    for field, given, expected in (("apiVersion", envelope.api_version, API_VERSION), ("kind", envelope.kind, KIND)):
        if given != expected:
            raise invalid_spec(f"{field}: {given!r} is unknown; {suggest(given, [expected])}")
    name = envelope.metadata.get("name")
    if not (isinstance(name, str) and len(name) <= 253 and re.fullmatch(DNS_NAME, name)):
        raise invalid_spec("metadata.name: should be lower-case letters, digits, dots and dashes")
    return Manifest(envelope.metadata, JobSpec.parse(_merged(envelope.spec, overrides)))


def _merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        both_maps = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_maps else value
    return merged


def absolute(location: str, folder: Path) -> str:
    return os.path.normpath(folder.absolute() / Path(location).expanduser()) if is_relative(location) else location


def anchored(spec: JobSpec, folder: Path) -> JobSpec:
    """The spec with its relative paths starting at `folder`."""
    sides = {"train": spec.data.train, "evaluation": spec.data.evaluation}
    data = {side: [absolute(location, folder) for location in paths] for side, paths in sides.items() if paths}
    return JobSpec.parse(
        _merged(spec.as_written(), {"data": data, "output": {"uri": absolute(spec.output.uri, folder)}})
    )
