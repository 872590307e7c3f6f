"""A cgroup subtree for the node, which kubelet takes for the machine's root."""

import os
from contextlib import suppress
from pathlib import Path

from tests.harness.layout import NAME, TOOLS
from tests.harness.processes import run, wait_until

_MOUNT = Path("/sys/fs/cgroup")
# Kept outside the cluster's state, so that the groups can be found even if that folder was deleted.
_RECORD = TOOLS / "cgroups"
# In cgroup v2, a group that hands controllers to its children may hold no process itself.
_LEAF = "daemons"


def create() -> list[Path]:
    """Makes the subtree's root in every hierarchy, and returns these roots."""
    if _is_v2():
        roots = [_MOUNT / NAME]
    else:
        # Below the caller's own groups, so that the caller's limits hold for the cluster too.
        roots = [_MOUNT / _folder(hierarchy) / own.lstrip("/") / NAME for hierarchy, own in _own_v1_groups().items()]
    _RECORD.write_text("\n".join(map(str, roots)))
    for root in roots:
        root.mkdir(exist_ok=True)
        if (root / "cpuset.cpus").exists() and not _is_v2():
            for setting in ("cpuset.cpus", "cpuset.mems"):  # A new v1 cpuset is empty, and so refuses processes.
                (root / setting).write_text((root.parent / setting).read_text())
    return roots


def for_daemons() -> list[Path]:
    """The groups that a program joins to run on the node."""
    return [root / _LEAF if _is_v2() else root for root in _recorded_roots()]


def mount_in_node() -> None:
    """Fills the node's fresh /sys/fs/cgroup. In its cgroup namespace, each mount shows only the subtree."""
    if _is_v2():
        run("mount", "-t", "cgroup2", "cgroup2", _MOUNT)
        (_MOUNT / _LEAF).mkdir()
        (_MOUNT / _LEAF / "cgroup.procs").write_text("0")  # Zero is the writer.
        controllers = (_MOUNT / "cgroup.controllers").read_text().split()
        (_MOUNT / "cgroup.subtree_control").write_text(" ".join(f"+{each}" for each in controllers))
        return
    run("mount", "-t", "tmpfs", "tmpfs", _MOUNT)
    for hierarchy in _own_v1_groups():
        options = f"none,{hierarchy}" if hierarchy.startswith("name=") else hierarchy
        run("mount", "--mkdir", "-t", "cgroup", "-o", options, "cgroup", _MOUNT / _folder(hierarchy))


def remove() -> None:
    wait_until(lambda: all(map(_try_to_remove, _recorded_roots())), "the node's cgroups to empty")
    _RECORD.unlink(missing_ok=True)


def _try_to_remove(root: Path) -> bool:
    for group, _, _ in os.walk(root, topdown=False):
        with suppress(OSError):  # Busy until its last process has been reaped.
            Path(group).rmdir()
    return not root.exists()


def _recorded_roots() -> list[Path]:
    return [Path(line) for line in _RECORD.read_text().splitlines()] if _RECORD.exists() else []


def _is_v2() -> bool:
    return not _own_v1_groups()


def _own_v1_groups() -> dict[str, str]:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {hierarchy: group for _, hierarchy, group in lines if hierarchy}


def _folder(hierarchy: str) -> str:
    return hierarchy.removeprefix("name=")
