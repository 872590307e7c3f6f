"""A real one-node Kubernetes for tests, in namespaces of its own with no route out.

Tests use `Cluster` and `minio_binary`. `lifecycle` is the place to start reading.
"""

from tests.harness.cluster import Bucket, Cluster
from tests.harness.processes import HarnessError, wait_until
from tests.harness.tools import minio_binary

__all__ = ["Bucket", "Cluster", "HarnessError", "minio_binary", "wait_until"]
