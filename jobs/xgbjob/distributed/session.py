"""The driver's Spark. It starts while the run is planned, and its chatter goes to a file that is quoted on failure."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from xgbjob.distributed import daemon
from xgbjob.distributed.jvm import QUICK_START, Jvm, find_java
from xgbjob.distributed.platform import Platform
from xgbjob_api.faults import Fault, Reason

if TYPE_CHECKING:
    from pyspark import SparkContext

_EXECUTOR_VARIABLE = "spark.executorEnv."


def _conf(platform: Platform, name: str) -> dict[str, str]:
    defaults = {
        "spark.app.name": name,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.daemon.module": daemon.__name__,
        "spark.executor.defaultJavaOptions": " ".join(QUICK_START),
        # OpenMP's threads spin for milliseconds by default, which is ruinous when something else wants the cores.
        "spark.executorEnv.GOMP_SPINCOUNT": "3000",
    }
    if platform.wait_for_executors:
        defaults["spark.scheduler.minRegisteredResourcesRatio"] = "1.0"
        defaults["spark.scheduler.maxRegisteredResourcesWaitingTime"] = "365d"
    required = {
        "spark.driver.host": platform.driver_host,
        # One task fills an executor. Spark also takes OMP_NUM_THREADS from this.
        "spark.task.cpus": str(platform.cores),
        "spark.executorEnv.OMP_NUM_THREADS": str(platform.cores),
        "spark.executorEnv.POLARS_MAX_THREADS": str(platform.cores),
    }
    return defaults | platform.conf | required


class Session:
    """Starting it asks for no executor pod: `context` does."""

    def __init__(self, platform: Platform, name: str) -> None:
        if not (java := find_java()):
            raise Fault(Reason.ERROR, "Spark needs Java 17 or newer; install it, or set JAVA_HOME")
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", platform.driver_host)
        self.platform = platform
        self._conf = _conf(platform, name)
        self._scratch = tempfile.TemporaryDirectory(prefix="xgbjob-", ignore_cleanup_errors=True)
        self._jvm = Jvm(java, self._conf, Path(self._scratch.name))
        self._standby = None if platform.wait_for_executors else self._start_standby()
        self._background = ThreadPoolExecutor(1)
        self._stopping: Future[None] | None = None
        self._context: SparkContext | None = None
        # Imported here, since Python cannot import one package from two threads at once.
        import pyspark  # noqa: F401

        self._embedded = None if platform.wait_for_executors else self._background.submit(self._start_embedded)

    def _start_standby(self) -> subprocess.Popen[bytes]:
        """With the executors' variables, since libraries read some as they load. In a pod, the entrypoint does this."""
        self._conf[_EXECUTOR_VARIABLE + daemon.FOLDER_VARIABLE] = self._scratch.name
        variables = {
            key.removeprefix(_EXECUTOR_VARIABLE): value
            for key, value in self._conf.items()
            if key.startswith(_EXECUTOR_VARIABLE)
        }
        with self._jvm.log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", daemon.__name__, daemon.STANDBY],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | variables,
                process_group=0,
            )

    def _start(self) -> "SparkContext":
        from pyspark import SparkConf, SparkContext
        from pyspark.java_gateway import launch_gateway

        os.environ.update(variables := self._jvm.gateway_environment())
        gateway = launch_gateway()  # type: ignore[no-untyped-call]
        for name in variables:
            del os.environ[name]
        context = SparkContext(conf=SparkConf(loadDefaults=False).setAll(list(self._conf.items())), gateway=gateway)
        # We use no accumulators, but their server prints a traceback when Spark stops just as a task ends.
        context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
        return context

    def _start_embedded(self) -> "SparkContext":
        """A first, empty task makes Spark load its own code, and fork a worker, while the run is planned."""
        context = self._start()
        context.parallelize([], 1).mapPartitions(list).collect()
        return context

    def context(self) -> "SparkContext":
        try:
            self._context = self._embedded.result() if self._embedded else self._start()
        except Exception as error:
            raise self.failure(Reason.ERROR, "Spark did not start", error) from None
        return self._context

    def failure(self, reason: Reason, what: str, error: BaseException) -> Fault:
        """A fault with Spark's own words, and the end of its log as a note."""
        log = [line for line in self._jvm.log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
        said = [line.strip(": ") for line in str(error).splitlines() if line.startswith((": ", "Caused by"))]
        fault = Fault(reason, f"{what}: {' '.join(said or log[-2:] or [str(error)])[:600]}")
        fault.add_note("\n".join(log[-30:]))
        return fault

    def release(self) -> None:
        """Gives executor pods back, without waiting for it. An embedded Spark just ends with its JVM."""
        if self._context and not (self._embedded or self._stopping):
            self._stopping = self._background.submit(self._context.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.release()
        if self._stopping:
            with suppress(Exception):
                self._stopping.result()
        self._jvm.stop(keep_classes=self._context is not None and failure is None)
        if self._standby:
            with suppress(OSError):
                os.killpg(self._standby.pid, signal.SIGKILL)
            self._standby.wait()
        self._background.shutdown(wait=False)
        self._scratch.cleanup()
