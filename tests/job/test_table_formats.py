"""Tables whose log decides which of their files count."""

import json
import os
import subprocess

import obstore
import pytest

from tests.job.support import call, job, published, refusal, saved, table
from tests.job.test_locations import inputs
from xgbjob.publishing.run_store import RunStore
from xgbjob.storage import buckets, table_formats
from xgbjob_api.faults import Fault, Reason

UUID = "0b5e7c1a-9d3f-4e21-8a6b-5c4d3e2f1a09"
TABLES = [
    ("a Delta table", "_delta_log/00000000000000000007.json", "day=1"),
    ("an Iceberg table", "metadata/v3.metadata.json", "data"),
    ("an Iceberg table", f"metadata/00002-{UUID}.gz.metadata.json", "data/day=1"),
    ("a Hudi table", ".hoodie/hoodie.properties", "2024/01"),
    ("a Hive ACID table", "base_0000004/_orc_acid_version", "delta_0000005_0000005_0000"),
    ("a Spark streaming sink", "_spark_metadata/0", "day=1"),
]


@pytest.mark.parametrize(("kind", "log", "folder"), TABLES)
def test_a_table_is_refused_from_above_and_from_within(kind, log, folder, place):
    place.write(f"lake/t/{log}", b"{}")
    place.write(f"lake/t/{folder}/a.parquet", b"PAR1")
    place.write("lake/plain/a.parquet", b"PAR1")
    within = (f"lake/t/{folder}{rest}" for rest in ("", "/a.parquet", "/*.parquet", "/*.csv"))
    for pattern in ("", "lake", "lake/*", "**/*.parquet", f"lake/*/{folder}/*.parquet", "lake/t", "lake/t/*", *within):
        assert f"data.train: {place.uri_of('lake/t')} is {kind}," in refusal(inputs, place.uri_of(pattern)), pattern
    plain = place.uri_of("lake/plain")
    assert f"data.evaluation: {place.uri_of('lake/t')}" in refusal(
        inputs, plain, {"evaluation": place.uri_of("lake/t")}
    )
    for pattern in ("lake/plain", "lake/*/a.parquet"):
        assert len(inputs(place.uri_of(pattern)).train) == 1


def test_ordinary_folders_with_such_names_are_no_table(place):
    for name in ("data/a.csv", "data/delta_20240101_20240131/a.csv", "data/base_1/a.csv", "data/metadata"):
        place.write(f"t/{name}", b"x,y\n1,2\n")
    for name in ("columns.json", "orders.metadata.json", "a.csv.metadata.json"):
        place.write(f"t/metadata/{name}", b"{}")
    assert [len(inputs(place.uri_of(pattern)).train) for pattern in ("t", "t/data", "t/*/a.csv")] == [4, 4, 1]


def test_links_claims_and_predict_lead_into_no_table(tmp_path, monkeypatch, capsys):
    path = saved(tmp_path / "lake/t/day=1/a.parquet", table())
    published(job(path, params={"n_estimators": 2}), tmp_path / "out")
    (tmp_path / "lake/t/_delta_log").mkdir()
    (tmp_path / "today").symlink_to(path.parent)
    (tmp_path / "today.parquet").symlink_to(path)
    for link in ("today", "today.parquet"):
        assert f"{tmp_path}/lake/t is a Delta table" in refusal(inputs, tmp_path / link)
    monkeypatch.setattr(buckets, "CLAIMS_ROOT", str(tmp_path))
    assert "pvc://lake/t is a Delta table" in refusal(inputs, "pvc://lake/t/day=1")
    assert call("predict", tmp_path / "out", path, "--output", tmp_path / "scored.csv") == 2
    assert "is a Delta table" in capsys.readouterr().err


@pytest.mark.services
@pytest.mark.parametrize("patterns", [["t"], ["t/*/a.csv"], [f"t/day={day}/a.csv" for day in range(30)]])
def test_the_requests_do_not_grow_with_the_partitions(patterns, bucket, monkeypatch):
    store, asked, ask = RunStore(bucket), [], table_formats.TableGuard._in_bucket
    for day in range(30):
        store.write(f"t/day={day}/a.csv", b"x,y\n1,2\n")
    monkeypatch.setattr(table_formats.TableGuard, "_in_bucket", lambda self, log: asked.append(log) or ask(self, log))
    assert len(inputs([store.uri_of(pattern) for pattern in patterns]).train) == 30
    assert len(asked) <= 8


@pytest.mark.services
def test_a_store_that_fails_is_not_taken_to_have_no_table(bucket, monkeypatch):
    def unreachable(*_, **__):
        raise obstore.exceptions.GenericError("503 Service Unavailable")

    path = RunStore(bucket).write("t/a.csv", b"x,y\n1,2\n")
    monkeypatch.setattr(obstore, "list", unreachable)
    with pytest.raises(Fault) as caught:
        inputs(path)
    assert caught.value.reason == Reason.STORAGE_ERROR


@pytest.mark.services
def test_a_policy_may_grant_one_prefix_only(bucket, monkeypatch):
    store, name = RunStore(bucket), bucket.removeprefix("s3://")
    for path in ("teams/ours/a.csv", "teams/ours/sub/b.csv", "teams/theirs/a.csv"):
        store.write(path, b"x,y\n1,2\n")
    anyone = {"Effect": "Allow", "Principal": {"AWS": ["*"]}}
    only_ours = {"StringLike": {"s3:prefix": ["teams/ours/*"]}}
    statements = [
        anyone | {"Action": ["s3:GetObject"], "Resource": [f"arn:aws:s3:::{name}/teams/ours/*"]},
        anyone | {"Action": ["s3:ListBucket"], "Resource": [f"arn:aws:s3:::{name}"], "Condition": only_ours},
    ]
    policy = json.dumps({"Version": "2012-10-17", "Statement": statements})
    user = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    url = f"{os.environ['AWS_ENDPOINT_URL']}/{name}?policy="
    subprocess.run(["curl", "-fsS", "--noproxy", "*", "-X", "PUT", *signed, "--data", policy, url], check=True)
    monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
    buckets._store.cache_clear()

    patterns = ("teams/ours", "teams/ours/sub", "teams/ours/*.csv", "teams/ours/a.csv")
    assert [len(inputs(store.uri_of(pattern)).train) for pattern in patterns] == [2, 1, 1, 1]
    assert "no file found" in refusal(inputs, store.uri_of("teams/ours/*.parquet"))
    with pytest.raises(Fault) as caught:
        inputs(store.uri_of("teams/theirs/a.csv"))
    assert caught.value.reason == Reason.ACCESS_DENIED
