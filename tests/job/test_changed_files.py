"""Local files that change during a run, or between two."""

import json
import os
import shutil
import time

import pytest

from tests.job.support import command, job, manifest, plan_of, saved, table
from tests.job.test_locations import inputs
from xgbjob.sources import contents
from xgbjob.sources.contents import LocalContents
from xgbjob.storage import buckets
from xgbjob_api.faults import Fault, Reason


def next_tick():
    """A file system's clock moves every few milliseconds."""
    time.sleep(0.02)


def rewrite_unseen(path):
    """One byte in the middle, with the size and the modification time kept."""
    next_tick()
    was, data = path.stat(), bytearray(path.read_bytes())
    data[data.index(b"1", len(data) // 2)] = ord("2")
    path.write_bytes(data)
    os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))


def restore(path):
    """As from a backup: another inode and ctime, and nothing else."""
    next_tick()
    shutil.copy2(path, path.with_name(".copy")).replace(path)


def rows_of(source):
    return sum(block.height for split in source.splits([0], range(source.weight)) for block in split.read())


CHANGES = {
    "longer": lambda path: saved(path, table(900)),
    "shorter": lambda path: saved(path, table(9)),
    "same size": lambda path: path.write_bytes(path.read_bytes()[::-1]),
    "same size and time": rewrite_unseen,
    "renamed over": lambda path: saved(path.with_stem("new"), table(seed=1)).replace(path),
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_file_that_changes_after_it_was_listed_fails_the_attempt(change, name, tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    source = plan_of(job(path := saved(tmp_path / name, table()))).train[0].source
    next_tick()
    CHANGES[change](path)
    with pytest.raises(Fault, match=f"{name} changed while it was being read") as caught:
        rows_of(source)
    assert caught.value.reason == Reason.STORAGE_ERROR


def test_a_new_mode_link_or_mount_is_no_change(tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "CLAIMS_ROOT", str(tmp_path))
    path = saved(tmp_path / "data/a.csv", table())
    on_disk, on_claim = (plan_of(job(location)).train[0].source for location in (path, "pvc://data/a.csv"))
    next_tick()
    path.chmod(0o400)
    (tmp_path / "backup.csv").hardlink_to(path)
    assert rows_of(on_disk) == 400
    restore(path)
    assert rows_of(on_claim) == 400
    saved(path.with_stem("new"), table(900)).replace(path)
    with pytest.raises(Fault, match="changed while it was being read"):
        rows_of(on_claim)


def recorded(path):
    with LocalContents(inputs(path)).recording() as finish:
        return finish()


@pytest.mark.parametrize("is_large", [False, True])
def test_the_content_decides_whether_a_file_is_as_it_was(is_large, tmp_path, monkeypatch):
    stored = recorded(path := saved(tmp_path / "a.csv", table(100_000)))
    if is_large:
        monkeypatch.setattr(contents, "_ALWAYS_READ_BYTES", 0)
    assert LocalContents(inputs(path)).are_as(stored)
    restore(path)
    assert LocalContents(inputs(path)).are_as(stored)
    rewrite_unseen(path)
    assert not LocalContents(inputs(path)).are_as(stored)
    assert LocalContents(inputs(path)).are_as(None)


def test_large_files_are_neither_waited_for_nor_read_again(tmp_path, monkeypatch):
    path = saved(tmp_path / "a.csv", table())
    monkeypatch.setattr(contents, "_ALWAYS_READ_BYTES", 0)
    monkeypatch.setattr(LocalContents, "_digest", lambda self: None if self._stop.wait(30) else "waited for")
    stored = recorded(path)
    assert stored.digest is None
    assert LocalContents(inputs(path)).are_as(stored)
    assert LocalContents(inputs(path)).are_as(stored.model_copy(update={"digest": "not compared"}))
    rewrite_unseen(path)
    assert not LocalContents(inputs(path)).are_as(stored)


@pytest.mark.spark
def test_the_command_trains_again_just_when_the_content_differs(tmp_path):
    path = saved(tmp_path / "in/a.csv", table())
    written = manifest(tmp_path / "job.yaml", job("in", output={"uri": "in/models"}, params={"n_estimators": 2}))
    numbers = []
    for change in (restore, restore, rewrite_unseen):
        change(path)
        done = command("run", written, "--json")
        assert done.returncode == 0, done.stderr
        numbers.append(json.loads(done.stdout)["run"]["number"])
    assert numbers == [1, 1, 2]
