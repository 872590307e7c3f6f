"""Connects to the store behind a location, and turns its errors into faults that hold no credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from obstore import exceptions
from obstore.store import AzureStore, GCSStore, HTTPStore, LocalStore, ObjectStore, S3Store

from xgbjob_api.faults import Fault, Reason, invalid_data, invalid_spec
from xgbjob_api.locations import CLAIMS_ROOT, parts

_RETRIES: Any = {"max_retries": 5, "retry_timeout": timedelta(minutes=1)}
_TIMEOUTS: Any = {"connect_timeout": "10s", "read_timeout": "2m", "timeout": "6h"}
_AWS_CREDENTIAL_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_DENIED = re.compile(r"\b40[13] (Unauthorized|Forbidden)|Permission ?denied|Read-only file system", re.IGNORECASE)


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


def shown(location: str) -> str:
    """A location as it may be logged or published: the query of a URL can be a signature."""
    return location.partition("?")[0] if parts(location)[0] == "https" else location


@contextmanager
def reaching(location: str) -> Iterator[None]:
    """Tells a store's errors as faults that name `location`."""
    try:
        yield
    except (exceptions.BaseError, OSError) as error:
        raise _fault(shown(location), error) from None


def _fault(location: str, error: Exception) -> Fault:
    text = str(error)
    if isinstance(error, FileNotFoundError) or re.search("NoSuchBucket|ContainerNotFound", text):
        return invalid_data(f"{location} does not exist")
    if re.search("Not a directory|Is a directory", text):
        return invalid_spec(f"{location} cannot be used, since a file stands where a folder should, or the reverse")
    if isinstance(error, exceptions.PreconditionError):
        return Fault(Reason.STORAGE_ERROR, f"{location} changed while it was being read")
    # A response's body can quote the signed request, and a URL's query can be a token.
    code = re.search(r"<Code>(\w+)</Code>", text)
    cause = code[1] if code else re.sub(r"\?\S+", "", re.split(r"[\n<{]", text)[0])[:300]
    denied = (PermissionError, exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)
    if isinstance(error, denied) or _DENIED.search(text):
        advice = "credentials in env, envFrom or serviceAccountName"
        if parts(location)[0] in ("", "pvc"):
            advice = "permissions of the folder"
        return Fault(Reason.ACCESS_DENIED, f"access to {location} was denied ({cause}); check the {advice}")
    return Fault(Reason.STORAGE_ERROR, f"{location} could not be reached: {cause}")
