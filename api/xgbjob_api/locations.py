"""The grammar of locations, which the operator needs for mounts and the job for reading."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from xgbjob_api.faults import suggest

CLAIMS_ROOT = "/mnt/xgbjob"
"""In a pod, `pvc://claim/path` is the file CLAIMS_ROOT/claim/path."""

BUCKET_SCHEMES = ("s3", "gs", "az")
SAMPLES = ("fare", "rental")
DNS_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"


def parts(location: str) -> tuple[str, str, str]:
    """The scheme, the host, bucket or claim, and the path after it. A plain path has only the last."""
    if found := re.fullmatch(r"([A-Za-z][A-Za-z0-9+]*)://([^/]*)/?(.*)", location, re.DOTALL):
        return found[1], found[2], found[3]
    return "", "", location


def claim_of(location: str) -> str | None:
    scheme, claim, _ = parts(location)
    return claim if scheme == "pvc" else None


def is_relative(location: str) -> bool:
    return not parts(location)[0] and not location.startswith("/")


def _check(location: str, schemes: tuple[str, ...]) -> str:
    scheme, host, path = parts(location)
    if not scheme:
        return location
    if scheme not in schemes:
        raise ValueError(f"{scheme}:// cannot be used here; {suggest(scheme, schemes)}")
    if "@" in host:
        raise ValueError("a location may not hold credentials; give them in env or envFrom")
    if not host:
        raise ValueError(f"a name must follow {scheme}://")
    if ".." in path.split("/"):
        raise ValueError(f"'..' cannot be used after {scheme}://")
    if scheme == "pvc" and not re.fullmatch(DNS_NAME, host):
        raise ValueError(f"{host!r} is not the name of a PersistentVolumeClaim")
    if scheme == "sample" and (path or host not in SAMPLES):
        raise ValueError(f"there is no {location}; {suggest(location, (f'sample://{name}' for name in SAMPLES))}")
    return location


def _readable(location: str) -> str:
    return _check(location, ("pvc", *BUCKET_SCHEMES, "https", "sample"))


def check_writable(location: str) -> str:
    return _check(location, ("pvc", *BUCKET_SCHEMES))


InputLocation = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_readable)]
OutputLocation = Annotated[str, Field(min_length=1, max_length=512), AfterValidator(check_writable)]
