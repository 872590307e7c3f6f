"""A real MinIO on loopback, for what needs a bucket but no cluster."""

import os
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness.processes import wait_until
from tests.harness.tools import minio_binary

SECRET = "a-secret-that-must-stay-unseen"


@dataclass(frozen=True)
class Minio:
    folder: Path
    """A folder made here is a bucket."""
    environment: dict[str, str]
    """What a client needs."""


def _answers(endpoint: str) -> bool:
    try:
        urllib.request.urlopen(f"{endpoint}/minio/health/cluster").close()
    except OSError:
        return False
    return True


@contextmanager
def loopback_minio(home: Path) -> Iterator[Minio]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    own = {"HOME": str(home), "PATH": os.defpath, "MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": SECRET}
    own |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    clients = {"ENDPOINT_URL": f"http://{address}", "ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": SECRET}
    clients["EC2_METADATA_DISABLED"] = "true"
    command = [str(minio_binary()), "server", "--quiet", "--address", address, str(home / "data")]
    with subprocess.Popen(command, env=own, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: _answers(clients["ENDPOINT_URL"]), "MinIO to start")
            yield Minio(home / "data", {f"AWS_{name}": value for name, value in clients.items()})
        finally:
            server.kill()
