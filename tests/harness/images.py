"""Builds the project's Dockerfile with buildah, on a base made by mmdebstrap, so that no image registry is needed."""

import json
import os
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.layout import BASE_IMAGE, CPU_IMAGE, IMAGES, OPERATOR_IMAGE, ROOT
from tests.harness.processes import HarnessError, run, step

# Every image built, as an OCI layout: one file per layer, shared among images and written only once.
EXPORTED = IMAGES / "oci"


def build_all() -> None:
    IMAGES.mkdir(parents=True, exist_ok=True)
    _build_base()
    build("operator", OPERATOR_IMAGE)
    build("cpu", CPU_IMAGE)
    with step("Exporting the images"):
        for image in (BASE_IMAGE, OPERATOR_IMAGE, CPU_IMAGE):
            _export(image)


def build(target: str, image: str) -> None:
    with step(f"Building {image}"):
        options = ["--isolation=chroot", "--pull-never", "--layers", f"--build-arg=BASE_IMAGE={BASE_IMAGE}"]
        buildah("build", *options, *_mount_pip_settings(), f"--target={target}", f"--tag={image}", str(ROOT))


def buildah(*arguments: str) -> str:
    """Runs buildah on this checkout's own store. In a mount namespace, an interrupted build leaves no mounts."""
    store = [f"--root={IMAGES / 'buildah'}", f"--runroot={IMAGES / 'buildah-run'}", "--storage-driver=overlay"]
    return run("unshare", "--mount", "buildah", *store, *arguments).stdout.strip()


def blob(digest: str) -> Path:
    return EXPORTED.joinpath("blobs", *digest.split(":"))


def _export(image: str) -> None:
    """Adds an image to the layout, at the cost of its last layer if the others are there.

    buildah compresses each layer that it writes to a layout, but next time looks for it there under its uncompressed
    digest. So the lower layers are put there uncompressed first, by way of a format that allows it.
    """
    layers = json.loads(buildah("inspect", "--type=image", image))["OCIv1"]["rootfs"]["diff_ids"]
    lower = layers[:-1] or layers
    if missing := [blob(digest) for digest in lower if not blob(digest).exists()]:
        with TemporaryDirectory(dir=IMAGES) as plain:
            buildah("push", "--disable-compression", image, f"dir:{plain}")
            for layer in missing:
                layer.parent.mkdir(parents=True, exist_ok=True)
                Path(plain, layer.name).replace(layer)
    buildah("push", image, f"oci:{EXPORTED}:{image}")


def _build_base() -> None:
    """Debian, as in the Dockerfile's default. It sleeps when run, so it also serves as every pod's sandbox."""
    try:
        buildah("inspect", "--type=image", BASE_IMAGE)
    except HarnessError:
        with step(f"Building {BASE_IMAGE}"):
            archive = IMAGES / "base.tar"
            slim = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]
            run("unshare", "--mount", "mmdebstrap", "--variant=apt", "--mode=root", *slim, "bookworm", archive)
            container = buildah("from", "scratch")
            buildah("add", container, str(archive), "/")
            buildah("config", "--cmd=/bin/sleep infinity", container)
            buildah("commit", "--rm", container, BASE_IMAGE)
            archive.unlink()


def _mount_pip_settings() -> list[str]:
    """Mounts that let pip in a build reach the index as this machine does. Their content stays out of the image."""
    settings, mounts = ["[global]"], []
    if index := os.environ.get("PIP_INDEX_URL"):
        settings.append(f"index-url = {index}")
    if authorities := os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile:
        settings.append("cert = /run/authorities.pem")
        mounts.append(f"--volume={Path(authorities).resolve()}:/run/authorities.pem:ro")
    file = IMAGES / "pip.conf"
    file.write_text("\n".join(settings))
    return [*mounts, f"--volume={file}:/etc/pip.conf:ro"]
