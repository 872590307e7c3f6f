"""The barrier stage, on a real embedded Spark, with functions that train nothing."""

import ctypes
import os
import re
import signal
import sys
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import pytest

from xgbjob.distributed import collective, resources, spark_driver
from xgbjob.distributed.session import Session
from xgbjob.distributed.spark_cluster import SparkCluster, embedded
from xgbjob.distributed.stage import run_stage
from xgbjob_api.faults import Fault, Reason, invalid_data
from xgbjob_api.protocol import SCRATCH_DIR_VARIABLE, SCRATCH_LIMIT_VARIABLE
from xgbjob_api.result import Progress
from xgbjob_api.spec import JobSpec

pytestmark = [pytest.mark.spark, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def session_of(workers, executors=None, **fields):
    written = {"data": {"train": "a.csv", "label": "y"}, "output": {"uri": "models"}}
    spec = JobSpec.parse(written | {"executors": {"instances": workers, **(executors or {})}} | fields)
    return Session(embedded(spec), "test", preload=[__name__])


def run(session, function):
    return run_stage(session, function, lambda _: None)


@pytest.fixture(scope="module", autouse=True)
def workers_can_import_this_module():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        yield


@pytest.fixture(scope="module")
def pair():
    with session_of(2) as session:
        yield session


def ranks(context):
    context.on_progress(Progress(stage="load", done=collective.rank()))
    return collective.all_gather(collective.rank())


def fail_on_second(how, context):
    (context.scratch / "spilled").write_bytes(b"rows")
    collective.all_gather(None)
    if collective.rank() == 1:
        how()
    return collective.all_gather(None)


def refuse():
    raise invalid_data("no rows")


def divide():
    return 1 / 0


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def unpicklable(_context):
    return threading.Lock()


def sleep(context):
    (context.scratch / "spilled").write_bytes(b"rows")
    context.on_progress(Progress(stage="load"))
    time.sleep(3600)


def contexts(context):
    assert not any(context.scratch.iterdir())
    (context.scratch / "spilled").write_bytes(b"rows")
    return collective.all_gather(replace(context, on_progress=None))


def libraries(context):
    import polars
    import pyarrow

    mapped = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "libgomp" in line)
    pools = [ctypes.CDLL(mapped).omp_get_max_threads(), polars.thread_pool_size(), pyarrow.cpu_count()]
    at_exec = dict(entry.split("=", 1) for entry in Path("/proc/self/environ").read_text().split("\0") if entry)
    return [context.threads, *pools], at_exec


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_first_workers_value_and_progress_reach_the_driver(pair):
    heard = []
    assert run_stage(pair, ranks, heard.append) == [0, 1]
    assert heard == [Progress(stage="load", done=0)]


@pytest.mark.parametrize(
    ("function", "reason", "words"),
    [
        (partial(fail_on_second, refuse), Reason.INVALID_DATA, "no rows"),
        (partial(fail_on_second, divide), Reason.ERROR, "worker 1 failed: ZeroDivisionError"),
        (partial(fail_on_second, die), Reason.EXECUTOR_LOST, "a worker"),
        (unpicklable, Reason.ERROR, "cannot pickle"),
    ],
)
def test_a_failed_stage_tells_its_root_cause_and_the_next_one_runs(pair, function, reason, words):
    with pytest.raises(Fault, match=words) as caught:
        run(pair, function)
    assert caught.value.reason == reason
    assert not list(pair.scratch.glob("stage-*"))
    assert run(pair, ranks) == [0, 1]


