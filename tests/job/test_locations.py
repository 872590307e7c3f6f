"""Files, folders, globs and windows, on disk, in a bucket and on the web."""

import json
import os
import re
import ssl
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.harness.minio import SECRET
from tests.job.support import command, job, loaded, manifest, plan_of, predictions, refusal, saved, table
from xgbjob import limits
from xgbjob.publishing.run_store import RunStore
from xgbjob.sources.inputs import find_inputs
from xgbjob.storage import buckets
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.spec import JobSpec

NAMES = [
    *("trips/2023/a.csv", "trips/2023/b.csv", "trips/2024/a.csv", "trips/2024/deep/c.csv", "odd [1] #2 100%/ü +.csv"),
    *("trips/_SUCCESS", "trips/.a.csv.crc", "trips/README.md", "trips/_temporary/x.csv"),
]


def inputs(train, data=None):
    return find_inputs(JobSpec.parse(job(train, data)).data)


def names(files, place):
    return [file.location.removeprefix(f"{place.uri}/") for file in files]


def test_files_folders_globs_and_lists(place):
    for name in NAMES:
        place.write(name, table(50).write_csv().encode())
    expected = {
        ("trips/2023/a.csv",): NAMES[:1],
        ("trips",): NAMES[:4],
        ("trips/",): NAMES[:4],
        ("trips/*/a.csv",): [NAMES[0], NAMES[2]],
        ("trips/202[4-9]/*.csv",): NAMES[2:3],
        ("trips/**/*.csv",): NAMES[:4],
        ("trips/2024", "trips/2023/?.csv", "trips/2023/a.csv"): NAMES[:4],
        ("odd [1] #2 100%",): NAMES[4:5],
    }
    for patterns, found in expected.items():
        assert names(inputs([place.uri_of(pattern) for pattern in patterns]).train, place) == found
    assert loaded(job(place.uri_of(NAMES[4])))[0].counts.dropped == 0
    assert "did you mean 'trips'" in refusal(inputs, place.uri_of("trip/2023/a.csv"))
    assert "no file found" in refusal(inputs, place.uri_of("trips/*.parquet"))
    assert "in both" in refusal(inputs, place.uri_of("trips"), {"evaluation": place.uri_of("trips/2024/a.csv")})


def test_a_window_takes_the_newest_partitions_and_their_folders_become_columns(place, tmp_path):
    for month in range(7, 13):
        data = saved(tmp_path / ".part.parquet", table(50, month)).read_bytes()
        place.write(f"t/city=New%20York/month={month}/part.parquet", data)
    shard, train, evaluation = loaded(job(place.uri_of("t"), {"window": {"train": 3, "evaluation": 2}}), workers=2)
    assert (set(train["month"]), set(evaluation["month"])) == ({8, 9, 10}, {11, 12})
    assert shard.signature.features[3].categories == ["New York"]
    assert "needs more than 6" in refusal(inputs, place.uri_of("t"), {"window": {"train": 3, "evaluation": 6}})


def test_the_fingerprint_follows_the_files(place):
    place.write("in/a.csv", b"x,y\n1,2\n")
    seen = [inputs(place.uri_of("in")).fingerprint for _ in range(2)]
    place.write("in/a.csv", b"x,y\n1,33\n")
    seen.append(inputs(place.uri_of("in")).fingerprint)
    place.write("in/b.csv", b"x,y\n1,2\n")
    assert seen[0] == seen[1]
    assert len({*seen, inputs(place.uri_of("in")).fingerprint}) == 3


def test_a_link_to_a_training_file_is_no_evaluation_file(tmp_path):
    (tmp_path / "latest.csv").symlink_to(saved(tmp_path / "a.csv", table()))
    assert "in both" in refusal(inputs, tmp_path / "a.csv", {"evaluation": tmp_path / "latest.csv"})


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILES", 2)
    for name in "abc":
        saved(tmp_path / f"{name}.csv", "x,y\n1,2\n")
    assert "more than 2 files" in refusal(inputs, tmp_path)


def test_a_claim_is_refused_outside_a_cluster():
    assert "only a job on a cluster" in refusal(inputs, "pvc://data/a.csv")


