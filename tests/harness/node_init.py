"""The first process of the node. It makes its new namespaces look like a machine that kubelet may own."""

import math
import os
import socket
import sys
from pathlib import Path

from tests.harness import cgroups
from tests.harness.layout import IMAGES, NODE, NODE_CPUS, NODE_IP, STATE
from tests.harness.processes import run

# kubelet sets these for the whole machine, unless it reads these values.
_KERNEL_SETTINGS = {
    "kernel/keys/root_maxbytes": 25_000_000,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
}


def main() -> None:
    if os.getpid() != 1:
        sys.exit("This would change the machine's own mounts. Start the node with `make cluster-up`.")
    socket.sethostname(NODE)
    run("mount", "-t", "proc", "proc", "/proc")
    _mount_folders()
    _mount_sysfs()
    _fake_cpus()
    _shield_kernel_settings()
    # kubelet needs shared mounts. They were all made private first, so nothing reaches the machine.
    run("mount", "--make-rshared", "/")
    os.execvp("tini", ["tini", "--", "sleep", "infinity"])


def _mount_folders() -> None:
    # resolv.conf is often a link into /run, and then its target has to be made again.
    resolver = Path("/etc/resolv.conf").resolve()
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    resolver.parent.mkdir(parents=True, exist_ok=True)
    if not resolver.exists():
        resolver.touch()
    _cover(resolver, f"nameserver {NODE_IP}")
    for own, target in [
        (STATE / "var-lib", "/var/lib"),
        (STATE / "var-log", "/var/log"),
        (IMAGES / "containerd", "/var/lib/containerd"),
    ]:
        own.mkdir(exist_ok=True)
        run("mount", "--mkdir", "--bind", own, target)


def _mount_sysfs() -> None:
    """A new sysfs shows the interfaces of this network namespace, where the inherited one shows the machine's."""
    run("umount", "--recursive", "/sys")
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    cgroups.mount_in_node()


def _fake_cpus() -> None:
    """Lets a small machine schedule a driver and several executors that each ask for a whole CPU.

    kubelet adds up the CPUs of each NUMA node in sysfs, so the real ones are listed under several. Made-up CPUs
    would not do: it also writes their numbers into a cpuset. Pods mount their own sysfs and see the truth.
    """
    numa, cpus = Path("/sys/devices/system/node"), os.sched_getaffinity(0)
    if len(cpus) >= NODE_CPUS or not numa.exists():
        return
    run("mount", "-t", "tmpfs", "tmpfs", numa)
    for copy in range(math.ceil(NODE_CPUS / len(cpus))):
        (numa / f"node{copy}").mkdir()
        for cpu in cpus:
            (numa / f"node{copy}/cpu{cpu}").symlink_to(f"/sys/devices/system/cpu/cpu{cpu}")


def _shield_kernel_settings() -> None:
    """Leaves writable only the network's settings, which belong to the namespace."""
    settings = Path("/proc/sys")
    for folder in (settings, settings / "net"):
        run("mount", "--bind", folder, folder)
    run("mount", "-o", "remount,bind,ro", settings)
    for name, value in _KERNEL_SETTINGS.items():
        _cover(settings / name, str(value))
    (settings / "net/ipv4/ip_forward").write_text("1")
    if not (bridged := settings / "net/bridge/bridge-nf-call-iptables").exists():
        sys.exit("Services need a kernel module that is not loaded: run `modprobe br_netfilter`.")
    bridged.write_text("1")


def _cover(file: Path, content: str) -> None:
    stand_in = Path("/run/stand-ins", *file.parts[1:])
    stand_in.parent.mkdir(parents=True, exist_ok=True)
    stand_in.write_text(content + "\n")
    run("mount", "--bind", stand_in, file)


if __name__ == "__main__":
    main()
