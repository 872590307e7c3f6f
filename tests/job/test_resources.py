"""Limits, as read from folders laid out like /proc and /sys/fs/cgroup."""

import os

import pytest

from xgbjob.distributed import budget, resources
from xgbjob.distributed.spark_cluster import SparkCluster
from xgbjob_api.protocol import SCRATCH_LIMIT_VARIABLE

MIB = 2**20
V1_UNLIMITED = 9223372036854771712


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)


@pytest.fixture
def system(tmp_path):
    """Makes a /proc for a process in the cgroup /pod/container. `root` is the group that the mounts show."""

    def make(version, files, root="/"):
        mount = str(tmp_path / "c groups").replace(" ", r"\040")
        mounts, groups = [f"1 0 0:1 {root} {mount} rw shared:4 - cgroup2 cgroup2 rw"], ["0::/pod/container"]
        if version == 1:
            for names in ("cpu,cpuacct", "memory"):
                mounts.append(f"1 0 0:1 {root} {mount}/{names.split(',')[0]} rw - cgroup cgroup rw,{names}")
                groups.append(f"1:{names}:/pod/container")
        contents = {
            "proc/self/mountinfo": "\n".join(mounts),
            "proc/self/cgroup": "\n".join(groups),
            "proc/meminfo": "MemFree:  1024 kB\nMemAvailable:    4194304 kB",
        } | {f"c groups/{name}": text for name, text in files.items()}
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return tmp_path / "proc"

    return make


def v1_quota(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("version", "files", "cores"),
    [
        (2, {}, 8),
        (2, {"pod/container/cpu.max": "max 100000"}, 8),
        (2, {"pod/container/cpu.max": "290000 100000"}, 2),
        (2, {"pod/container/cpu.max": "20000 100000"}, 1),
        (2, {"pod/container/cpu.max": "1600000 100000"}, 8),
        (2, {"pod/container/cpu.max": "400000 100000", "pod/cpu.max": "150000 50000"}, 3),
        (2, {"other/cpu.max": "100000 100000"}, 8),
        (1, v1_quota("pod/container", -1), 8),
        (1, v1_quota("pod/container", 250000), 2),
        (1, v1_quota("pod/container", -1) | v1_quota("pod", 300000), 3),
    ],
)
def test_cores_are_the_least_of_the_affinity_and_every_quota(system, version, files, cores):
    assert resources.cpu_count(system(version, files)) == cores


def test_a_container_may_see_only_its_own_cgroup(system):
    assert resources.cpu_count(system(1, v1_quota(".", 200000), root="/pod/container")) == 2


def v2_memory(group, limit, used, cache=0, tmpfs=0):
    stat = f"file {(cache + tmpfs) * MIB}\nactive_file {cache * MIB // 2}\ninactive_file {cache * MIB // 2}"
    values = {"max": limit * MIB if limit else "max", "current": used * MIB, "stat": stat}
    return {f"{group}/memory.{name}": value for name, value in values.items()}


def v1_memory(group, limit, used, cache=0, inherited=None):
    stat = f"hierarchical_memory_limit {inherited * MIB if inherited else V1_UNLIMITED}\n"
    stat += f"inactive_file 0\ntotal_inactive_file {cache * MIB}"
    values = {"limit_in_bytes": limit * MIB if limit else V1_UNLIMITED, "usage_in_bytes": used * MIB, "stat": stat}
    return {f"memory/{group}/memory.{name}": value for name, value in values.items()}


@pytest.mark.parametrize(
    ("version", "files", "mebibytes"),
    [
        (2, v2_memory("pod/container", None, 500), 4096),
        (2, v2_memory("pod/container", 9000, 500), 4096),
        (2, v2_memory("pod/container", 2000, 500), 1500),
        (2, v2_memory("pod/container", 2000, 1900, cache=1000, tmpfs=300), 1100),
        (2, v2_memory("pod/container", 2000, 500) | v2_memory("pod", 3000, 2800), 200),
        (2, v2_memory("pod/container", 2000, 500) | {"pod/container/memory.high": 400 * MIB}, 0),
        (1, v1_memory("pod/container", None, 500), 4096),
        (1, v1_memory("pod/container", 2000, 1500, cache=1000), 1500),
        (1, v1_memory("pod/container", None, 500) | v1_memory("pod", 1000, 700), 300),
        (1, v1_memory("pod/container", None, 500, inherited=800), 300),
    ],
)
def test_memory_is_the_least_headroom_and_the_page_cache_is_free(system, version, files, mebibytes):
    assert resources.available_memory(system(version, files)) == mebibytes * MIB


def test_a_system_without_proc_has_no_limits(tmp_path):
    assert resources.cpu_count(tmp_path) == 8
    assert resources.available_memory(tmp_path) > 0
    assert not resources.is_in_memory(tmp_path, tmp_path)


@pytest.mark.parametrize(("folder", "in_memory"), [("/a", False), ("/m/a", True), ("/m/disk/a", False), ("/ma", False)])
def test_the_nearest_mount_says_whether_a_folder_is_memory(tmp_path, folder, in_memory):
    mounts = [("/", "ext4"), ("/m", "ext4"), ("/m", "tmpfs"), ("/m/disk", "xfs")]
    (tmp_path / "self").mkdir()
    (tmp_path / "self/mountinfo").write_text("".join(f"1 0 0:1 / {at} rw - {kind} x rw\n" for at, kind in mounts))
    assert resources.is_in_memory(tmp_path / folder, tmp_path) == in_memory


@pytest.mark.parametrize(("limit", "memory"), [(None, 2000 * MIB), (500 * MIB, 500 * MIB)])
def test_embedded_workers_share_the_machine(tmp_path, monkeypatch, limit, memory):
    monkeypatch.setattr(resources, "cpu_count", lambda: 5)
    monkeypatch.setattr(resources, "available_memory", lambda: 4000 * MIB)
    monkeypatch.setenv(SCRATCH_LIMIT_VARIABLE, "0")
    share = budget.share_of_machine(SparkCluster({}, "", 2, 4, limit), tmp_path)
    assert (share.threads, share.memory_bytes) == (2, memory)
    assert share.scratch_bytes > 0


def test_a_pods_worker_gets_what_the_other_processes_leave(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "cpu_count", lambda: 2)
    monkeypatch.setattr(resources, "cgroup_memory_headroom", lambda: 1500 * MIB)
    monkeypatch.setattr(resources, "anonymous_memory", lambda: 100 * MIB)
    monkeypatch.setenv(SCRATCH_LIMIT_VARIABLE, "1000")
    assert budget.rest_of_container(4, 2048 * MIB, tmp_path) == budget.Budget(2, (1575 - 128) * MIB, 950)
