"""Adds our mounts to a pod that may have the user's already: for a run's pods, and for that of `xgbjob get`."""

from copy import deepcopy
from typing import NamedTuple

from xgbjob_api.base import Document
from xgbjob_api.locations import CLAIMS_ROOT

_CLAIM = "persistentVolumeClaim"


class Mount(NamedTuple):
    """A volume and the main container's mount of it, both without a name."""

    source: Document
    place: Document


def claim_mount(claim: str, *, is_output: bool, writes: bool = False) -> Mount:
    # A claim that a driver writes is attached writable everywhere: some CSI drivers refuse a mix of modes.
    source = {_CLAIM: {"claimName": claim, "readOnly": not is_output}}
    return Mount(source, {"mountPath": f"{CLAIMS_ROOT}/{claim}", "readOnly": not writes})


def claim_in(volume: Document) -> str | None:
    source = volume.get(_CLAIM)
    return source.get("claimName") if isinstance(source, dict) else None


def with_mounts(pod_spec: Document, mounts: list[Mount]) -> Document:
    """Mounts each in the first container, unless that has its own at the path."""
    taken = [own.get("mountPath") for own in pod_spec["containers"][0].get("volumeMounts", [])]
    volumes, places = [], []
    for index, (source, place) in enumerate(mount for mount in mounts if mount.place["mountPath"] not in taken):
        # With two volumes of one claim, the kubelet may mount only one and wait for the other for ever.
        claim = claim_in(source)
        volume = next((own for own in pod_spec.get("volumes", []) if claim and claim_in(own) == claim), None)
        if volume is None:
            volumes.append(volume := {"name": f"xgbjob-{index}"} | source)
        elif volume[_CLAIM].get("readOnly") and not source[_CLAIM]["readOnly"]:
            pod_spec = _attached_writable(pod_spec, volume)
        places.append({"name": volume.get("name")} | place)
    main, *sidecars = pod_spec["containers"]
    return pod_spec | {
        "containers": [main | {"volumeMounts": [*main.get("volumeMounts", []), *places]}, *sidecars],
        "volumes": [*pod_spec.get("volumes", []), *volumes],
    }


def _attached_writable(pod_spec: Document, volume: Document) -> Document:
    """Moves readOnly from a volume, where it would bind our mount too, to each mount that the user made of it."""
    pod_spec = deepcopy(pod_spec)
    pod_spec["volumes"][pod_spec["volumes"].index(volume)][_CLAIM]["readOnly"] = False
    for container in _mappings(pod_spec, "containers") + _mappings(pod_spec, "initContainers"):
        for mount in _mappings(container, "volumeMounts"):
            if mount.get("name") == volume.get("name"):
                mount["readOnly"] = True
    return pod_spec


def _mappings(parent: Document, key: str) -> list[Document]:
    """Whatever else a template has there is for the API server to refuse."""
    items = parent.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
