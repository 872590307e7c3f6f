"""The programs that the cluster is made of: whether this machine can run them, and installing them."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.layout import BIN, ROOT, TOOLS
from tests.harness.processes import run, step

# The node sees folders of its own at these paths.
HIDDEN_FROM_NODE = ("/run", "/var/lib", "/var/log")
CNI_PLUGINS = Path("/usr/lib/cni")

_KUBERNETES = "1.34.3"
_CONDA_PACKAGES = [
    *(f"kubernetes-{part}={_KUBERNETES}" for part in ("server", "node", "client")),
    "kubernetes-helm=4",
    "coredns",
    "etcd",
]
# Each package with a file that shows it is there. Asking for the file spares a containerd that came with Docker.
_APT_PACKAGES = {
    "buildah": "buildah",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "containernetworking-plugins": str(CNI_PLUGINS / "bridge"),
    "curl": "curl",
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "iproute2": "ip",
    "iptables": "iptables",
    "mmdebstrap": "mmdebstrap",
    "openssl": "openssl",
    "runc": "runc",
    "tini": "tini",
}
_APT = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--option=DPkg::Lock::Timeout=300"]


def unmet_requirement() -> str | None:
    """Why the cluster cannot run here, if it cannot."""
    if sys.platform != "linux":
        return "the test cluster needs Linux"
    if os.geteuid() != 0:
        return "the test cluster needs root"
    if (missing := _missing_apt_packages()) and not shutil.which("apt-get"):
        return f"the test cluster needs apt to install {', '.join(missing)}"
    if any(ROOT.is_relative_to(folder) for folder in HIDDEN_FROM_NODE):
        return f"the test cluster needs a checkout outside {', '.join(HIDDEN_FROM_NODE)}"
    return None


def install() -> None:
    if missing := _missing_apt_packages():
        with step(f"Installing {', '.join(missing)}"):
            run(*_APT, "update")
            run(*_APT, "install", "--yes", "--no-install-recommends", *missing)
    _install_conda(BIN.parent, *_CONDA_PACKAGES)


def minio_binary() -> Path:
    """The MinIO server, installed on first use. It needs neither root nor the cluster."""
    _install_conda(TOOLS / "minio", "minio-server")
    return TOOLS / "minio/bin/minio"


def kubernetes_binary(name: str) -> Path:
    """helm or kubectl, for work that needs no cluster."""
    _install_conda(BIN.parent, *_CONDA_PACKAGES)
    return BIN / name


def lua_binary() -> Path:
    """Lua 5.1, the version that Argo CD embeds."""
    _install_conda(TOOLS / "lua", "lua=5.1")
    return TOOLS / "lua/bin/lua"


def prometheus_binary(name: str) -> Path:
    """prometheus or promtool, from apt: conda-forge has no promtool. Unpacked, as installing would start a service."""
    binary = TOOLS / "prometheus/usr/bin" / name
    if not binary.exists():
        TOOLS.mkdir(exist_ok=True)
        with step("Unpacking Prometheus"), TemporaryDirectory(dir=TOOLS) as folder:
            if os.geteuid() == 0:
                run(*_APT, "update")
            # Later releases of Debian have promtool in a package of its own.
            apart = ["promtool"] if run("apt-cache", "show", "promtool", check=False).stdout else []
            run("env", f"--chdir={folder}", "apt-get", "download", "prometheus", *apart)
            for package in Path(folder).glob("*.deb"):
                run("dpkg-deb", "--extract", package, Path(folder, "unpacked"))
            Path(folder, "unpacked").replace(TOOLS / "prometheus")
    return binary


def _missing_apt_packages() -> list[str]:
    return [
        package
        for package, file in _APT_PACKAGES.items()
        if not (Path(file).exists() if file.startswith("/") else shutil.which(file))
    ]


def _install_conda(folder: Path, *packages: str) -> None:
    run(ROOT / "scripts/install-conda", folder, *packages)
