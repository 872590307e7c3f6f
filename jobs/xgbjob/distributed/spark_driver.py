"""The process that holds a session's SparkContext, and does what the session asks of it.

PySpark keeps its JVM in class attributes, edits the environment, `sys.path` and signal handlers, and starts threads
that it never joins. In a process of its own, all of that ends with the session, and a caller may have a Spark too.
"""

import gc
import os
import pickle
import shutil
import sys
import time
import traceback
from collections.abc import Iterable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xgbjob.distributed import pyspark_internals, startup

if TYPE_CHECKING:
    from pyspark import SparkContext


def _run_task(pickled: bytes, _partition: Iterable[int]) -> list[None]:
    """On a worker. The task stays pickled until here, so that this process needs none of its libraries."""
    from pyspark import BarrierTaskContext

    context = BarrierTaskContext.get()
    rank, gpus = context.partitionId(), context.resources().get("gpu")
    # An embedded Spark assigns no GPUs, so there the workers take them in turn.
    pickle.loads(pickled)(rank, int(gpus.addresses[0]) if gpus else rank)
    return []


class Requests:
    """A session calls these by name, one at a time."""

    _context: "SparkContext"

    def __init__(self, connection: "Connection[Any, Any]") -> None:
        self._connection = connection

    def start(self, gateway_file: Path, conf: dict[str, str]) -> None:
        from pyspark import SparkConf, SparkContext

        while not gateway_file.exists():
            if self._connection.poll(0.005):
                raise EOFError("the session ended before the JVM had started")
        pyspark_internals.use_gateway(gateway_file)
        # PySpark imports these at its first call to the JVM, to convert arguments of kinds that it never gets here.
        with startup.hiding("numpy", "pandas", "pyarrow"):
            self._context = SparkContext(conf=SparkConf(loadDefaults=False).setAll(list(conf.items())))

    def warm_up(self) -> None:
        """An empty task makes Spark load its own code, and start its daemon."""
        self._context.parallelize([], 1).mapPartitions(list).collect()

    def run(self, pickled: bytes, workers: int) -> None:
        self._context.parallelize(range(workers), workers).barrier().mapPartitions(
            partial(_run_task, pickled)
        ).collect()

    def stop(self) -> None:
        self._context.stop()


def _serve(connection: "Connection[Any, Any]") -> None:
    """Answers each request with None, or with the text of its error."""
    requests = Requests(connection)
    while True:
        name, arguments = connection.recv()
        try:
            getattr(requests, name)(*arguments)
        except Exception as error:
            # Not `str`, which asks the JVM for the message, and raises if that has gone.
            connection.send("".join(traceback.format_exception_only(error)))
        else:
            connection.send(None)


def main(descriptor: str, *folders: str) -> None:
    gc.disable()  # Imports make many objects and little garbage.
    import pyspark  # noqa: F401  # While the JVM starts.

    gc.freeze()
    gc.enable()

    try:
        _serve(Connection(int(descriptor)))
    except (EOFError, ConnectionError):
        # A session kills this process before it hangs up. So it was killed itself, and has left its folders.
        time.sleep(1)  # The JVM and the workers have noticed too, and stop writing.
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
