"""Connects to the store behind a location."""

import os
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from obstore.store import AzureStore, GCSStore, HTTPStore, LocalStore, ObjectStore, S3Store

from xgbjob_api.faults import invalid_spec
from xgbjob_api.locations import CLAIMS_ROOT, parts

_RETRIES: Any = {"max_retries": 5, "retry_timeout": timedelta(minutes=1)}
_TIMEOUTS: Any = {"connect_timeout": "10s", "read_timeout": "2m", "timeout": "6h"}
_AWS_CREDENTIAL_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


def local_path(location: str) -> Path | None:
    """Where a path or a mounted claim is in this process's file system."""
    scheme, claim, path = parts(location)
    if scheme == "pvc":
        if not Path(CLAIMS_ROOT, claim).is_dir():
            raise invalid_spec(f"{location} is a claim, which only a job on a cluster can reach; use a path or bucket")
        return Path(CLAIMS_ROOT, claim, path)
    return None if scheme else Path(os.path.normpath(Path(path).absolute()))


def connect(location: str) -> tuple[ObjectStore, str]:
    """The store that holds `location`, and its key there."""
    if path := local_path(location):
        return _store("", ""), path.as_posix().lstrip("/")
    scheme, host, key = parts(location)
    if scheme == "https":
        key, mark, query = key.partition("?")
        return _store(scheme, f"https://{host}/{mark}{query}"), unquote(key)
    return _store(scheme, host), key.strip("/")


@cache
def _store(scheme: str, name: str) -> ObjectStore:
    options: dict[str, Any] = {"client_options": _TIMEOUTS, "retry_config": _RETRIES}
    match scheme:
        case "s3":
            return _s3(name, options)
        case "gs":
            return GCSStore(name, **options)
        case "az":
            return AzureStore(name, **options)
        case "https":
            return HTTPStore(name, **options)
    return LocalStore()


def _s3(bucket: str, options: dict[str, Any]) -> S3Store:
    endpoints = (os.environ.get(name, "") for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"))
    if any(endpoint.startswith("http://") for endpoint in endpoints):
        options["client_options"] = _TIMEOUTS | {"allow_http": True}
    # obstore does not know this variable, and with no other credentials it would ask the instance metadata service.
    no_metadata = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true"
    if no_metadata and not any(os.environ.get(name) for name in _AWS_CREDENTIAL_SOURCES):
        options["skip_signature"] = True
    return S3Store(bucket, **options)
