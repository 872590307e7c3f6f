"""Refuses the locations that cannot work on a cluster."""

from pathlib import PurePosixPath
from posixpath import normpath

from xgbjob_api.base import Document
from xgbjob_api.faults import invalid_spec
from xgbjob_api.locations import CLAIMS_ROOT, claim_of, is_relative, parts
from xgbjob_api.spec import JobSpec

# Volumes that go with their pod, or cannot be written.
_EPHEMERAL_OR_READ_ONLY = {"emptyDir", "ephemeral", "configMap", "secret", "projected", "downwardAPI", "image"}


def check_locations(spec: JobSpec) -> None:
    fields = {"data.train": spec.data.train, "data.evaluation": spec.data.evaluation, "output.uri": [spec.output.uri]}
    for field, locations in fields.items():
        for location in filter(is_relative, locations or []):
            raise invalid_spec(
                f"spec.{field}: {location!r} is a relative path, which means nothing on a cluster;"
                " use pvc://claim/path or a bucket"
            )
    mounted = [mount.get("mountPath") for mount in spec.driver.pod_template.main_container.get("volumeMounts", [])]
    if (folder := f"{CLAIMS_ROOT}/{claim_of(spec.output.uri)}") in mounted:
        raise invalid_spec(f"spec.driver.podTemplate: a volume at {folder} would hide the claim of output.uri")
    if not parts(spec.output.uri)[0] and not _is_on_persistent_volume(spec):
        raise invalid_spec(
            f"spec.output.uri: {spec.output.uri!r} is on no lasting, writable volume, so the model would be lost with"
            " the driver pod; use pvc://claim/path or a bucket, or mount a volume in driver.podTemplate"
        )


def _is_on_persistent_volume(spec: JobSpec) -> bool:
    template, path = spec.driver.pod_template, PurePosixPath(normpath(spec.output.uri))
    mounts = {str(mount.get("mountPath")): mount for mount in template.main_container.get("volumeMounts", [])}
    if not (around := [folder for folder in mounts if path.is_relative_to(folder)]):
        return False
    mount = mounts[max(around, key=len)]
    sources = (volume.keys() - {"name"} for volume in template.spec.get("volumes", []) if _is_mounted_by(volume, mount))
    return not mount.get("readOnly") and any(source - _EPHEMERAL_OR_READ_ONLY for source in sources)


def _is_mounted_by(volume: Document, mount: Document) -> bool:
    return volume.get("name") == mount.get("name")