@pytest.mark.services
def test_a_bucket_that_refuses_or_changes_is_named(bucket, monkeypatch):
    store = RunStore(bucket)
    store.write("a.csv", table().write_csv().encode())
    source = plan_of(job(store.uri_of("a.csv"))).train[0].source
    store.write("a.csv", table(seed=1).write_csv().encode())
    with pytest.raises(Fault, match="changed while it was being read"):
        [list(split.read()) for split in source.splits([0], range(source.weight))]
    assert "s3://absent/a.csv does not exist" in refusal(inputs, "s3://absent/a.csv")

    for change in (partial(monkeypatch.setenv, value=f"not-{SECRET}"), monkeypatch.delenv):
        for variable in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            change(variable)
        buckets._store.cache_clear()
        for attempt in (partial(inputs, bucket), partial(RunStore(bucket).write, "b", b"b")):
            with pytest.raises(Fault) as caught:
                attempt()
            assert caught.value.reason == Reason.ACCESS_DENIED
            assert SECRET not in caught.value.message


@pytest.mark.spark
def test_the_command_trains_from_a_bucket_and_publishes_to_it(bucket, tmp_path):
    store = RunStore(bucket)
    store.write("in/a.csv", table(3000).write_csv().encode())
    store.write("in/b.parquet", saved(tmp_path / "b.parquet", table(2000, 1)).read_bytes())
    path = manifest(tmp_path / "job.yaml", job(f"{bucket}/in", output={"uri": f"{bucket}/out"}))
    done = command("run", path, "--json", "--workers", 2)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["rows"]["train"] + result["rows"]["evaluation"] == 5000
    assert result["modelUri"].startswith(f"{bucket}/out/runs/")
    assert json.loads(store.read("out/latest.json")) == result
    assert SECRET not in done.stdout + done.stderr + store.read(result["reportUri"].removeprefix(bucket)[1:]).decode()
    assert predictions(f"{bucket}/out", f"{bucket}/in/b.parquet", tmp_path).height == 2000


class Handler(SimpleHTTPRequestHandler):
    """Honours Range under /ranged/ only, and wants a token for all."""

    def do_GET(self):
        if not self.path.endswith(f"?token={SECRET}"):
            return self.send_error(403)
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (span and self.path.startswith("/ranged/")):
            return super().do_GET()
        data = Path(self.translate_path(self.path)).read_bytes()
        start, stop = int(span[1]), int(span[2]) + 1
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(data)}")
        self.send_header("Content-Length", str(stop - start))
        self.end_headers()
        return self.wfile.write(data[start:stop])


@pytest.fixture
def web(tmp_path):
    """The address of an HTTPS server for tmp_path, and an environment that trusts it."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    options = ["-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *options], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", os.environ | {"SSL_CERT_FILE": str(certificate)}
        server.shutdown()


@pytest.mark.spark
def test_the_command_reads_the_web_and_keeps_a_urls_token_to_itself(web, tmp_path):
    address, environment = web
    files = [f"{folder}/a b.{suffix}" for folder in ("plain", "ranged") for suffix in ("csv", "parquet")]
    for seed, name in enumerate(files):
        saved(tmp_path / name, table(20_000, seed))
    urls = [f"{address}/{name.replace(' ', '%20')}?token={SECRET}" for name in files]
    path = manifest(tmp_path / "job.yaml", job(urls, params={"n_estimators": 5}))
    done = command("run", path, "--json", "--workers", 3, env=environment)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["rows"]
    assert rows["train"] + rows["evaluation"] == 80_000
    written = [file.read_bytes() for file in (tmp_path / "models").rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in data for data in [*written, (done.stdout + done.stderr).encode()])

    missing = command("run", manifest(path, job(f"{address}/absent.csv?token={SECRET}")), env=environment)
    assert (missing.returncode, missing.stderr.splitlines()[-1]) == (
        2,
        f"InvalidData: {address}/absent.csv does not exist",
    )


@pytest.mark.parametrize("location", ["in", "in/*/*.csv", "in/**/b.csv"])
def test_a_link_that_leads_nowhere_is_named_unless_it_is_no_input(location, tmp_path):
    saved(tmp_path / "in/2023/b.csv", table())
    link = saved(tmp_path / "in/2024/a.csv", table()).with_name("b.csv")
    link.with_name(".#a.csv").symlink_to("an editor's lock")
    if "*" in location:
        (tmp_path / "in/latest.log").symlink_to("gone.log")
    assert inputs(tmp_path / location).train
    link.symlink_to(tmp_path / "unmounted.csv")
    assert f"{link} is a link to {tmp_path}/unmounted.csv" in refusal(inputs, tmp_path / location)
