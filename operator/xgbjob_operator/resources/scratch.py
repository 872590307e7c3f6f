"""The volume to which an executor's worker spills, and the variables that tell the worker about it.

The kubelet enforces an emptyDir's sizeLimit and a container's ephemeral-storage limit by evicting the pod, and the file
system shows neither. A worker that knows them can fail as DiskFull instead.
"""

import re
from decimal import Decimal

from xgbjob_api.base import Document
from xgbjob_api.mounts import Mount
from xgbjob_api.pod_layers import merged
from xgbjob_api.protocol import SCRATCH_DIR_VARIABLE, SCRATCH_LIMIT_VARIABLE

_FOLDER = "/scratch"
MOUNT = Mount({"emptyDir": {}}, {"mountPath": _FOLDER})

_QUANTITY = re.compile(r"\+?((?:[0-9]{1,30}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?)(m|k|Ki|[MGTPE]i?|)")
_SUFFIXES = (
    {"m": Decimal("0.001"), "": Decimal(1)}
    | {suffix: Decimal(1000**power) for power, suffix in enumerate("kMGTPE", start=1)}
    | {f"{suffix}i": Decimal(1024**power) for power, suffix in enumerate("KMGTPE", start=1)}
)


def with_variables(pod: Document) -> Document:
    """`pod` is complete: its first container mounts MOUNT, or a volume of the user's in its place."""
    main, *sidecars = pod["spec"]["containers"]
    env = [{"name": SCRATCH_DIR_VARIABLE, "value": _FOLDER}]
    if limit := _limit(main, pod["spec"]["volumes"]):
        env.append({"name": SCRATCH_LIMIT_VARIABLE} | limit)
    return pod | {"spec": pod["spec"] | {"containers": [merged(main, {"env": env}), *sidecars]}}


def _limit(container: Document, volumes: list[Document]) -> Document | None:
    """The variable's value or valueFrom. Other volumes than an emptyDir get no pod evicted: they just fill up."""
    name = next(mount.get("name") for mount in container["volumeMounts"] if mount.get("mountPath") == _FOLDER)
    volume = next((volume for volume in volumes if volume.get("name") == name), {})
    if not isinstance(empty_dir := volume.get("emptyDir"), dict):
        return None
    size_limit = _bytes(empty_dir.get("sizeLimit"))
    if empty_dir.get("medium"):
        # It is in memory, and so is no ephemeral storage.
        return {"value": str(size_limit)} if size_limit else None
    if size_limit:
        container_limit = _bytes(container["resources"]["limits"].get("ephemeral-storage"))
        return {"value": str(min(size_limit, container_limit or size_limit))}
    # Resolved after admission, so it covers a LimitRange's default. With no limit, it is what the node can allocate.
    return {"valueFrom": {"resourceFieldRef": {"resource": "limits.ephemeral-storage"}}}


def _bytes(quantity: object) -> int | None:
    """None for what is not a Kubernetes quantity, which is for the API server to refuse."""
    found = _QUANTITY.fullmatch(str(quantity).strip())
    return int(Decimal(found[1]) * _SUFFIXES[found[2]]) if found else None
