"""Loads the exported images into the node's containerd, sending only the layers that it lacks.

containerd's store outlives the cluster, so the big layers are unpacked once and a source edit moves one small one.
"""

import json
import tarfile
from typing import Any

from tests.harness import node
from tests.harness.images import EXPORTED, blob
from tests.harness.layout import STATE
from tests.harness.processes import run

_NAME = "org.opencontainers.image.ref.name"


def load() -> set[str]:
    """Returns the names of the images that changed."""
    index = json.loads((EXPORTED / "index.json").read_text())
    named = {entry["annotations"][_NAME]: entry for entry in index["manifests"] if entry.get("annotations")}
    loaded = {name: digest for name, _, digest, *_ in map(str.split, ctr("images", "list").splitlines())}
    changed = {name: entry for name, entry in named.items() if loaded.get(name) != entry["digest"]}
    if changed:
        _import(changed)
    return set(changed)


def ctr(*arguments: str) -> str:
    return run(*node.enter(), "ctr", "--namespace=k8s.io", *arguments).stdout


def _import(images: dict[str, Any]) -> None:
    needed = {digest for entry in images.values() for digest in _parts(entry["digest"])}
    entries = [entry | {"annotations": {"io.containerd.image.name": name}} for name, entry in images.items()]
    index, archive = STATE / "index.json", STATE / "images.tar"
    index.write_text(json.dumps({"schemaVersion": 2, "manifests": entries}))
    with tarfile.open(archive, "w") as tar:
        tar.add(index, "index.json")
        tar.add(EXPORTED / "oci-layout", "oci-layout")
        for digest in needed - set(ctr("content", "list", "--quiet").split()):
            tar.add(blob(digest), blob(digest).relative_to(EXPORTED))
    ctr("images", "import", str(archive))
    archive.unlink()


def _parts(manifest_digest: str) -> list[str]:
    manifest = json.loads(blob(manifest_digest).read_text())
    return [manifest_digest, *(part["digest"] for part in [manifest["config"], *manifest["layers"]])]
