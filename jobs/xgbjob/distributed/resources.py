"""What the kernel lets this process use: cores, memory and disk. A cgroup's limit binds all the groups below it."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_PROC = Path("/proc")
_NO_MEMORY_LIMIT = 2**60  # Cgroup v1 has no word for it, and shows a number near 2**63.


@dataclass(frozen=True)
class _Mount:
    root: PurePosixPath
    """The part of the file system that it shows."""
    point: Path
    kind: str
    options: list[str]


def _read(path: Path) -> str:
    """Empty where the system, or the cgroup's set of controllers, has no such file."""
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except (FileNotFoundError, PermissionError):
        return ""


def _counters(path: Path) -> dict[str, int]:
    """Lines of a name and a number, in bytes."""
    found = re.findall(r"^(\w+):?\s+(\d+)( kB)?$", _read(path), re.MULTILINE)
    return {name: int(number) * (1024 if unit else 1) for name, number, unit in found}


def _mounts(proc: Path) -> Iterator[_Mount]:
    for line in _read(proc / "self/mountinfo").splitlines():
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in line.split(" ")]
        kind, _, options = fields[fields.index("-", 6) + 1 :][:3]
        yield _Mount(PurePosixPath(fields[3]), Path(fields[4]), kind, options.split(","))


def _cgroups(controller: str, proc: Path) -> list[Path]:
    """The folders of this process's cgroup and of those of its ancestors that can be seen."""
    lines = (line.split(":", 2) for line in _read(proc / "self/cgroup").splitlines())
    groups = {name: PurePosixPath(path) for _, names, path in lines for name in names.split(",")}
    is_v1 = controller in groups
    group = groups.get(controller if is_v1 else "")
    folders: list[Path] = []
    for mount in _mounts(proc):
        has_controller = (mount.kind == "cgroup" and controller in mount.options) if is_v1 else mount.kind == "cgroup2"
        if group and has_controller and group.is_relative_to(mount.root):
            below = group.relative_to(mount.root)
            folders += [mount.point / each for each in (below, *below.parents)]
    return folders


def _cpu_quota(cgroup: Path) -> int | None:
    v1 = [cgroup / "cpu.cfs_quota_us", cgroup / "cpu.cfs_period_us"]
    quota, period = _read(cgroup / "cpu.max").split() or map(_read, v1)
    return max(1, int(quota) // int(period)) if quota.isdecimal() else None


def cpu_count(proc: Path = _PROC) -> int:
    """How many threads can be busy at once, within this process's affinity and without being throttled."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([affinity, *filter(None, map(_cpu_quota, _cgroups("cpu", proc)))])


def _memory_headroom(cgroup: Path) -> int | None:
    stat = _counters(cgroup / "memory.stat")
    written = [_read(cgroup / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
    # In v1, this also tells of the ancestors that a container cannot see.
    inherited = stat.get("hierarchical_memory_limit", _NO_MEMORY_LIMIT)
    limit = min([inherited, *(int(text) for text in written if text.isdecimal())])
    if limit >= _NO_MEMORY_LIMIT:
        return None
    usage = int(_read(cgroup / "memory.current") or _read(cgroup / "memory.usage_in_bytes") or 0)
    # Not `cache` or `file`: those include tmpfs, which cannot be dropped.
    page_cache = sum(stat.get(f"total_{name}", stat.get(name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, limit - max(0, usage - page_cache))


def cgroup_memory_headroom(proc: Path = _PROC) -> int | None:
    """The bytes that can still be allocated before a cgroup's limit is met. None if there is no limit."""
    return min((room for room in map(_memory_headroom, _cgroups("memory", proc)) if room is not None), default=None)


def available_memory(proc: Path = _PROC) -> int:
    """The bytes that can still be allocated, on this machine and in this cgroup."""
    machine = _counters(proc / "meminfo").get("MemAvailable")
    if machine is None:  # Only Linux estimates it.
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    headroom = cgroup_memory_headroom(proc)
    return machine if headroom is None else min(machine, headroom)


def anonymous_memory(proc: Path = _PROC) -> int:
    """The bytes that this process holds, leaving out mapped files."""
    return _counters(proc / "self/status").get("RssAnon", 0)


def is_in_memory(folder: Path, proc: Path = _PROC) -> bool:
    """Whether files there take memory rather than disk."""
    resolved = folder.resolve()
    above = [mount for mount in _mounts(proc) if resolved.is_relative_to(mount.point)]
    # Of two mounts at one point, the later hides the earlier.
    nearest = max(reversed(above), key=lambda mount: len(mount.point.parts), default=None)
    return nearest is not None and nearest.kind in ("tmpfs", "ramfs")
