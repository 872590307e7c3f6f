"""A real one-node Kubernetes for tests, in namespaces of its own with no route out.

Tests use `Cluster` and `minio.loopback_minio`. `lifecycle` is the place to start reading.
"""

from tests.harness.cluster import Bucket, Cluster
from tests.harness.processes import HarnessError, wait_until

__all__ = ["Bucket", "Cluster", "HarnessError", "wait_until"]
