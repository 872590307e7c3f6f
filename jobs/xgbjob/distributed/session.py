"""The driver's Spark. It starts while the run is planned, and its chatter goes to a file that is quoted on failure."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Self

from xgbjob.distributed import daemon, environment, spark_driver
from xgbjob.distributed.jvm import QUICK_START, Jvm, find_java
from xgbjob.distributed.spark_cluster import EXECUTOR_ENV, SparkCluster
from xgbjob_api.faults import Fault, Reason
from xgbjob_api.protocol import SCRATCH_DIR_VARIABLE

_TASK_MODULE = "xgbjob.distributed.task"
_STOP_TIMEOUT_SECONDS = 30
_JVM_CHECK_SECONDS = 0.2


def _conf(cluster: SparkCluster, name: str, preload: Sequence[str]) -> dict[str, str]:
    defaults = {
        "spark.app.name": name,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.daemon.module": daemon.__name__,
        "spark.executor.defaultJavaOptions": " ".join(QUICK_START),
    }
    if not cluster.is_embedded:
        defaults["spark.scheduler.minRegisteredResourcesRatio"] = "1.0"
        defaults["spark.scheduler.maxRegisteredResourcesWaitingTime"] = "365d"
    required = {
        "spark.driver.host": cluster.driver_host,
        # One task fills an executor.
        "spark.task.cpus": str(cluster.cores),
        # A fresh fork for each stage has no memory, collective or CUDA state left from the last.
        "spark.python.worker.reuse": "false",
        EXECUTOR_ENV + daemon.PRELOAD_VARIABLE: ",".join([_TASK_MODULE, *preload]),
        **{EXECUTOR_ENV + variable: str(cluster.cores) for variable in environment.THREAD_VARIABLES},
    }
    return defaults | cluster.conf | required


def _kill_group(leader: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # All have exited. macOS says so with the second.
        os.killpg(leader.pid, signal.SIGKILL)
    leader.wait()


class Session:
    """Runs any number of stages, one after another. It asks for no executor pod until `wait_until_ready`.

    `preload` names the modules that executors import while they start.
    """

    def __init__(self, cluster: SparkCluster, name: str, preload: Sequence[str] = ()) -> None:
        if not (java := find_java()):
            raise Fault(Reason.ERROR, "Spark needs Java 17 or newer; install it, or set JAVA_HOME")
        self.cluster = cluster
        self._conf = _conf(cluster, name, preload)
        self._environment = {"SPARK_LOCAL_IP": cluster.driver_host, **os.environ, "PYSPARK_PYTHON": sys.executable}
        self._started: Future[None] | None = None
        self._stopped: Future[None] | None = None
        self._ready = self._succeeded = False
        with ExitStack() as self._cleanup:
            folder = self._temporary_folder(None)
            self.scratch = folder
            """Where embedded workers make their scratch folders."""
            if cluster.is_embedded and (chosen := os.environ.get(SCRATCH_DIR_VARIABLE)):
                self.scratch = self._temporary_folder(chosen)
            self._jvm = Jvm(java, self._conf, folder, self._environment)
            self._cleanup.callback(lambda: self._jvm.stop(keep_classes=self._ready and self._succeeded))
            self._start_spark_driver({folder, self.scratch})
            if cluster.is_embedded:
                self._start_fork_server(folder)
                self._start_context()
            self._cleanup = self._cleanup.pop_all()

    def _temporary_folder(self, parent: str | None) -> Path:
        try:
            folder = tempfile.TemporaryDirectory(prefix="xgbjob-", dir=parent, ignore_cleanup_errors=True)
        except OSError as error:
            variable = SCRATCH_DIR_VARIABLE if parent else "TMPDIR"
            raise Fault(Reason.ERROR, f"no temporary folder can be made ({error}); set {variable}") from None
        return Path(self._cleanup.enter_context(folder)).absolute()

    def _spawn(self, command: list[str], variables: Mapping[str, str], descriptors: Sequence[int] = ()) -> None:
        """Runs a module in a process group of its own, where a terminal's Ctrl-C does not reach it."""
        with self._jvm.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=variables,
                pass_fds=descriptors,
                process_group=0,
            )
        self._cleanup.callback(_kill_group, process)

    def _start_spark_driver(self, folders: set[Path]) -> None:
        self._connection, theirs = Pipe()
        self._cleanup.enter_context(self._connection)
        self._requests = ThreadPoolExecutor(1)
        # This runs once the process has been killed, which ends the request that is under way.
        self._cleanup.callback(self._requests.shutdown, cancel_futures=True)
        with theirs:
            command = [spark_driver.__name__, str(theirs.fileno()), *map(str, folders)]
            self._spawn(command, self._environment, [theirs.fileno()])

    def _start_fork_server(self, folder: Path) -> None:
        """With the executors' variables, since libraries read some as they load. In a pod, the entrypoint does this."""
        self._conf[EXECUTOR_ENV + daemon.FOLDER_VARIABLE] = str(folder)
        variables = self._environment | {
            key.removeprefix(EXECUTOR_ENV): value for key, value in self._conf.items() if key.startswith(EXECUTOR_ENV)
        }
        self._spawn([daemon.__name__, daemon.FORKSERVER], variables | environment.missing_defaults(variables))

    def _start_context(self) -> Future[None]:
        def start() -> None:
            self._request(Reason.ERROR, "Spark did not start", "start", self._jvm.gateway_file, self._conf)
            if self.cluster.is_embedded:
                self._request(Reason.ERROR, "Spark did not start", "warm_up")

        self._started = self._started or self._requests.submit(start)
        return self._started

    def _request(self, reason: Reason, what_failed: str, method: str, *arguments: object) -> None:
        """Calls a method of `spark_driver.Requests`."""
        try:
            self._connection.send((method, arguments))
            while not self._connection.poll(_JVM_CHECK_SECONDS):
                if (status := self._jvm.exit_status()) is not None:
                    raise self._fault(reason, what_failed, f"Java exited with status {status}")
            error = self._connection.recv()
        except (EOFError, ConnectionError):
            error = "PySpark's process exited"
        if error:
            raise self._fault(reason, what_failed, error)

    def _fault(self, reason: Reason, what_failed: str, error: str) -> Fault:
        """A fault with Spark's own words, and the end of its log as a note."""
        log = [line for line in self._jvm.log.read_text(errors="replace").splitlines() if not line.startswith("\t")]
        said = [line.strip(": ") for line in error.splitlines() if line.startswith((": ", "Caused by"))]
        fault = Fault(reason, f"{what_failed}: {' '.join(said or log[-2:] or [error])[:600]}")
        fault.add_note("\n".join(log[-30:]))
        return fault

    def wait_until_ready(self) -> None:
        """Until all executors have registered."""
        self._start_context().result()
        self._ready = True

    def submit(self, task: Callable[[int, int], None]) -> Future[None]:
        """Starts a barrier stage that calls `task(rank, gpu)` on each worker."""
        arguments = pickle.dumps(task), self.cluster.workers
        return self._requests.submit(self._request, Reason.EXECUTOR_LOST, "a worker died", "run", *arguments)

    def release(self) -> None:
        """Gives executor pods back for good, without waiting for it. An embedded Spark just ends with its JVM."""
        if self._ready and not (self.cluster.is_embedded or self._stopped):
            self._stopped = self._requests.submit(self._request, Reason.ERROR, "Spark did not stop", "stop")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._succeeded = failure is None
        with self._cleanup:
            self.release()
            if self._stopped:
                # Whatever comes of it, the run's outcome stands: the operator deletes the executors that are left.
                wait([self._stopped], _STOP_TIMEOUT_SECONDS)
