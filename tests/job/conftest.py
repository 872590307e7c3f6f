import os
import socket
import subprocess
import time
import urllib.request
import uuid

import pytest

from tests.harness.tools import minio_binary
from xgbjob.storage import buckets
from xgbjob.storage.store import RunStore

SECRET = "a-secret-that-must-stay-unseen"


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """A real MinIO on loopback: its folder and its endpoint."""
    folder = tmp_path_factory.mktemp("minio")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    environment = {"HOME": str(folder), "PATH": os.defpath, "MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": SECRET}
    environment |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    line = [minio_binary(), "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                try:
                    urllib.request.urlopen(f"http://{address}/minio/health/cluster").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield folder / "data", f"http://{address}"
        finally:
            server.kill()


@pytest.fixture
def bucket(minio, monkeypatch):
    """A new bucket's location, with its credentials in the environment."""
    folder, endpoint = minio
    (folder / (name := f"b{uuid.uuid4().hex}")).mkdir()
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": SECRET}
    for variable, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{variable}", value)
    yield f"s3://{name}"
    buckets._store.cache_clear()


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.services)])
def place(request, tmp_path):
    return RunStore(str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket"))
