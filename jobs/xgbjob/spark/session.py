"""The driver's JVM. It starts while the run is planned, and its chatter goes to a file that is quoted on failure."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway

from xgbjob.spark.platform import Platform
from xgbjob_api.faults import Fault, Reason

# The JVM only schedules a few tasks, so it is tuned to start quickly rather than to run fast.
_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"


def _conf(platform: Platform, name: str) -> SparkConf:
    logging = Path(__file__).with_name("log4j2.properties").as_uri()
    defaults = {
        "spark.app.name": name,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # OpenMP's threads spin for milliseconds by default, which is ruinous when something else wants the cores.
        "spark.executorEnv.GOMP_SPINCOUNT": "3000",
        "spark.driver.defaultJavaOptions": f"{_JAVA_OPTIONS} -Dlog4j2.configurationFile={logging}",
        "spark.executor.defaultJavaOptions": _JAVA_OPTIONS,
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
    return SparkConf(loadDefaults=False).setAll(list((defaults | platform.conf | required).items()))


def _find_java() -> None:
    if "JAVA_HOME" not in os.environ and (bundled := Path(sys.prefix, "jre")).is_dir():
        os.environ["JAVA_HOME"] = str(bundled)
    if "JAVA_HOME" not in os.environ and not shutil.which("java"):
        raise Fault(Reason.ERROR, "Spark needs Java 17 or newer; install it, or set JAVA_HOME")


class Session:
    """Starting it asks for no executor: `context` does."""

    def __init__(self, platform: Platform, name: str) -> None:
        _find_java()
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", platform.driver_host)
        os.environ.pop("SPARK_HOME", None)  # Another Spark's jars would not match this PySpark.
        self.platform = platform
        self._scratch = tempfile.TemporaryDirectory(prefix="xgbjob-", ignore_cleanup_errors=True)
        os.environ["SPARK_LOCAL_DIRS"] = self._scratch.name
        self._log = Path(self._scratch.name, "spark.log")
        self._conf = _conf(platform, name)
        self._context: SparkContext | None = None
        self._background = ThreadPoolExecutor(1)
        self._gateway = self._background.submit(self._launch)

    def _launch(self) -> Any:
        with self._log.open("ab") as log:
            return launch_gateway(self._conf, {"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]

    def context(self) -> SparkContext:
        try:
            self._context = SparkContext(conf=self._conf, gateway=self._gateway.result())
        except Exception as error:
            raise self.failure(Reason.ERROR, "Spark did not start", error) from None
        # We use no accumulators, but their server prints a traceback when Spark stops just as a task ends.
        self._context._accumulatorServer.handle_error = lambda *_: None  # type: ignore[method-assign]
        return self._context

    def failure(self, reason: Reason, what: str, error: BaseException) -> Fault:
        """A fault with Spark's own words, and the end of its log as a note."""
        log = [line for line in self._log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
        said = [line.strip(": ") for line in str(error).splitlines() if line.startswith((": ", "Caused by"))]
        fault = Fault(reason, f"{what}: {' '.join(said or log[-2:] or [str(error)])[:600]}")
        fault.add_note("\n".join(log[-30:]))
        return fault

    def release(self) -> None:
        """Gives the executors back, without waiting for it."""
        if context := self._context:
            self._context = None
            self._background.submit(context.stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
        self._background.shutdown()
        with suppress(Exception):
            gateway = self._gateway.result()
            gateway.close()
            gateway.proc.kill()
            gateway.proc.wait()
        self._scratch.cleanup()
