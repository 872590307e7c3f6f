import os
import uuid

import pytest

from tests.harness.minio import loopback_minio
from xgbjob.publishing.run_store import RunStore
from xgbjob.storage import buckets


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with loopback_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def bucket(minio, monkeypatch):
    """A new bucket's location, with its credentials in the environment."""
    (minio.folder / (name := f"b{uuid.uuid4().hex}")).mkdir()
    for variable in [variable for variable in os.environ if variable.startswith("AWS_")]:
        monkeypatch.delenv(variable)
    for variable, value in minio.environment.items():
        monkeypatch.setenv(variable, value)
    yield f"s3://{name}"
    buckets._store.cache_clear()


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.services)])
def place(request, tmp_path):
    return RunStore(str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket"))