def test_an_interrupted_stage_stops_its_workers(pair):
    def interrupt(_progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stage(pair, sleep, interrupt)
    assert run(pair, ranks) == [0, 1]
    assert not list(pair.scratch.glob("stage-*"))


def test_the_process_that_holds_the_context_loads_no_data_library(pair):
    run(pair, ranks)
    (holder,) = (child for child in psutil.Process().children() if spark_driver.__name__ in child.cmdline())
    assert not re.search("/(numpy|pandas|pyarrow|xgboost)/", Path(f"/proc/{holder.pid}/maps").read_text())


def test_workers_get_equal_shares_and_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv(SCRATCH_DIR_VARIABLE, str(tmp_path))
    monkeypatch.setenv(SCRATCH_LIMIT_VARIABLE, str(10**8))
    with session_of(2, {"memory": "1Gi"}) as session:
        first, second = run(session, contexts)
    assert first.scratch != second.scratch
    assert first.scratch.is_relative_to(tmp_path)
    assert (first.gpu, second.gpu) == (0, 1)
    assert 0 < first.memory_bytes == second.memory_bytes <= 2**30
    assert 4 * 10**7 < first.scratch_bytes == second.scratch_bytes < 5 * 10**7
    assert not any(tmp_path.iterdir())


def test_an_executor_of_its_own_measures_its_budget_and_is_released(tmp_path, monkeypatch):
    """A local master stands in for the pods. No fork server waits for it, so the daemon loads the libraries itself."""
    monkeypatch.setenv(SCRATCH_DIR_VARIABLE, str(tmp_path))
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    cluster = SparkCluster({"spark.master": "local[512]"}, "127.0.0.1", 1, 512, 2**30, is_embedded=False)
    with Session(cluster, "test", preload=[__name__]) as session:
        (context,) = run(session, contexts)
        threads, variables = run(session, libraries)
        session.release()
    assert context.scratch.parent == tmp_path
    assert not any(tmp_path.iterdir())
    assert 0 < context.memory_bytes < 2**30
    assert threads == [resources.cpu_count()] * 4
    assert variables["GOMP_SPINCOUNT"] == "3000"


def test_limits_and_defaults_reach_the_libraries_and_the_users_values_win(monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "3")
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    with session_of(1, {"cores": 1}, env=[{"name": "NCCL_DEBUG", "value": "INFO"}]) as session:
        threads, variables = run(session, libraries)
    assert threads == [1, 1, 1, 1]
    assert [variables[name] for name in ("GOMP_SPINCOUNT", "OPENBLAS_NUM_THREADS", "NCCL_DEBUG")] == [
        "3000",
        "3",
        "INFO",
    ]


def test_sessions_follow_one_another_and_leave_nothing_behind():
    process = psutil.Process()

    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        native = process.num_threads(), process.num_fds(), set(process.children())
        return dict(os.environ), list(sys.path), list(sys.meta_path), handlers, threading.enumerate(), native

    before, others = state(), set(process.children(recursive=True))
    for _ in range(2):
        with session_of(2) as session:
            assert run(session, ranks) == [0, 1]
            family = set(process.children(recursive=True)) - others
            with pytest.raises(Fault):
                run(session, partial(fail_on_second, refuse))
        assert state() == before
        assert not session.scratch.exists()
        eventually(partial(have_exited, family))


def have_exited(processes):
    try:
        return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)
    except psutil.NoSuchProcess:
        return False


def test_a_jvm_that_cannot_start_is_quoted():
    broken = {"spark.driver.extraJavaOptions": "-XX:+NoSuchOption"}
    with session_of(1, sparkConf=broken) as session, pytest.raises(Fault, match="Spark did not start") as caught:
        run(session, ranks)
    assert "NoSuchOption" in caught.value.__notes__[0]


@pytest.mark.filterwarnings("ignore:.*Failed to connect")
def test_a_tracker_that_cannot_be_reached_is_a_lost_executor():
    tracker = collective.Tracker(2, "127.0.0.1")
    tracker.close()
    with pytest.raises(Fault, match="could not join") as caught:
        collective.join(tracker.address | {"dmlc_retry": 1, "dmlc_timeout": 1}, 0)
    assert caught.value.reason == Reason.EXECUTOR_LOST
