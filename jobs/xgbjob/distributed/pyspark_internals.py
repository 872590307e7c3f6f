"""All that xgbjob uses of PySpark beyond its documented interface. Each part shortens the start of a run.

tests/job/test_pyspark_internals.py fails when a release of PySpark changes one of them.
"""

import os
import struct
from collections.abc import Callable
from pathlib import Path

GATEWAY_CLASS = "org.apache.spark.api.python.PythonGatewayServer"
"""What `spark-submit` runs for a Python driver."""
GATEWAY_FILE_VARIABLE = "_PYSPARK_DRIVER_CONN_INFO_PATH"
"""Names the file in which that class leaves its port and its secret, once it listens."""


def use_gateway(gateway_file: Path) -> None:
    """Makes this process's SparkContext join the JVM that wrote the file, rather than start one."""
    data = gateway_file.read_bytes()
    port, _secret_length = struct.unpack_from("!ii", data)
    os.environ.update(PYSPARK_GATEWAY_PORT=str(port), PYSPARK_GATEWAY_SECRET=data[8:].decode())


def load_daemon() -> Callable[[], None]:
    """The main loop of PySpark's daemon, which talks to the JVM on the standard streams and forks the workers."""
    import pyspark.worker  # noqa: F401  # Each worker would import it after the fork.
    from pyspark.daemon import manager

    return manager
